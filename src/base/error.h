/* A status for programs and a sentence for people. */
#ifndef WPX_BASE_ERROR_H
#define WPX_BASE_ERROR_H

#include "warpix.h"

/* Describes a failure in `error`, which may be NULL. */
void error_set(wpx_error *error, wpx_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* error_set as an expression whose value is `status`. */
#define FAIL(error, status, ...) (error_set(error, status, __VA_ARGS__), (status))
#define FAIL_MEMORY(error) FAIL(error, WPX_ERROR_MEMORY, "out of host memory")

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        wpx_status tried = (call);                                                                 \
        if (tried != WPX_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

/* Adds a clause to a warning, which may be NULL. One that had no status gets
 * WPX_ERROR_UNSUPPORTED. */
void warning_add(wpx_error *warning, const char *format, ...) __attribute__((format(printf, 2, 3)));

void error_clear(wpx_error *error);

/* Copies `from` into `to`, which may be NULL, and returns its status. */
wpx_status error_copy(wpx_error *to, const wpx_error *from);

/* Puts "name: " before the message. A long name loses its start, so that the cause survives. */
void error_prefix(wpx_error *error, const char *name);

#endif
