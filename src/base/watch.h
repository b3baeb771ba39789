/* Waits that the caller can cancel. Each thread has a current watch, which belongs to the call that
 * the thread works for. The thread pool and the I/O pool pass it on to the steps that they run. */
#ifndef WPX_BASE_WATCH_H
#define WPX_BASE_WATCH_H

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "warpix.h"

/* The longest that a thread sleeps before it looks at its watch, in seconds. */
#define WATCH_INTERVAL 0.05

typedef struct watch {
    atomic_bool stopped;
    bool (*goes_on)(void *context); /* asked now and then, on the call's own thread only */
    void *context;
    _Atomic uint64_t serial; /* see watch_serial */
} watch;

/* Makes `next`, which may be NULL, this thread's watch. Returns the watch before, which is to be
 * put back likewise. */
watch *watch_swap(watch *next);
watch *watch_current(void);

/* Like watch_swap, with `own` set up for the callback of wpx_set_wait_callback. A thread without
 * such a callback keeps its current watch. */
watch *watch_begin_query(watch *own);

/* Marks this thread as one of ours, which never runs a watch's callback. */
void watch_from_worker(void);

/* Runs the callback of a watch that belongs to this thread, unless the watch has stopped. Returns
 * false if it has stopped now or before. */
bool watch_ask(watch *own);

/* Returns false if the call that this thread works for has been stopped. Runs the callback if it is
 * due. */
bool watch_goes_on(void);

/* These wait, and then answer as watch_goes_on does. watch_wait ends at the signal, or after
 * `seconds` or WATCH_INTERVAL. watch_poll ends when the descriptor is ready for `events`. */
bool watch_wait(pthread_cond_t *signal, pthread_mutex_t *lock, double seconds);
bool watch_poll(int descriptor, short events);
bool watch_sleep(double seconds);

/* Runs `run`, which may wait without looking at the watch, on a thread of its own. If the call is
 * stopped first, this returns false at once, and that thread calls `drop` after `run`. */
bool watch_run(void (*run)(void *context), void (*drop)(void *context), void *context);

/* Returns a number that only the call that this thread works for has; 0 if it has no watch. */
uint64_t watch_serial(void);

bool watch_stopped(void);
wpx_status watch_fail(wpx_error *error);

/* Returns the time in seconds on a clock that never goes back. */
double seconds_now(void);

/* Returns the time `seconds` from now, for the timed functions of pthread.h. */
struct timespec deadline_after(double seconds);

#endif
