/* The locks over all that remote sources share. Each is held briefly, never over a callback, and a
 * fork takes them too, so that a child finds what they guard in order. */
#ifndef WPX_SOURCE_REMOTE_LOCKS_H
#define WPX_SOURCE_REMOTE_LOCKS_H

#include <stdbool.h>
#include <stdint.h>

/* No thread holds two at once. */
typedef enum remote_lock {
    STORAGE_LOCK, /* AWS setups and credentials */
    OBJECT_LOCK,  /* what requests have found out about an open object */
    STORE_LOCK,   /* extents and read-ahead */
    REMOTE_LOCKS
} remote_lock;

void lock_take(remote_lock which);
void lock_leave(remote_lock which);
/* As watch_wait: it may return for no reason, and is false once the call has been stopped. */
bool lock_wait(remote_lock which);
void lock_wake(remote_lock which);

/* A claim says that a thread is at a piece of work; 0 says that none is. A forked child does not
 * have the parent's threads, so their claims lapse there. */
typedef uint64_t claim;
claim claim_make(void);
bool claim_holds(claim made);

#endif
