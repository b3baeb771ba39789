/* The parts of a URL that decide who may see what. */
#ifndef WPX_SOURCE_REMOTE_ORIGIN_H
#define WPX_SOURCE_REMOTE_ORIGIN_H

#include "warpix.h"

/* Whether the text begins with a scheme, of any kind, and "://". */
bool url_is(const char *text);
bool url_has_scheme(const char *url, const char *scheme);

typedef struct shown_name {
    char text[1024];
} shown_name;

/* Returns a name for messages: `name` itself if it is no URL; else its copy in `room`, without
 * userinfo, query and fragment. An s3:// URL has neither of the last two: ? and # are part of its
 * key. */
const char *url_shown(const char *name, shown_name *room);

/* Whether `to` has the scheme, host and port of `from`, or is that host's step up to https. */
bool url_same_origin(const char *from, const char *to);

/* Returns a hash of the URL's host and port; for s3://, of its bucket. */
uint64_t url_host_key(const char *url);

/* Whether the last part of the URL's path, once unescaped, is `name`. */
bool url_is_named(const char *url, const char *name);

/* Returns the URL of the file `name` in the same folder, to be freed; NULL without memory. */
char *url_beside(const char *url, const char *name);

#endif
