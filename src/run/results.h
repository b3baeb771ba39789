/* Gives images their places in the result: ours, the caller's allocator's, or `out`. */
#ifndef WPX_RUN_RESULTS_H
#define WPX_RUN_RESULTS_H

#include "run/image.h"

/* Places the images of a batch that is not stacked. An image that does not fit, or for which there
 * is no memory, gets its error and WAY_NONE. */
wpx_status results_place(read_call *call, image *images, size_t count, wpx_error *error);

/* Completes the batch after the last wave. */
wpx_status results_finish(read_call *call, wpx_error *error);

/* ---- Also for stacks ---- */

static inline bool results_alike(const wpx_view *one, const wpx_view *other)
{
    return one->ndim == other->ndim && one->dtype == other->dtype &&
           memcmp(one->shape, other->shape, (size_t)one->ndim * sizeof *one->shape) == 0;
}

/* Fails an image that has no place yet. */
void results_reject(read_call *call, image *one_image, wpx_error *error);

/* Fails an image because the allocation of its `bytes` has failed. */
void results_starve(read_call *call, image *one_image, size_t bytes, const wpx_error *cause);

/* Asks the caller's allocator for memory for the views. A view for which the caller's allocator has
 * no memory keeps NULL as its data. */
wpx_status results_ask_caller(const read_call *call, size_t count, const size_t *indices,
                              wpx_view *views, wpx_error *error);
void results_explain_refusal(const read_call *call, const wpx_view *view, wpx_error *error);

#endif
