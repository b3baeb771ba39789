#include "source/remote/origin.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/sizes.h"
#include "source/data_url.h"
#include "source/remote/url.h"

typedef struct span {
    const char *at;
    size_t length;
} span;

bool url_is(const char *text)
{
    return isalpha((unsigned char)*text) &&
           strncmp(text + strspn(text, ALPHANUMERIC "+-."), "://", 3) == 0;
}

bool url_has_scheme(const char *url, const char *scheme)
{
    return url_after(url, scheme) != NULL;
}

/* Returns a URL's host, with its port. */
static span host_of(const char *url)
{
    const char *start = strstr(url, "://") + 3, *end = start + strcspn(start, "/?#");
    const char *at = memrchr(start, '@', (size_t)(end - start));
    start = at ? at + 1 : start;
    return (span){start, (size_t)(end - start)};
}

const char *url_shown(const char *name, shown_name *room)
{
    if (is_data_url(name)) {
        (void)snprintf(room->text, sizeof room->text, "%.*s,...",
                       (int)min_size(strcspn(name, ","), 64), name);
        return room->text;
    }
    if (!url_is(name))
        return name;
    span host = host_of(name);
    /* A "port" that is no number is the start of a password whose slash was not escaped. */
    const char *colon = *host.at == '[' ? NULL : memchr(host.at, ':', host.length);
    if (colon && colon + 1 + strspn(colon + 1, DIGITS) < host.at + host.length &&
        strchr(colon, '@'))
        host.at = strchr(colon, '@') + 1;
    (void)snprintf(room->text, sizeof room->text, "%.*s://%.*s", (int)strcspn(name, ":"), name,
                   (int)strcspn(host.at, url_has_scheme(name, "s3") ? "" : "?#"), host.at);
    return room->text;
}

static bool ends_with(span text, const char *end)
{
    size_t length = strlen(end);
    return text.length >= length && strncasecmp(text.at + text.length - length, end, length) == 0;
}

/* Cuts the scheme's own port off a host. Returns whether the host has another port, which stays. */
static bool trim_port(const char *url, span *host)
{
    const char *usual = url_has_scheme(url, "https") ? ":443" : ":80";
    host->length -= ends_with(*host, usual) ? strlen(usual) : 0;
    return memchr(host->at, ':', host->length) && !ends_with(*host, "]");
}

bool url_same_origin(const char *from, const char *to)
{
    span one = host_of(from), other = host_of(to);
    bool own_port = trim_port(from, &one);
    trim_port(to, &other);
    bool was_secure = url_has_scheme(from, "https"), is_secure = url_has_scheme(to, "https");
    return one.length == other.length && strncasecmp(one.at, other.at, one.length) == 0 &&
           (was_secure == is_secure || (is_secure && !own_port));
}

uint64_t url_host_key(const char *url)
{
    span host = host_of(url);
    uint64_t key = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t i = 0; i < host.length; i++)
        key = (key ^ (uint64_t)tolower((unsigned char)host.at[i])) * 0x100000001b3;
    return key;
}

bool url_is_named(const char *url, const char *name)
{
    bool escaped = !url_has_scheme(url, "s3");
    size_t length = strcspn(url, escaped ? "?#" : "");
    const char *at = (const char *)memrchr(url, '/', length) + 1;
    for (; at < url + length; name++) {
        char next = *at++;
        if (escaped && next == '%' && isxdigit((unsigned char)at[0]) &&
            isxdigit((unsigned char)at[1])) {
            next = (char)strtol((char[]){at[0], at[1], '\0'}, NULL, 16);
            at += 2;
        }
        if (!*name || *name != next)
            return false;
    }
    return !*name;
}

char *url_beside(const char *url, const char *name)
{
    int folder = (int)(strrchr(url, '/') - url) + 1;
    /* The key in an s3:// URL is not escaped. */
    char *last = url_has_scheme(url, "s3") ? strdup(name) : url_escape(name, "-._~");
    char *made = last ? text_format("%.*s%s", folder, url, last) : NULL;
    free(last);
    return made;
}
