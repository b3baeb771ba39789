/* The outcome of a call: a result or an error for each source. */
#ifndef WPX_RUN_BATCH_H
#define WPX_RUN_BATCH_H

#include "array/array.h"
#include "plan/picture.h"

/* Results share allocations of this size: one for each would cost more than decoding a small one.
 */
#define SHARED_ALLOCATION (32 * MIB)

typedef struct batch_item {
    void *data;     /* the result's address, unless the batch is stacked */
    buffer *memory; /* holds `data`; NULL where that is the caller's memory */
    result_shape shape;
    wpx_view *view;      /* owned; in place of `shape`, unless the image is read whole */
    wpx_route route;     /* set once the image is finished */
    atomic_bool damaged; /* the warning names damage that a strict read refuses */
    _Atomic(wpx_error *) error, warning;
} batch_item;

struct wpx_batch {
    size_t count, error_count, warning_count;
    wpx_device device;
    wpx_layout layout;
    wpx_array *stacked;
    wpx_array *out;      /* the caller's destination, for the one image of wpx_read */
    result_facts *facts; /* for each item that has been planned */
    batch_item items[];
};

wpx_batch *batch_make(size_t count, wpx_device device, wpx_layout layout);

/* Keeps a copy of `error` in an item's `error` or `warning`. Of several threads, the first wins. */
void batch_keep(_Atomic(wpx_error *) *slot, const wpx_error *error);
/* Keeps a copy of `error` there, in place of any other. */
void batch_replace(_Atomic(wpx_error *) *slot, const wpx_error *error);

/* Sets `view` to an image's result. The image must have been given its place. */
void batch_view(const wpx_batch *batch, size_t index, wpx_view *view);

/* Fails with the image's error, or if there is no such image. */
wpx_status batch_check_item(const wpx_batch *batch, size_t index, wpx_error *error);

/* Returns whether any image has a result. Call it after the last wave. */
bool batch_any_read(const wpx_batch *batch);

/* Counts the errors and warnings, cancels the images that were never read, and clears a stack's
 * failed slots. Call it after the last wave. */
wpx_status batch_close(wpx_batch *batch, wpx_error *error);

#endif
