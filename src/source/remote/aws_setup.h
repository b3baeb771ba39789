/* What the options, the AWS variables and the AWS files add up to. */
#ifndef WPX_SOURCE_REMOTE_AWS_SETUP_H
#define WPX_SOURCE_REMOTE_AWS_SETUP_H

#include <stdatomic.h>

#include "source/remote/credentials.h"
#include "source/remote/target.h"

typedef enum addressing { ADDRESSING_AUTO, ADDRESSING_PATH, ADDRESSING_VIRTUAL } addressing;

typedef struct bucket_region {
    struct bucket_region *next;
    char region[REGION_CAPACITY];
    char bucket[];
} bucket_region;

typedef struct aws_setup {
    atomic_size_t references;
    char *stamp;       /* the state of the variables and files that it was made from */
    wpx_error failure; /* kept, or each object of a batch would read the files again */

    aws_keys keys;
    char region[REGION_CAPACITY];
    const char *scheme;
    char *host, *prefix; /* of a custom endpoint, or NULL */
    addressing addressing;
    char *ca_bundle;
    int max_attempts;

    bucket_region *redirected; /* guarded by storage_lock */
} aws_setup;

/* Reads the files only if they, or the variables, have changed since the last call. */
wpx_status aws_setup_get(wpx_storage *storage, aws_setup **setup, wpx_error *error);
/* Accepts NULL. */
void aws_setup_release(aws_setup *setup);

/* It becomes part of a host name and of a header. */
bool aws_region_is_valid(const char *region);

#endif
