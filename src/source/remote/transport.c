#include "source/remote/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/pool.h"
#include "source/remote/curl.h"
#include "source/source.h"

#define KEPT_CONNECTIONS 256L
#define BUSY_MILLISECONDS 50
#define IDLE_MILLISECONDS 3600000

static struct transport {
    pthread_mutex_t lock;
    pthread_mutex_t driving; /* held while libcurl may be inside its TLS library */
    void *multi;
    int bell; /* an eventfd that ends the thread's wait; valid once `multi` is set */
    bool driven;
    transfer *first; /* oldest first */
} transport;

/* A forked child must neither use nor close the parent's connections, so it forgets them. */
static void reset(void)
{
    if (transport.multi)
        close(transport.bell);
    transport = (struct transport){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

/* The TLS library frees its state at exit, while other threads may still be reading. */
static void halt(void)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += 2;
    (void)pthread_mutex_timedlock(&transport.driving, &end);
}

static bool has_room(const transfer *work)
{
    size_t running = 0;
    for (const transfer *other = transport.first; other; other = other->next)
        running += other->running && other->group == work->group;
    return running < work->most;
}

static void end(transfer **link, int result)
{
    transfer *work = *link;
    if (work->running)
        curl.multi_remove_handle(transport.multi, work->easy);
    *link = work->next;
    work->result = result;
    work->done = true;
    pthread_cond_signal(&work->ended);
}

static void end_finished(void)
{
    int left;
    for (curl_message *message; (message = curl.multi_info_read(transport.multi, &left));) {
        transfer **link = &transport.first;
        while (*link && (*link)->easy != message->easy)
            link = &(*link)->next;
        if (*link && message->kind == CURLMSG_DONE)
            end(link, message->data.result);
    }
}

/* Ends the stalled and the cancelled, and begins those that have room. Says whether any began. */
static bool review(double now)
{
    bool began = false;
    const transfer *crowded = NULL;
    for (transfer **link = &transport.first; *link;) {
        transfer *work = *link;
        if (work->cancelled) {
            end(link, CURLE_ABORTED_BY_CALLBACK);
        } else if (work->running && now - work->progressed > work->timeout) {
            end(link, CURLE_OPERATION_TIMEDOUT);
        } else if (work->running || (crowded && crowded->group == work->group)) {
            link = &work->next;
        } else if (!has_room(work)) {
            crowded = work;
        } else if (curl.multi_add_handle(transport.multi, work->easy) != 0) {
            end(link, CURLE_FAILED_INIT);
        } else {
            work->progressed = now;
            began = work->running = true;
        }
    }
    return began;
}

static void *drive(void *multi)
{
    pthread_setname_np(pthread_self(), "warpix-http");
    for (;;) {
        int running;
        /* Taken first, so that a slow round of ours does not count as the server's stall. */
        double now = seconds_now();
        pthread_mutex_lock(&transport.driving);
        curl.multi_perform(multi, &running);
        pthread_mutex_lock(&transport.lock);
        end_finished();
        bool began = review(now), busy = transport.first != NULL;
        pthread_mutex_unlock(&transport.lock);
        pthread_mutex_unlock(&transport.driving);
        curl_waitfd bell = {transport.bell, CURL_WAIT_POLLIN};
        if (!began)
            curl.multi_wait(multi, &bell, 1, busy ? BUSY_MILLISECONDS : IDLE_MILLISECONDS, NULL);
        eventfd_t rings;
        (void)eventfd_read(transport.bell, &rings);
    }
    return NULL;
}

static wpx_status make_multi(wpx_error *error)
{
    transport.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (transport.bell < 0)
        return source_fail_system(error, errno);
    transport.multi = curl.multi_init();
    if (!transport.multi) {
        close(transport.bell);
        return FAIL_MEMORY(error);
    }
    curl.multi_setopt(transport.multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
    return WPX_OK;
}

static wpx_status start(wpx_error *error)
{
    static bool halts_at_exit;
    if (!transport.multi)
        TRY(make_multi(error));
    pthread_t thread;
    transport.driven = thread_start(&thread, drive, transport.multi);
    if (!transport.driven)
        return FAIL(error, WPX_ERROR_MEMORY, "no thread could be started for transfers");
    pthread_detach(thread);
    halts_at_exit = halts_at_exit || atexit(halt) == 0;
    return WPX_OK;
}

wpx_status transport_run(transfer *work, wpx_error *error)
{
    if (watch_stopped())
        return watch_fail(error);
    work->running = work->cancelled = work->done = false;
    work->next = NULL;
    work->ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&transport.lock);
    wpx_status status = transport.driven ? WPX_OK : start(error);
    if (status == WPX_OK) {
        transfer **link = &transport.first;
        while (*link)
            link = &(*link)->next;
        *link = work;
        (void)eventfd_write(transport.bell, 1);
    }
    while (status == WPX_OK && !work->done) {
        if (!watch_wait(&work->ended, &transport.lock, 1) && !work->cancelled) {
            work->cancelled = true;
            (void)eventfd_write(transport.bell, 1);
        }
    }
    pthread_mutex_unlock(&transport.lock);
    pthread_cond_destroy(&work->ended);
    return work->cancelled ? watch_fail(error) : status;
}
