/* Where the redirects of a URL have led, and the cookies that were set on the way. Each open object
 * has its own, so nothing passes from one user or one URL to another. */
#ifndef WPX_SOURCE_REMOTE_TRAIL_H
#define WPX_SOURCE_REMOTE_TRAIL_H

#include "source/remote/curl.h"
#include "source/remote/locks.h"

/* One request's copy of the trail, which owns its texts. */
typedef struct trail {
    char *url;        /* NULL for the object's own */
    bool left_origin; /* `url` has another origin, so the caller's headers are not sent there */
    curl_slist *cookies;
    bool got_cookies;

    uint64_t generation;
    bool scouts; /* others wait for the URL that this request finds */
} trail;

/* An object's trail, which is empty when it is all zeros. Guarded by OBJECT_LOCK. */
typedef struct kept_trail {
    trail latest;
    bool lost; /* its URL has been given up, and no request has looked for the next */
    claim scout;
} kept_trail;

typedef enum trail_outcome { TRAIL_SERVED, TRAIL_UNSURE, TRAIL_GIVEN_UP } trail_outcome;

/* Copies the kept trail for one request; with `from_start`, it takes only the cookies. Call
 * trail_end after a failure too. */
wpx_status trail_begin(kept_trail *kept, bool from_start, trail *own, wpx_error *error);
void trail_end(kept_trail *kept, trail *own, trail_outcome outcome);

void trail_free(trail *own);

#endif
