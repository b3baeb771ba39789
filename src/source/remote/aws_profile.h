/* A profile in AWS's credentials and config files, as botocore reads them. */
#ifndef WPX_SOURCE_REMOTE_AWS_PROFILE_H
#define WPX_SOURCE_REMOTE_AWS_PROFILE_H

#include "warpix.h"

typedef enum profile_field {
    PROFILE_KEY,
    PROFILE_SECRET,
    PROFILE_TOKEN,
    PROFILE_OLD_TOKEN,
    PROFILE_REGION,
    PROFILE_ENDPOINT,
    PROFILE_S3_ENDPOINT, /* from the profile's section of services */
    PROFILE_IGNORE_ENDPOINTS,
    PROFILE_SERVICES,
    PROFILE_ADDRESSING,
    PROFILE_FIPS,
    PROFILE_DUALSTACK,
    PROFILE_S3_DUALSTACK,
    PROFILE_ACCELERATE,
    PROFILE_CA_BUNDLE,
    PROFILE_MAX_ATTEMPTS,
    PROFILE_ROLE,
    PROFILE_SSO_SESSION,
    PROFILE_SSO_URL,
    PROFILE_LOGIN,
    PROFILE_PROCESS,
    PROFILE_FIELDS
} profile_field;

typedef struct aws_section {
    bool found;
    char *values[PROFILE_FIELDS]; /* NULL where absent or empty */
} aws_section;

typedef struct aws_profile {
    aws_section credentials, config;
} aws_profile;

/* Reads a profile. A file that does not exist counts as empty. Call aws_profile_free after a
 * failure too. */
wpx_status aws_profile_read(const char *credentials_path, const char *config_path, const char *name,
                            aws_profile *profile, wpx_error *error);
void aws_profile_free(aws_profile *profile);

static inline const char *aws_profile_get(const aws_profile *profile, profile_field field)
{
    const char *value = profile->credentials.values[field];
    return value ? value : profile->config.values[field];
}

#endif
