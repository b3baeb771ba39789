/* OpenJPEG, libtiff, LERC and libwebp report some failed allocations as they report damage. These
 * two functions go around a library's work, and tell the two apart by errno. */
#ifndef WPX_CPU_LIBRARY_ERRORS_H
#define WPX_CPU_LIBRARY_ERRORS_H

#include <errno.h>

#include "base/error.h"

static inline void library_errors_begin(wpx_error *error)
{
    error_clear(error);
    errno = 0;
}

static inline wpx_status library_errors_end(wpx_status status, wpx_error *error)
{
    return error->status == WPX_ERROR_CORRUPT && errno == ENOMEM ? FAIL_MEMORY(error) : status;
}

#endif
