/* The byte_store of a URL or of a caller's reader, where each read is slow to begin. It keeps the
 * blocks around its latest small reads, and the ranges that are held for a call. */
#ifndef WPX_SOURCE_REMOTE_STORE_H
#define WPX_SOURCE_REMOTE_STORE_H

#include "source/remote/origin.h"
#include "source/source.h"

static inline bool remote_wanted(const wpx_source *spec)
{
    return !spec->file && (spec->path ? url_is(spec->path) : spec->reader != NULL);
}

/* Sets the source's store and size. With `for_pixels`, most of it will be wanted, so that the first
 * request asks for more. */
wpx_status remote_open(byte_source *source, const wpx_source *spec, bool for_pixels,
                       wpx_error *error);

/* Whether remote_open made its store. */
bool source_is_remote(const byte_source *source);

/* See wpx_file_version. */
const char *remote_version(const byte_source *source);

/* Whether it has a URL beside which other files can be looked for. */
bool remote_has_folder(const byte_source *source);

/* Whether it has a URL whose path ends in this file name. */
bool remote_is_named(const byte_source *source, const char *name);

/* Opens the file `name` in the folder of that URL. */
wpx_status remote_open_beside(const byte_source *own, const char *name, byte_source *source,
                              wpx_error *error);

#endif
