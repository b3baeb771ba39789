/* The caller's options for URLs, and what has been found out for them. */
#ifndef WPX_SOURCE_REMOTE_STORAGE_H
#define WPX_SOURCE_REMOTE_STORAGE_H

#include <stdatomic.h>

#include "source/remote/aws_setup.h"
#include "source/remote/credentials.h"
#include "source/remote/locks.h"

struct wpx_storage {
    atomic_size_t references;
    wpx_storage_options options; /* owns its strings, none of which is empty */
    aws_setup *aws;              /* the latest setup; guarded by STORAGE_LOCK, like what follows */
    credential_cache credentials;
    claim loading; /* a thread reads the AWS files */
    claim asking;  /* a thread is in one of the callbacks */
};

/* Adds a reference and returns the storage. For NULL, returns the storage of the defaults. */
wpx_storage *storage_retain(wpx_storage *storage);

/* These two accept NULL for the defaults. */
int storage_connections(const wpx_storage *storage);
/* Returns where VERSION_QUERY begins in an s3:// URL; NULL if it has none, or that is part of its
 * key. */
const char *storage_version_in(const wpx_storage *storage, const char *url);

#define VERSION_QUERY "?versionId="

#endif
