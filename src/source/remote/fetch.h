/* The inside of a remote object, and one fetch of its bytes: the checks of each reply, and the
 * attempts that follow a bad one. */
#ifndef WPX_SOURCE_REMOTE_FETCH_H
#define WPX_SOURCE_REMOTE_FETCH_H

#include "base/fork_lock.h"
#include "base/io_pool.h"
#include "source/remote/exchange.h"
#include "source/remote/object.h"
#include "source/remote/spool.h"

/* What the server's Last-Modified is worth; see dates.h. */
typedef enum dating { DATES_UNTESTED, DATES_REAL, DATES_ALWAYS_NOW } dating;

struct remote_object {
    remote_target *target;
    const void *group;
    uint64_t host;
    object_wish wish;
    bool opened;
    object_version version;
    char dated_text[sizeof(object_version) + 32], undated_text[sizeof(object_version) + 32];
    spool head;

    kept_trail trail;
    atomic_bool refuses_if_match;
    _Atomic dating dates;
    /* A fork that tears this lock or the next leaves nothing half changed. */
    fork_lock testing_dates;

    /* Once a server has stopped serving ranges, one thread downloads it all. */
    fork_lock downloading;
    atomic_bool has_whole;
    spool whole;
};

typedef struct fetch {
    remote_object *object;
    size_t offset, size; /* a size of 0 asks for all */
    uint8_t *to;         /* where the bytes go, unless they go to `kept` */
    spool *kept;

    /* The fields from here on describe the latest attempt. */
    size_t got;
    bool examined, recognised;
    bool needs_whole; /* ranges are of no use with this server */
    bool cut_short;   /* the rest of the object is not wanted */
    wpx_error fault;
} fetch;

/* Runs a fetch. It checks the reply's size and ETag against the object's, but leaves its date to
 * dates_check. */
wpx_status fetch_run(fetch *work, reply *head, wpx_error *error);

wpx_status fail_changed(wpx_error *error);

static inline bool etag_is_strong(const char *etag)
{
    return *etag == '"';
}

const char *etag_opaque_part(const char *etag);

#endif
