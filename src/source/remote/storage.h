/* The caller's options for URLs, and what has been found out for them. */
#ifndef WPX_SOURCE_REMOTE_STORAGE_H
#define WPX_SOURCE_REMOTE_STORAGE_H

#include <stdatomic.h>

#include "warpix.h"

struct wpx_storage {
    atomic_size_t references;
    wpx_storage_options options; /* owns its strings, none of which is empty */
};

/* For NULL, gives the storage of the defaults. */
wpx_storage *storage_retain(wpx_storage *storage);

#endif
