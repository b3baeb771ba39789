/* The side of target.h that serves s3:// URLs. */
#ifndef WPX_SOURCE_REMOTE_S3_H
#define WPX_SOURCE_REMOTE_S3_H

#include "source/remote/aws_setup.h"

typedef struct s3_object {
    wpx_storage *storage; /* borrowed */
    aws_setup *setup;
    char *bucket, *key; /* the key is percent-encoded */
    char *query;        /* the version, or empty */
    atomic_bool denied; /* Amazon has denied an unsigned request for it */
} s3_object;

/* Sets up an object whose `name` is "bucket/key". Call s3_close after a failure too. */
wpx_status s3_open(s3_object *object, const char *name, wpx_storage *storage, wpx_error *error);
void s3_close(s3_object *object);

/* Completes a request that has the user's headers. */
wpx_status s3_prepare(const s3_object *object, prepared_request *request, wpx_error *error);
refusal_verdict s3_judge(s3_object *object, const prepared_request *request, const refusal *reply,
                         wpx_error *error);

#endif
