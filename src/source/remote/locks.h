/* The locks over all that remote sources share. Each is held briefly, never over a callback or a
 * file, and a fork takes them too, so that a child finds what they guard in order. */
#ifndef WPX_SOURCE_REMOTE_LOCKS_H
#define WPX_SOURCE_REMOTE_LOCKS_H

#include <pthread.h>
#include <stdbool.h>

/* The locks, of which no thread holds two at once. */
typedef enum remote_lock {
    STORAGE_LOCK, /* AWS setups and credentials */
    OBJECT_LOCK,  /* what requests have found out about an open object */
    STORE_LOCK,   /* extents and read-ahead */
    REMOTE_LOCKS
} remote_lock;

void lock_take(remote_lock which);
void lock_leave(remote_lock which);

/* A claim says that a thread is doing some work, and its end wakes only the threads that wait for
 * that work. A forked child does not have the parent's threads, so their claims lapse there. All
 * zeros is an idle claim, and none needs destruction. */
typedef struct claim {
    bool begun; /* begun and not ended, though it may have lapsed */
    unsigned generation;
    pthread_cond_t ended;
} claim;

/* The functions on a claim need the lock that guards it. */
void claim_begin(claim *work);
void claim_end(claim *work);
bool claim_holds(const claim *work);
/* Waits for a claim that holds. As watch_wait, it may return for no reason, and returns false once
 * the call has been stopped. */
bool claim_wait(claim *work, remote_lock which);

#endif
