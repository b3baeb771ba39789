/* AWS keys, and those of the caller's callbacks, which many requests share. */
#ifndef WPX_SOURCE_REMOTE_CREDENTIALS_H
#define WPX_SOURCE_REMOTE_CREDENTIALS_H

#include "warpix.h"

typedef struct aws_keys {
    char *key, *secret, *token; /* all NULL for none */
} aws_keys;

/* Checks the keys and copies them. `origin` is for messages. */
wpx_status aws_keys_make(aws_keys *keys, const char *key, const char *secret, const char *token,
                         const char *origin, wpx_error *error);
void aws_keys_free(aws_keys *keys);

/* The keys that a callback last gave, guarded by STORAGE_LOCK. */
typedef struct credential_cache {
    aws_keys keys;
    int64_t renew_at, expires; /* 0 for never */
    uint64_t generation;       /* counts the callback's answers, good and bad */
    wpx_error failure;         /* the failure of the last answer */
    bool refused;              /* the server has called these keys expired */
    bool repeated;             /* the server did so before the callback gave them again */
    uint64_t failed_call;      /* the watch_serial of the last call that got `failure` */
    bool absent;               /* find_credentials has none; it is asked again at `renew_at` */
} credential_cache;

typedef struct credential_lease {
    aws_keys keys; /* the caller frees them; empty if find_credentials has none */
    uint64_t generation;
    bool repeated;
} credential_lease;

struct aws_setup;

/* Asks the storage's callback where that is due, or waits for the thread that does. What
 * find_credentials gives belongs to `setup`, since other variables or files name another user. */
wpx_status credentials_get(wpx_storage *storage, struct aws_setup *setup, credential_lease *lease,
                           wpx_error *error);
/* Has the callback asked again, unless it has answered since. */
void credentials_refuse(wpx_storage *storage, struct aws_setup *setup, uint64_t generation);

#endif
