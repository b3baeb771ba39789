/* Groups with remote sources. Each image is opened on a thread of the I/O pool, which also fetches
 * the rest of a file that is decoded whole, so that the thread pool's threads do not wait for
 * servers. */
#ifndef WPX_RUN_REMOTE_H
#define WPX_RUN_REMOTE_H

#include "run/group.h"

/* How many images the group from `first` on should have, if local sources would have `usual`. */
size_t remote_group_size(const read_call *call, size_t first, size_t usual);

/* Starts to open the group's images on the I/O pool. Returns false, and does nothing, if the group
 * does not need that pool. */
bool remote_read_headers(image_group *group);

/* Opens a source as source_open does, with a first request that suits what the call wants of it. */
wpx_status remote_open_for(const read_call *call, const wpx_source *spec, byte_source *source,
                           wpx_error *error);
/* These two open a source with a first request that suits wpx_open, or a range of its own bytes. */
wpx_status remote_open_file(const wpx_source *spec, byte_source *source, wpx_error *error);
wpx_status remote_open_range(const wpx_source *spec, uint64_t offset, uint64_t size,
                             byte_source *source, wpx_error *error);

#endif
