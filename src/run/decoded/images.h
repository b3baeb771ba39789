/* Images that are decoded already, and whose sources have steps left. */
#ifndef WPX_RUN_DECODED_IMAGES_H
#define WPX_RUN_DECODED_IMAGES_H

#include "plan/transform.h"
#include "run/call.h"

typedef struct decoded_images {
    const wpx_batch *batch; /* on the call's device, and not stacked */
    read_request plain;     /* request_for_pixels of the call's request */
} decoded_images;

/* Plans the steps of one sound image. */
wpx_status decoded_plan(const read_call *call, size_t index, transform *plan, wpx_error *error);

/* Applies `steps`, one for each source of the call, to `pixels`. It changes the steps, and ends the
 * call whatever it returns. */
wpx_status decoded_finish(read_call *call, wpx_source *steps, const wpx_batch *pixels,
                          wpx_batch **batch, wpx_error *error);

#endif
