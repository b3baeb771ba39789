/* What all writing calls do first. */
#ifndef WPX_RUN_WRITE_SETUP_H
#define WPX_RUN_WRITE_SETUP_H

#include "run/write/encoder.h"

/* Reads the caller's options, which may be NULL, and checks those that are not for TIFF alone.
 * `format` is set afterwards. `path` may be NULL. */
wpx_status write_take_options(const wpx_write_options *theirs, const char *path,
                              wpx_write_options *options, wpx_error *error);

static inline bool write_has_range(const wpx_write_options *options)
{
    return options->value_range[0] != 0 || options->value_range[1] != 0;
}

/* Checks an array, waits for its stream and the options', and sets the task's holder, gpu and
 * no_fallback. */
wpx_status write_take_array(const wpx_write_options *options, const wpx_view *array,
                            encode_task *job, wpx_error *error);

/* Puts an image's place in its batch before the message. */
void write_name_image(size_t index, wpx_error *error);

/* Returns the settings for JPEG chunks, which have no segment but their tables. */
jpeg_settings write_chunk_settings(const wpx_write_options *options);

/* The route of a whole, of which one part has taken `route` and another `more`. */
static inline wpx_route route_join(wpx_route route, wpx_route more)
{
    return route == WPX_ROUTE_NONE || route == more ? more : WPX_ROUTE_HYBRID;
}

#endif
