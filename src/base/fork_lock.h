/* A lock for an object that a forked child inherits. The thread that held it in the parent does not
 * exist in the child, so the child's first taker gets it all the same, and is told by `torn`. */
#ifndef WPX_BASE_FORK_LOCK_H
#define WPX_BASE_FORK_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct fork_lock {
    pthread_mutex_t mutex;
    atomic_uint generation; /* how many forks lay behind the process that used it last */
    /* Set if what the lock guards may be half changed. The holder mends that, and clears this. */
    bool torn;
} fork_lock;

/* Returns how many forks lie behind this process. */
unsigned fork_generation(void);

/* Initialises a lock, which needs no destruction. */
void fork_lock_init(fork_lock *lock);

void fork_lock_take(fork_lock *lock);

/* Takes the lock. Returns false, without the lock, if the call is cancelled while it waits; see
 * base/watch.h. */
bool fork_lock_take_watched(fork_lock *lock);

void fork_lock_give(fork_lock *lock);

#endif
