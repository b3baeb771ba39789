/* Files of one image, which are JPEG and PNG, from arrays. */
#ifndef WPX_RUN_WRITE_IMAGES_H
#define WPX_RUN_WRITE_IMAGES_H

#include "run/write/encoder.h"

/* Encodes each image as a file of the options' format. The caller sets `take` and `context` in
 * `job`. Its runs are on `keep`, if the kernels have made them there, and else on the host.
 * Messages name an index if there are several images. */
wpx_status write_images(const wpx_view *images, size_t count, const wpx_write_options *options,
                        const gpu_context *keep, encode_task job, wpx_error *error);

#endif
