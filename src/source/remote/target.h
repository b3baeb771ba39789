/* What a URL means: where its requests go, how they are signed, and what a refusal says. It knows
 * nothing of the transport. Threads may share a target. */
#ifndef WPX_SOURCE_REMOTE_TARGET_H
#define WPX_SOURCE_REMOTE_TARGET_H

#include "warpix.h"

typedef struct remote_target remote_target;

/* The transport's settings, with the defaults filled in. */
typedef struct transport_settings {
    const char *ca_bundle, *http_proxy, *https_proxy; /* or NULL */
    int max_attempts, max_connections;
    double timeout;
    double connect_timeout;   /* or 0 */
    uint64_t max_spool_bytes; /* or 0, since the default depends on the reply */
} transport_settings;

/* Makes the target of a URL. `storage` may be NULL, and is retained. Contacts no server. */
wpx_status target_open(const char *url, wpx_storage *storage, remote_target **target,
                       wpx_error *error);
void target_close(remote_target *target);

const transport_settings *target_settings(const remote_target *target);

enum { REGION_CAPACITY = 64 };

/* One attempt at a GET. The transport adds Range and If-Match, which are not signed. */
typedef struct prepared_request {
    char *url;      /* to be sent as it is */
    char **headers; /* "Name: value", for this URL's origin alone */
    size_t header_count;
    bool follows_redirects; /* otherwise target_judge deals with them */

    /* The fields from here on say what the request was signed with, for target_judge. */
    uint64_t generation;
    bool keys_are_spent, keys_were_asked_for, is_signed;
    char region[REGION_CAPACITY];
} prepared_request;

/* Prepares a request, which may block on the caller's credential callback. */
wpx_status target_prepare(remote_target *target, prepared_request *request, wpx_error *error);
void prepared_free(prepared_request *request);
/* Adds `header` and takes it over. Returns false if that is NULL, or memory runs out. */
bool prepared_add(prepared_request *request, char *header);

/* A reply that brought no data. Its texts are never NULL. */
typedef struct refusal {
    long status;
    const char *bucket_region; /* the header x-amz-bucket-region */
    const char *body;          /* its first few KiB */
} refusal;

typedef enum refusal_verdict {
    REFUSAL_FINAL,
    REFUSAL_PASSING, /* try again after a pause */
    REFUSAL_MENDED   /* try again now: the region or the credentials have changed */
} refusal_verdict;

/* Decides what follows a refusal, without blocking. In any case, `error` gets a WPX_ERROR_SOURCE
 * that holds no secret, with ENOENT or EACCES where those fit. */
refusal_verdict target_judge(remote_target *target, const prepared_request *request,
                             const refusal *reply, wpx_error *error);

#endif
