/* The locks over all that remote sources share. Each is held briefly, never over a callback or a
 * file, and a fork takes them too, so that a child finds what they guard in order. */
#ifndef WPX_SOURCE_REMOTE_LOCKS_H
#define WPX_SOURCE_REMOTE_LOCKS_H

#include <pthread.h>
#include <stdbool.h>

/* No thread holds two at once. */
typedef enum remote_lock {
    STORAGE_LOCK, /* AWS setups and credentials */
    OBJECT_LOCK,  /* what requests have found out about an open object */
    STORE_LOCK,   /* extents and read-ahead */
    REMOTE_LOCKS
} remote_lock;

void lock_take(remote_lock which);
void lock_leave(remote_lock which);

/* A claim says that a thread is at a piece of work, and its end wakes only the threads that wait
 * for that work. A forked child does not have the parent's threads, so their claims lapse there.
 * All zeros is an idle claim, and none needs destruction. */
typedef struct claim {
    bool begun; /* and not ended, though it may have lapsed */
    unsigned generation;
    pthread_cond_t ended;
} claim;

/* These need the lock that guards the claim. */
void claim_begin(claim *work);
void claim_end(claim *work);
bool claim_holds(const claim *work);
/* For a claim that holds. As watch_wait, it may return for no reason, and is false once the call
 * has been stopped. */
bool claim_wait(claim *work, remote_lock which);

#endif
