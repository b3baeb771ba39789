/* TIFF files from arrays. */
#ifndef WPX_RUN_WRITE_TIFF_H
#define WPX_RUN_WRITE_TIFF_H

#include "run/write/output.h"

/* Writes one whole array as a TIFF. The options come from write_take_options; `path` is NULL for an
 * array. The caller finishes or discards the output. */
wpx_status tiff_write_array(const wpx_view *image, const wpx_write_options *options,
                            const char *path, output *to, wpx_route *route, wpx_error *error);

#endif
