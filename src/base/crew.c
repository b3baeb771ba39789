#include "base/crew.h"

#include <errno.h>

#include "base/pool.h"
#include "base/sizes.h"

#define MOST_THREADS 256
#define IDLE_SECONDS 10

static struct crew {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    errand *first; /* those with steps that have not begun, oldest first */
    size_t started;
    size_t idle, called; /* threads asleep, and how many of them have been woken */
} crew;

static void reset(void)
{
    crew = (struct crew){.lock = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER};
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

static bool has_room(const errand *work)
{
    return work->next_step < work->steps && work->running < work->width;
}

/* Under the lock, which it leaves meanwhile. */
static void run_step(errand *work)
{
    size_t step = work->next_step++;
    work->running++;
    if (work->next_step == work->steps) {
        errand **link = &crew.first;
        while (*link != work)
            link = &(*link)->next;
        *link = work->next;
    }
    pthread_mutex_unlock(&crew.lock);
    watch *before = watch_swap(work->watch);
    work->run(work->context, step);
    watch_swap(before);
    pthread_mutex_lock(&crew.lock);
    if (--work->running == 0 && work->next_step == work->steps)
        pthread_cond_signal(&work->finished);
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "warpix-fetch");
    watch_from_worker();
    pthread_mutex_lock(&crew.lock);
    for (bool bored = false;;) {
        errand *work = crew.first;
        while (work && !has_room(work))
            work = work->next;
        if (work) {
            run_step(work);
            bored = false;
        } else if (bored) {
            break;
        } else {
            crew.idle++;
            struct timespec end = deadline_after(IDLE_SECONDS);
            bored = pthread_cond_timedwait(&crew.posted, &crew.lock, &end) == ETIMEDOUT;
            crew.idle--;
            crew.called -= crew.called > 0;
        }
    }
    crew.started--;
    pthread_mutex_unlock(&crew.lock);
    return unused;
}

void crew_post(errand *work)
{
    work->watch = watch_current();
    work->next_step = work->running = 0;
    work->next = NULL;
    work->finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (work->steps == 0)
        return;
    pthread_mutex_lock(&crew.lock);
    errand **link = &crew.first;
    while (*link)
        link = &(*link)->next;
    *link = work;
    size_t wanted = min_size(work->steps, work->width);
    for (; wanted > 0 && crew.called < crew.idle; wanted--, crew.called++)
        pthread_cond_signal(&crew.posted);
    wanted = min_size(wanted, MOST_THREADS - crew.started);
    crew.started += wanted;
    pthread_mutex_unlock(&crew.lock);
    for (pthread_t thread; wanted > 0 && thread_start(&thread, serve, NULL); wanted--)
        pthread_detach(thread);
    pthread_mutex_lock(&crew.lock);
    crew.started -= wanted;
    pthread_mutex_unlock(&crew.lock);
}

/* It takes steps too, so that they get done where every thread is busy or none can be started. */
void crew_finish(errand *work)
{
    pthread_mutex_lock(&crew.lock);
    while (work->next_step < work->steps || work->running > 0) {
        if (has_room(work))
            run_step(work);
        else
            watch_wait(&work->finished, &crew.lock, WATCH_INTERVAL);
    }
    pthread_mutex_unlock(&crew.lock);
    pthread_cond_destroy(&work->finished);
}
