#include "base/io_pool.h"

#include <errno.h>
#include <stdlib.h>

#include "base/pool.h"
#include "base/sizes.h"

/* The quotas are the real limit on the I/O pool's threads. This limit is for many callers that each
 * read from many hosts. */
#define MOST_THREADS 4096
#define IDLE_SECONDS 10

static struct io_pool {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    step_queue *first; /* the queues with steps that have not begun, oldest first */
    quota_load *loads;
    size_t started;
    size_t idle, called; /* threads asleep, and how many of them have been woken */
} io_pool;

static void reset(void)
{
    io_pool =
        (struct io_pool){.lock = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER};
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

/* Sorts a task's steps by quota. Without memory for more queues, all steps stay in the first step's
 * quota. */
static void sort_into_queues(io_task *work)
{
    quota first = work->quota_of(work->context, 0);
    work->only_queue = (step_queue){work, first, .waiting = work->steps};
    work->queues = &work->only_queue;
    work->queue_count = 1;
    size_t alike = 1;
    while (alike < work->steps && work->quota_of(work->context, alike).key == first.key)
        alike++;
    step_queue *queues =
        alike < work->steps ? calloc(work->steps, sizeof *queues + sizeof(size_t)) : NULL;
    if (!queues)
        return;
    work->queues = queues;
    work->queue_count = 0;
    work->following = (size_t *)(queues + work->steps);
    for (size_t step = 0; step < work->steps; step++) {
        quota own = work->quota_of(work->context, step);
        step_queue *queue = queues;
        while (queue->waiting > 0 && queue->quota.key != own.key)
            queue++;
        if (queue->waiting > 0)
            work->following[queue->last] = step;
        else
            queues[work->queue_count++] = (step_queue){work, own, .first = step};
        queue->last = step;
        queue->waiting++;
    }
}

/* This function and the next three need the lock. */
static void join_quota(step_queue *queue)
{
    quota_load *load = io_pool.loads;
    while (load && load->key != queue->quota.key)
        load = load->next;
    if (!load && queue->quota.key && (load = malloc(sizeof *load))) {
        *load = (quota_load){queue->quota.key, .next = io_pool.loads};
        io_pool.loads = load;
    }
    queue->load = load ? load : &queue->own_load;
    queue->load->queues++;
}

static void leave_quota(step_queue *queue)
{
    if (--queue->load->queues > 0 || queue->load == &queue->own_load)
        return;
    quota_load **link = &io_pool.loads;
    while (*link != queue->load)
        link = &(*link)->next;
    *link = queue->load->next;
    free(queue->load);
}

static size_t room_in(const step_queue *queue)
{
    return queue->quota.width - min_size(queue->load->threads, queue->quota.width);
}

/* Runs the queue's next step, and releases the lock meanwhile. */
static void run_step(step_queue *queue)
{
    io_task *work = queue->work;
    size_t step = queue->first;
    queue->first = work->following ? work->following[step] : step + 1;
    if (--queue->waiting == 0) {
        step_queue **link = &io_pool.first;
        while (*link != queue)
            link = &(*link)->next;
        *link = queue->next;
    }
    pthread_mutex_unlock(&io_pool.lock);
    watch *before = watch_swap(work->watch);
    work->run(work->context, step);
    watch_swap(before);
    pthread_mutex_lock(&io_pool.lock);
    if (--work->unfinished == 0)
        pthread_cond_signal(&work->finished);
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "warpix-fetch");
    watch_from_worker();
    pthread_mutex_lock(&io_pool.lock);
    for (bool bored = false;;) {
        step_queue *queue = io_pool.first;
        while (queue && room_in(queue) == 0)
            queue = queue->next;
        if (queue) {
            queue->load->threads++;
            run_step(queue);
            queue->load->threads--;
            bored = false;
        } else if (bored) {
            break;
        } else {
            io_pool.idle++;
            struct timespec end = deadline_after(IDLE_SECONDS);
            bored = pthread_cond_timedwait(&io_pool.posted, &io_pool.lock, &end) == ETIMEDOUT;
            io_pool.idle--;
            io_pool.called -= io_pool.called > 0;
        }
    }
    io_pool.started--;
    pthread_mutex_unlock(&io_pool.lock);
    return unused;
}

void io_pool_post(io_task *work)
{
    work->watch = watch_current();
    work->unfinished = work->steps;
    work->queue_count = 0;
    work->following = NULL;
    work->finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (work->steps == 0)
        return;
    sort_into_queues(work);
    pthread_mutex_lock(&io_pool.lock);
    step_queue **link = &io_pool.first;
    while (*link)
        link = &(*link)->next;
    size_t wanted = 0;
    for (size_t i = 0; i < work->queue_count; i++) {
        step_queue *queue = &work->queues[i];
        join_quota(queue);
        *link = queue;
        link = &queue->next;
        wanted += min_size(queue->waiting, room_in(queue));
    }
    for (; wanted > 0 && io_pool.called < io_pool.idle; wanted--, io_pool.called++)
        pthread_cond_signal(&io_pool.posted);
    wanted = min_size(wanted, MOST_THREADS - io_pool.started);
    io_pool.started += wanted;
    pthread_mutex_unlock(&io_pool.lock);
    for (pthread_t thread; wanted > 0 && thread_start(&thread, serve, NULL); wanted--)
        pthread_detach(thread);
    pthread_mutex_lock(&io_pool.lock);
    io_pool.started -= wanted;
    pthread_mutex_unlock(&io_pool.lock);
}

/* The waiting thread takes steps too, so that they get done where every thread is busy or none can
 * be started. */
void io_pool_finish(io_task *work)
{
    pthread_mutex_lock(&io_pool.lock);
    for (size_t i = 0; i < work->queue_count; i++)
        while (work->queues[i].waiting > 0)
            run_step(&work->queues[i]);
    while (work->unfinished > 0)
        watch_wait(&work->finished, &io_pool.lock, WATCH_INTERVAL);
    for (size_t i = 0; i < work->queue_count; i++)
        leave_quota(&work->queues[i]);
    pthread_mutex_unlock(&io_pool.lock);
    if (work->following)
        free(work->queues);
    pthread_cond_destroy(&work->finished);
}
