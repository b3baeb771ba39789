#include "source/remote/locks.h"

#include "base/crew.h"

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} locks[REMOTE_LOCKS];

static claim this_process;

static void take_all(void)
{
    for (int i = 0; i < REMOTE_LOCKS; i++)
        lock_take(i);
}

static void leave_all(void)
{
    for (int i = 0; i < REMOTE_LOCKS; i++)
        lock_leave(i);
}

static void start_process(void)
{
    this_process++;
    for (int i = 0; i < REMOTE_LOCKS; i++)
        pthread_cond_init(&locks[i].changed, NULL);
}

static void in_child(void)
{
    start_process();
    leave_all();
}

/* At load time: a fork during pthread_once could leave the handlers installed twice. */
__attribute__((constructor)) static void prepare_for_forks(void)
{
    for (int i = 0; i < REMOTE_LOCKS; i++)
        pthread_mutex_init(&locks[i].mutex, NULL);
    start_process();
    pthread_atfork(take_all, leave_all, in_child);
}

void lock_take(remote_lock which)
{
    pthread_mutex_lock(&locks[which].mutex);
}

void lock_leave(remote_lock which)
{
    pthread_mutex_unlock(&locks[which].mutex);
}

bool lock_wait(remote_lock which)
{
    return watch_wait(&locks[which].changed, &locks[which].mutex, 1);
}

void lock_wake(remote_lock which)
{
    pthread_cond_broadcast(&locks[which].changed);
}

claim claim_make(void)
{
    return this_process;
}

bool claim_holds(claim made)
{
    return made == this_process;
}
