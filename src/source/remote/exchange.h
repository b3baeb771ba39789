/* One attempt at a GET, with the redirects that it leads to. */
#ifndef WPX_SOURCE_REMOTE_EXCHANGE_H
#define WPX_SOURCE_REMOTE_EXCHANGE_H

#include "source/remote/target.h"
#include "source/remote/trail.h"

#define UNKNOWN_SIZE SIZE_MAX

/* What tells one version of an object from another. A text that was not sent is empty. */
typedef struct object_version {
    size_t size; /* or UNKNOWN_SIZE */
    char etag[256], modified[64];
    int64_t age; /* the seconds from `modified` to the reply's date; INT64_MAX if not known */
} object_version;

typedef struct reply {
    long status;
    object_version version;
    bool has_range; /* a Content-Range, of the bytes from `first` to `end` */
    size_t first, end;
    bool encoded; /* it has a Content-Encoding */
    double retry_after;
    char bucket_region[64];
    char body[4096]; /* the start of the body, unless the status is 200 or 206 */
} reply;

typedef struct exchange {
    const transport_settings *settings;
    const void *group;    /* shares settings->max_connections for each host */
    size_t offset, size;  /* the range; a size of 0 asks for all, and undoes its encoding */
    const char *if_match; /* or NULL */
    trail trail;          /* where to begin; afterwards, where the redirects have ended */

    /* Takes the body of a 200 or 206, on the transport's thread. False ends the transfer. */
    bool (*take)(void *context, const reply *head, const void *bytes, size_t size);
    void *context;

    reply reply;
    bool passing; /* after a failure: another attempt may do better */
} exchange;

/* Makes the attempt. It succeeds if a reply came to its end, whatever its status, or was ended by
 * `take`. */
wpx_status exchange_run(exchange *work, const prepared_request *request, wpx_error *error);

#endif
