/* AWS Signature Version 4. libcurl's own differs between its versions, and mangles some keys. */
#ifndef WPX_SOURCE_REMOTE_SIGNATURE_H
#define WPX_SOURCE_REMOTE_SIGNATURE_H

#include "source/remote/credentials.h"
#include "source/remote/target.h"

/* Signs a GET of the encoded `path` and `query` for the request's region, with its Host and x-amz-*
 * headers. */
wpx_status signature_add(prepared_request *request, const char *path, const char *query,
                         const aws_keys *keys, wpx_error *error);

#endif
