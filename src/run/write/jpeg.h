/* JPEG files from arrays. */
#ifndef WPX_RUN_WRITE_JPEG_H
#define WPX_RUN_WRITE_JPEG_H

#include "run/write/encoder.h"

/* Encodes each image as a JPEG file. The caller sets `take` and `context` in `job`. Its runs are on
 * `keep`, if the kernels have made them there, and else on the host. Messages name an index if
 * there are several images. */
wpx_status jpeg_write_arrays(const wpx_view *images, size_t count, const wpx_write_options *options,
                             const gpu_context *keep, encode_task job, wpx_error *error);

#endif
