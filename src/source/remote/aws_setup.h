/* What the options, the AWS variables and the AWS files add up to. */
#ifndef WPX_SOURCE_REMOTE_AWS_SETUP_H
#define WPX_SOURCE_REMOTE_AWS_SETUP_H

#include <stdatomic.h>

#include "source/remote/credentials.h"
#include "source/remote/target.h"

typedef enum key_source {
    KEYS_KNOWN,     /* the keys are in `keys`, or requests are not signed */
    KEYS_OF_CALLER, /* the option `credentials` gives the keys */
    /* For the kinds below, the option `find_credentials` gives the keys. */
    KEYS_OF_PROFILE,   /* a role, SSO or a process, without which nothing is sent */
    KEYS_OF_CONTAINER, /* without these keys, requests go unsigned */
    KEYS_OF_INSTANCE   /* requests go unsigned until Amazon denies one */
} key_source;

/* What S3's replies have shown about a bucket. */
typedef struct bucket_facts {
    struct bucket_facts *next;
    char region[REGION_CAPACITY];
    bool denies_unsigned;
    char bucket[];
} bucket_facts;

typedef struct aws_setup {
    atomic_size_t references;
    char *stamp;       /* the state of the variables and files that it was made from */
    wpx_error failure; /* kept, or each object of a batch would read the files again */

    key_source source;
    aws_keys keys;
    char need[200]; /* for KEYS_OF_PROFILE: who needs what */
    char region[REGION_CAPACITY];
    const char *scheme;
    char *host, *prefix; /* of a custom endpoint, or NULL */
    wpx_s3_addressing addressing;
    bool fips, dualstack, accelerate;
    char *ca_bundle;
    int max_attempts;

    /* The known buckets, guarded by STORAGE_LOCK. */
    bucket_facts *buckets;
    credential_cache found;
} aws_setup;

/* Gives a reference to the storage's setup. Reads the files only if they, or the variables, have
 * changed since the last call. */
wpx_status aws_setup_get(wpx_storage *storage, aws_setup **setup, wpx_error *error);
/* Drops a reference. Accepts NULL. */
void aws_setup_release(aws_setup *setup);

/* Sets the error for KEYS_OF_PROFILE when nothing can get the keys. */
wpx_status aws_fail_need(const aws_setup *setup, wpx_error *error);

/* Whether a region's name is safe as part of a host name and of a header. */
bool aws_region_is_valid(const char *region);

#endif
