#include "base/watch.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "base/error.h"

static _Thread_local watch *current;
static _Thread_local watch query_callback;
static _Thread_local bool is_worker;
static _Thread_local double next_question;

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

struct timespec deadline_after(double seconds)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    int64_t nanoseconds = end.tv_nsec + (int64_t)(seconds * 1e9);
    end.tv_sec += nanoseconds / 1000000000;
    end.tv_nsec = nanoseconds % 1000000000;
    return end;
}

watch *watch_swap(watch *next)
{
    watch *before = current;
    current = next;
    return before;
}

watch *watch_current(void)
{
    return current;
}

void wpx_set_wait_callback(bool (*goes_on)(void *user), void *user)
{
    query_callback = (watch){.goes_on = goes_on, .context = user};
}

watch *watch_begin_query(watch *own)
{
    *own = (watch){.goes_on = query_callback.goes_on, .context = query_callback.context};
    return watch_swap(own->goes_on ? own : current);
}

void watch_from_worker(void)
{
    is_worker = true;
}

bool watch_stopped(void)
{
    return current && current->stopped;
}

bool watch_ask(watch *own)
{
    if (!own->stopped && !own->goes_on(own->context))
        atomic_store(&own->stopped, true);
    return !own->stopped;
}

static bool question_is_due(void)
{
    return current && !is_worker && !current->stopped && seconds_now() >= next_question;
}

bool watch_goes_on(void)
{
    if (question_is_due()) {
        next_question = seconds_now() + WATCH_INTERVAL;
        watch_ask(current);
    }
    return !watch_stopped();
}

bool watch_wait(pthread_cond_t *signal, pthread_mutex_t *lock, double seconds)
{
    struct timespec end = deadline_after(seconds < WATCH_INTERVAL ? seconds : WATCH_INTERVAL);
    (void)pthread_cond_timedwait(signal, lock, &end);
    if (question_is_due()) {
        pthread_mutex_unlock(lock);
        watch_goes_on();
        pthread_mutex_lock(lock);
    }
    return !watch_stopped();
}

bool watch_poll(int descriptor, short events)
{
    struct pollfd wanted = {.fd = descriptor, .events = events};
    while (watch_goes_on()) {
        int ready = poll(&wanted, 1, (int)(WATCH_INTERVAL * 1000));
        /* After a failure of poll itself, the caller's next read or write names the cause. */
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return true;
    }
    return false;
}

bool watch_sleep(double seconds)
{
    double end = seconds_now() + seconds;
    do {
        poll(NULL, 0, (int)((seconds < WATCH_INTERVAL ? seconds : WATCH_INTERVAL) * 1000 + 0.999));
        if (!watch_goes_on())
            return false;
        seconds = end - seconds_now();
    } while (seconds > 0);
    return true;
}

typedef struct side_job {
    void (*run)(void *context), (*drop)(void *context);
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool done, abandoned;
} side_job;

static void *run_aside(void *context)
{
    side_job *job = context;
    job->run(job->context);
    pthread_mutex_lock(&job->lock);
    bool abandoned = job->abandoned;
    job->done = true;
    pthread_cond_signal(&job->ended);
    pthread_mutex_unlock(&job->lock);
    if (abandoned) {
        job->drop(job->context);
        free(job);
    }
    return NULL;
}

bool watch_run(void (*run)(void *context), void (*drop)(void *context), void *context)
{
    side_job *job = current ? malloc(sizeof *job) : NULL;
    if (job)
        *job = (side_job){run, drop, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    /* It keeps this thread's signal mask, which the programs that `run` starts inherit. */
    pthread_t thread;
    if (!job || pthread_create(&thread, NULL, run_aside, job) != 0) {
        free(job);
        run(context);
        return true;
    }
    pthread_detach(thread);
    pthread_mutex_lock(&job->lock);
    while (!job->done && watch_wait(&job->ended, &job->lock, WATCH_INTERVAL)) {
    }
    bool done = job->done;
    job->abandoned = !done;
    pthread_mutex_unlock(&job->lock);
    if (done)
        free(job);
    return done;
}

uint64_t watch_serial(void)
{
    static _Atomic uint64_t latest;
    uint64_t none = 0;
    if (current && !current->serial)
        atomic_compare_exchange_strong(&current->serial, &none, ++latest);
    return current ? current->serial : 0;
}

wpx_status watch_fail(wpx_error *error)
{
    return FAIL(error, WPX_ERROR_CANCELLED, "the call was cancelled");
}
