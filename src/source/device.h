/* Sources in GPU memory. */
#ifndef WPX_SOURCE_DEVICE_H
#define WPX_SOURCE_DEVICE_H

#include "cuda/context.h"
#include "source/source.h"

static inline bool source_is_on_gpu(const wpx_source *spec)
{
    return spec->data_device.kind == WPX_DEVICE_CUDA && !spec->file && !spec->path && !spec->reader;
}

/* Waits for the work that the owner of a source on a GPU has queued. Does nothing for any other
 * source. */
wpx_status source_await(const wpx_source *spec, wpx_error *error);

/* Keeps a copy of these excerpts, which may be NULL, and serves reads from it where it can. */
wpx_status source_keep_excerpts(byte_source *source, const excerpt *first, wpx_error *error);

/* Returns the range's address within an excerpt, and the bytes available from there on; or NULL if
 * no excerpt holds the range. */
const uint8_t *source_find_excerpt(const byte_source *source, size_t offset, size_t size,
                                   size_t *available);

wpx_status source_download(const byte_source *source, size_t offset, size_t size, void *to,
                           wpx_error *error);

#endif
