/* Transforms the caller's own arrays. */
#ifndef WPX_RUN_DECODED_ARRAYS_H
#define WPX_RUN_DECODED_ARRAYS_H

#include "warpix.h"

/* wpx_transform, for `steps` of our own size, which it changes. */
wpx_status arrays_transform(const wpx_view *images, wpx_layout layout, wpx_source *steps,
                            size_t count, const wpx_read_options *options, wpx_batch **batch,
                            wpx_error *error);

#endif
