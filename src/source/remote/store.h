/* The byte_store of a URL or of a caller's reader, where each read is slow to begin. It keeps the
 * blocks around its latest small reads, and the ranges that are held for a call. */
#ifndef WPX_SOURCE_REMOTE_STORE_H
#define WPX_SOURCE_REMOTE_STORE_H

#include "base/io_pool.h"
#include "base/sizes.h"
#include "source/remote/object.h"
#include "source/remote/origin.h"
#include "source/source.h"

/* The size of the first request: for the directories of most files, or for the whole of most
 * photos. */
#define HEAD_FOR_HEADERS (64 * KIB)
#define HEAD_FOR_PIXELS MIB

static inline bool remote_wanted(const wpx_source *spec)
{
    return !spec->file && (spec->path ? url_is(spec->path) : spec->reader != NULL);
}

/* Sets the source's store and size. With `for_pixels`, most of it will be wanted, so that the first
 * request asks for more. */
wpx_status remote_open(byte_source *source, const wpx_source *spec, bool for_pixels,
                       wpx_error *error);

/* Like remote_open, for a caller that knows more about what it wants. */
wpx_status remote_open_with(byte_source *source, const wpx_source *spec, const object_wish *wish,
                            wpx_error *error);

/* Returns the quota for steps that wait for a remote source, before it is open and afterwards. */
quota remote_quota(const wpx_source *spec);
quota remote_quota_of_open(const byte_source *source);

/* Whether remote_open made the source's store. */
bool source_is_remote(const byte_source *source);

/* These do the work of wpx_file_version and wpx_file_probe_version. */
const char *remote_version(const byte_source *source);
wpx_status remote_probe_version(const byte_source *source, const char **version, wpx_error *error);

/* Whether other files can be looked for beside the source. */
bool remote_has_folder(const byte_source *source);

/* Whether the source has a URL whose path ends in this file name. */
bool remote_is_named(const byte_source *source, const char *name);

/* Opens the file `name` in the folder of `own`. */
wpx_status remote_open_beside(const byte_source *own, const char *name, byte_source *source,
                              wpx_error *error);

#endif
