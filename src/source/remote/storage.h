/* The caller's options for URLs, and what has been found out for them. */
#ifndef WPX_SOURCE_REMOTE_STORAGE_H
#define WPX_SOURCE_REMOTE_STORAGE_H

#include <stdatomic.h>

#include "source/remote/aws_setup.h"
#include "source/remote/credentials.h"

struct wpx_storage {
    atomic_size_t references;
    wpx_storage_options options; /* owns its strings, none of which is empty */
    aws_setup *aws;              /* the latest; guarded by storage_lock */
    credential_cache credentials;
};

/* For NULL, gives the storage of the defaults. */
wpx_storage *storage_retain(wpx_storage *storage);

/* One lock for all storages, which a fork takes too. It is never held over a callback. */
void storage_lock(void);
void storage_unlock(void);
void storage_wait(void);
void storage_wake(void);

#endif
