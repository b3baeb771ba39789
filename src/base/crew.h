/* Threads for steps that mostly wait, as for a server. Unlike the pool's, their number does not
 * depend on the cores. */
#ifndef WPX_BASE_CREW_H
#define WPX_BASE_CREW_H

#include "base/watch.h"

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
