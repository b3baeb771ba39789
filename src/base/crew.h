/* Threads for steps that mostly wait, as for a server. Unlike the pool's, their number does not
 * depend on the cores. */
#ifndef WPX_BASE_CREW_H
#define WPX_BASE_CREW_H

#include <pthread.h>
#include <stdatomic.h>

#include "warpix.h"

/* Lets a call end the waiting that is done for it. */
typedef struct watch {
    atomic_bool stopped;
    bool (*goes_on)(void *context); /* asked now and then, on the call's own thread only */
    void *context;
} watch;

/* Makes this the call's own thread. Returns the watch before, which is to be put back likewise. */
watch *watch_swap(watch *next);

/* Waits for the signal, but no longer than 50 ms or `seconds`. False if the call that this thread
 * works for has been stopped. */
bool watch_wait(pthread_cond_t *signal, pthread_mutex_t *lock, double seconds);

bool watch_stopped(void);
wpx_status watch_fail(wpx_error *error);

/* On a clock that never goes back. */
double seconds_now(void);

typedef struct errand {
    void (*run)(void *context, size_t step);
    void *context;
    size_t steps;
    size_t width; /* the most steps at a time */

    /* The crew's own. */
    watch *watch;
    size_t next_step, running;
    pthread_cond_t finished;
    struct errand *next;
} errand;

/* Its steps work for the same call as this thread. It must stay in place until crew_finish has
 * returned, which must be called once. */
void crew_post(errand *work);
void crew_finish(errand *work);

#endif
