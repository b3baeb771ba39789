#include "base/crew.h"

#include <errno.h>
#include <stdlib.h>

#include "base/pool.h"
#include "base/sizes.h"

/* The lanes are the real limit. This one is for many threads that each read from many hosts. */
#define MOST_THREADS 4096
#define IDLE_SECONDS 10

static struct crew {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    step_queue *first; /* those with steps that have not begun, oldest first */
    lane_load *loads;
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

/* Without memory for more, all steps stay in the first one's lane. */
static void sort_into_queues(errand *work)
{
    lane first = work->lane_of(work->context, 0);
    work->only_queue = (step_queue){work, first, .waiting = work->steps};
    work->queues = &work->only_queue;
    work->queue_count = 1;
    size_t alike = 1;
    while (alike < work->steps && work->lane_of(work->context, alike).key == first.key)
        alike++;
    step_queue *queues =
        alike < work->steps ? calloc(work->steps, sizeof *queues + sizeof(size_t)) : NULL;
    if (!queues)
        return;
    work->queues = queues;
    work->queue_count = 0;
    work->following = (size_t *)(queues + work->steps);
    for (size_t step = 0; step < work->steps; step++) {
        lane own = work->lane_of(work->context, step);
        step_queue *queue = queues;
        while (queue->waiting > 0 && queue->lane.key != own.key)
            queue++;
        if (queue->waiting > 0)
            work->following[queue->last] = step;
        else
            queues[work->queue_count++] = (step_queue){work, own, .first = step};
        queue->last = step;
        queue->waiting++;
    }
}

/* This and the next three need the lock. */
static void join_lane(step_queue *queue)
{
    lane_load *load = crew.loads;
    while (load && load->key != queue->lane.key)
        load = load->next;
    if (!load && queue->lane.key && (load = malloc(sizeof *load))) {
        *load = (lane_load){queue->lane.key, .next = crew.loads};
        crew.loads = load;
    }
    queue->load = load ? load : &queue->own_load;
    queue->load->queues++;
}

static void leave_lane(step_queue *queue)
{
    if (--queue->load->queues > 0 || queue->load == &queue->own_load)
        return;
    lane_load **link = &crew.loads;
    while (*link != queue->load)
        link = &(*link)->next;
    *link = queue->load->next;
    free(queue->load);
}

static size_t room_in(const step_queue *queue)
{
    return queue->lane.width - min_size(queue->load->threads, queue->lane.width);
}

/* Leaves the lock meanwhile. */
static void run_step(step_queue *queue)
{
    errand *work = queue->work;
    size_t step = queue->first;
    queue->first = work->following ? work->following[step] : step + 1;
    if (--queue->waiting == 0) {
        step_queue **link = &crew.first;
        while (*link != queue)
            link = &(*link)->next;
        *link = queue->next;
    }
    pthread_mutex_unlock(&crew.lock);
    watch *before = watch_swap(work->watch);
    work->run(work->context, step);
    watch_swap(before);
    pthread_mutex_lock(&crew.lock);
    if (--work->unfinished == 0)
        pthread_cond_signal(&work->finished);
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "warpix-fetch");
    watch_from_worker();
    pthread_mutex_lock(&crew.lock);
    for (bool bored = false;;) {
        step_queue *queue = crew.first;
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
    work->unfinished = work->steps;
    work->queue_count = 0;
    work->following = NULL;
    work->finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (work->steps == 0)
        return;
    sort_into_queues(work);
    pthread_mutex_lock(&crew.lock);
    step_queue **link = &crew.first;
    while (*link)
        link = &(*link)->next;
    size_t wanted = 0;
    for (size_t i = 0; i < work->queue_count; i++) {
        step_queue *queue = &work->queues[i];
        join_lane(queue);
        *link = queue;
        link = &queue->next;
        wanted += min_size(queue->waiting, room_in(queue));
    }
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
    for (size_t i = 0; i < work->queue_count; i++)
        while (work->queues[i].waiting > 0)
            run_step(&work->queues[i]);
    while (work->unfinished > 0)
        watch_wait(&work->finished, &crew.lock, WATCH_INTERVAL);
    for (size_t i = 0; i < work->queue_count; i++)
        leave_lane(&work->queues[i]);
    pthread_mutex_unlock(&crew.lock);
    if (work->following)
        free(work->queues);
    pthread_cond_destroy(&work->finished);
}
