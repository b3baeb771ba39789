#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(wpx_error *error, wpx_status status, const char *format, ...)
{
    if (!error)
        return;
    error->status = status;
    error->os_error = 0;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void warning_add(wpx_error *warning, const char *format, ...)
{
    if (!warning)
        return;
    char *text = warning->message;
    size_t length = strlen(text), room = sizeof warning->message;
    if (length && length + 2 < room)
        length = (size_t)(stpcpy(text + length, "; ") - text);
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text + length, room - length, format, values);
    va_end(values);
    if (!warning->status)
        warning->status = WPX_ERROR_UNSUPPORTED;
}

void error_clear(wpx_error *error)
{
    if (!error)
        return;
    error->status = WPX_OK;
    error->os_error = 0;
    error->message[0] = '\0';
}

wpx_status error_copy(wpx_error *to, const wpx_error *from)
{
    if (to)
        *to = *from;
    return from->status;
}

void error_prefix(wpx_error *error, const char *name)
{
    enum { LONGEST_NAME = 600, LONGEST_CAUSE = 400 };
    if (!error)
        return;
    char cause[sizeof error->message];
    memcpy(cause, error->message, strlen(error->message) + 1);
    size_t length = strlen(name);
    size_t dropped = length > LONGEST_NAME ? length - LONGEST_NAME : 0;
    (void)snprintf(error->message, sizeof error->message, "%s%.*s: %.*s", dropped ? "..." : "",
                   LONGEST_NAME, name + dropped, LONGEST_CAUSE, cause);
}
