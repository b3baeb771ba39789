#include "base/fork_lock.h"

#include "base/watch.h"

static unsigned generation;
static pthread_mutex_t adopting = PTHREAD_MUTEX_INITIALIZER;

static void enter_child(void)
{
    generation++;
    adopting = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, enter_child);
}

unsigned fork_generation(void)
{
    return generation;
}

void fork_lock_init(fork_lock *lock)
{
    *lock = (fork_lock){.mutex = PTHREAD_MUTEX_INITIALIZER, .generation = generation};
}

/* Resets an inherited lock. No thread of this process touches the mutex before this has run, so
 * whoever holds it is gone. */
static void adopt(fork_lock *lock)
{
    if (lock->generation == generation)
        return;
    pthread_mutex_lock(&adopting);
    if (lock->generation != generation) {
        if (pthread_mutex_trylock(&lock->mutex) == 0)
            pthread_mutex_unlock(&lock->mutex);
        else
            lock->torn = true;
        lock->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        lock->generation = generation;
    }
    pthread_mutex_unlock(&adopting);
}

void fork_lock_take(fork_lock *lock)
{
    adopt(lock);
    pthread_mutex_lock(&lock->mutex);
}

bool fork_lock_take_watched(fork_lock *lock)
{
    adopt(lock);
    if (pthread_mutex_trylock(&lock->mutex) == 0)
        return true;
    do {
        struct timespec end = deadline_after(WATCH_INTERVAL);
        if (pthread_mutex_timedlock(&lock->mutex, &end) == 0)
            return true;
    } while (watch_goes_on());
    return false;
}

void fork_lock_give(fork_lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}
