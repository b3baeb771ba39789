#include "source/remote/url.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

char *text_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

char *url_escape(const char *text, const char *kept)
{
    char *escaped = malloc(3 * strlen(text) + 1), *to = escaped;
    if (!escaped)
        return NULL;
    for (; *text; text++) {
        if (strchr(ALPHANUMERIC, *text) || strchr(kept, *text))
            *to++ = *text;
        else
            to += snprintf(to, 4, "%%%02X", (unsigned char)*text);
    }
    *to = '\0';
    return escaped;
}

bool text_is_of(const char *text, const char *allowed)
{
    return *text && !text[strspn(text, allowed)];
}

bool text_is_line(const char *text)
{
    for (; *text; text++)
        if (((unsigned char)*text < ' ' && *text != '\t') || *text == '\x7f')
            return false;
    return true;
}

const char *url_after(const char *url, const char *scheme)
{
    size_t length = strlen(scheme);
    bool matches = strncasecmp(url, scheme, length) == 0 && strncmp(url + length, "://", 3) == 0;
    return matches ? url + length + 3 : NULL;
}

const char *url_after_http(const char *url)
{
    const char *rest = url_after(url, "https");
    return rest ? rest : url_after(url, "http");
}
