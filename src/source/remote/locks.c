#include "source/remote/locks.h"

#include "base/fork_lock.h"
#include "base/watch.h"

static pthread_mutex_t locks[REMOTE_LOCKS];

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

/* Runs at load time: a fork during pthread_once could leave the handlers installed twice. */
__attribute__((constructor)) static void prepare_for_forks(void)
{
    for (int i = 0; i < REMOTE_LOCKS; i++)
        pthread_mutex_init(&locks[i], NULL);
    pthread_atfork(take_all, leave_all, leave_all);
}

void lock_take(remote_lock which)
{
    pthread_mutex_lock(&locks[which]);
}

void lock_leave(remote_lock which)
{
    pthread_mutex_unlock(&locks[which]);
}

void claim_begin(claim *work)
{
    /* An inherited condition still counts the parent's waiters, and would wait for them. */
    if (work->generation != fork_generation())
        *work = (claim){.generation = fork_generation(), .ended = PTHREAD_COND_INITIALIZER};
    work->begun = true;
}

void claim_end(claim *work)
{
    if (claim_holds(work))
        pthread_cond_broadcast(&work->ended);
    work->begun = false;
}

bool claim_holds(const claim *work)
{
    return work->begun && work->generation == fork_generation();
}

bool claim_wait(claim *work, remote_lock which)
{
    return watch_wait(&work->ended, &locks[which], WATCH_INTERVAL);
}
