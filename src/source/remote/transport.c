#include "source/remote/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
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
    transport = (struct transport){PTHREAD_MUTEX_INITIALIZER};
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

static bool has_room(const transfer *work)
{
    size_t running = 0;
    for (const transfer *other = transport.first; other; other = other->next)
        running += other->running && other->group == work->group;
    return running < work->most;
}

static int on_lookup(void *resolver, void *reserved, void *context)
{
    (void)resolver;
    (void)reserved;
    transfer *work = context;
    if (work)
        work->resolving = true;
    return 0;
}

/* A handle without a transfer fails here. */
static int on_socket(void *context, int descriptor, int purpose)
{
    (void)purpose;
    transfer *work = context;
    if (work)
        work->resolving = false;
    return !work || fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0;
}

static void follow_connecting(void *easy, transfer *work)
{
    curl.easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_lookup);
    curl.easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, work);
    curl.easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket);
    curl.easy_setopt(easy, CURLOPT_SOCKOPTDATA, work);
}

static size_t refuse_bytes(const char *bytes, size_t one, size_t size, void *context)
{
    (void)bytes;
    (void)one;
    (void)size;
    (void)context;
    return 0;
}

/* To remove a handle, libcurl waits for its name lookup, and every other host would wait along. So
 * such a handle stays until it fails, and end_finished frees it. It fails when it opens a socket.
 * Behind a SOCKS proxy the socket is open before the lookup, so it fails at the reply's first
 * bytes, or after a second without any. */
static void leave_behind(transfer *work)
{
    follow_connecting(work->easy, NULL);
    curl.easy_setopt(work->easy, CURLOPT_HEADERFUNCTION, refuse_bytes);
    curl.easy_setopt(work->easy, CURLOPT_WRITEFUNCTION, refuse_bytes);
    curl.easy_setopt(work->easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.easy_setopt(work->easy, CURLOPT_LOW_SPEED_TIME, 1L);
    curl.easy_setopt(work->easy, CURLOPT_HTTPHEADER, NULL);
    work->easy = NULL;
}

static void end(transfer **link, int result)
{
    transfer *work = *link;
    if (work->running && work->resolving)
        leave_behind(work);
    else if (work->running)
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
        if (message->kind != CURLMSG_DONE)
            continue;
        void *easy = message->easy;
        transfer **link = &transport.first;
        while (*link && (*link)->easy != easy)
            link = &(*link)->next;
        if (*link) {
            (*link)->resolving = false;
            end(link, message->data.result);
        } else {
            curl.multi_remove_handle(transport.multi, easy);
            curl.easy_cleanup(easy);
        }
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
        curl_enter();
        curl.multi_perform(multi, &running);
        pthread_mutex_lock(&transport.lock);
        end_finished();
        bool began = review(now), busy = transport.first != NULL || running > 0;
        pthread_mutex_unlock(&transport.lock);
        curl_leave();
        curl_waitfd bell = {transport.bell, CURL_WAIT_POLLIN};
        if (!began)
            curl.multi_wait(multi, &bell, 1, busy ? BUSY_MILLISECONDS : IDLE_MILLISECONDS, NULL);
        eventfd_t rings;
        (void)eventfd_read(transport.bell, &rings);
    }
    return NULL;
}

void transfer_note_bytes(transfer *work)
{
    work->progressed = seconds_now();
    work->resolving = false;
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
    if (!transport.multi)
        TRY(make_multi(error));
    pthread_t thread;
    transport.driven = thread_start(&thread, drive, transport.multi);
    if (!transport.driven)
        return FAIL(error, WPX_ERROR_MEMORY, "no thread could be started for transfers");
    pthread_detach(thread);
    return WPX_OK;
}

wpx_status transport_run(transfer *work, wpx_error *error)
{
    if (watch_stopped())
        return watch_fail(error);
    work->running = work->resolving = work->cancelled = work->done = false;
    work->next = NULL;
    work->ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    curl_enter();
    follow_connecting(work->easy, work);
    pthread_mutex_lock(&transport.lock);
    wpx_status status = transport.driven ? WPX_OK : start(error);
    curl_leave();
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
