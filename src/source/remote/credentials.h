/* AWS keys, and those of the caller's callback, which many requests share. */
#ifndef WPX_SOURCE_REMOTE_CREDENTIALS_H
#define WPX_SOURCE_REMOTE_CREDENTIALS_H

#include <sys/types.h>

#include "warpix.h"

typedef struct aws_keys {
    char *key, *secret, *token; /* all NULL for none */
} aws_keys;

/* Checks and copies. `origin` is for messages. */
wpx_status aws_keys_make(aws_keys *keys, const char *key, const char *secret, const char *token,
                         const char *origin, wpx_error *error);
void aws_keys_free(aws_keys *keys);

/* Guarded by storage_lock. */
typedef struct credential_cache {
    aws_keys keys;
    int64_t renew_at, expires; /* 0 for never */
    uint64_t generation;       /* counts the callback's answers, good and bad */
    wpx_error failure;         /* of the last one */
    bool refused;              /* the server has called these keys expired */
    bool repeated;             /* it did so before the callback gave them again */
    pid_t asking;              /* a fork leaves the thread behind that is in the callback */
} credential_cache;

typedef struct credential_lease {
    aws_keys keys; /* the caller frees them */
    uint64_t generation;
    bool repeated;
} credential_lease;

/* Asks the storage's callback where that is due, or waits for the thread that does. */
wpx_status credentials_get(wpx_storage *storage, credential_lease *lease, wpx_error *error);
/* Has the callback asked again, unless it has answered since. */
void credentials_refuse(wpx_storage *storage, uint64_t generation);

#endif
