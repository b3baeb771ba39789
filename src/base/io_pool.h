/* The I/O pool: threads for steps that mostly wait, as for a server. Unlike the thread pool's,
 * their number does not depend on the cores. */
#ifndef WPX_BASE_IO_POOL_H
#define WPX_BASE_IO_POOL_H

#include "base/watch.h"

/* A quota holds the steps that wait for one thing, such as a host. Over all I/O tasks they get at
 * most `width` of the I/O pool's threads, so that a host that stalls cannot take the threads of the
 * others. */
typedef struct quota {
    uint64_t key; /* 0 for a quota that belongs to one I/O task */
    size_t width;
} quota;

typedef struct quota_load {
    uint64_t key;
    size_t threads, queues;
    struct quota_load *next;
} quota_load;

/* The steps that one I/O task has in one quota. */
typedef struct step_queue {
    struct io_task *work;
    quota quota;
    size_t first, last, waiting;
    quota_load *load, own_load;
    struct step_queue *next;
} step_queue;

typedef struct io_task {
    void (*run)(void *context, size_t step);
    void *context;
    size_t steps;
    quota (*quota_of)(void *context, size_t step);

    /* The fields from here on are private to the I/O pool. */
    watch *watch;
    size_t unfinished;
    pthread_cond_t finished;
    step_queue *queues, only_queue;
    size_t queue_count;
    size_t *following; /* each step's successor in its queue; NULL if there is one queue */
} io_task;

/* Queues a task's steps, which work for the same call as this thread. The task must stay in place
 * until io_pool_finish has returned, which must be called once. */
void io_pool_post(io_task *work);
void io_pool_finish(io_task *work);

#endif
