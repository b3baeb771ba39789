/* Arrays: a view, and a share in the memory behind it. */
#ifndef WPX_ARRAY_ARRAY_H
#define WPX_ARRAY_ARRAY_H

#include "array/buffer.h"

struct wpx_array {
    atomic_size_t references;
    buffer *memory; /* NULL where the caller keeps it alive */
    wpx_route route;
    wpx_view view;
};

/* Makes an array, which takes a reference of its own to `memory`. */
wpx_status array_make(const wpx_view *view, buffer *memory, wpx_route route, wpx_array **array,
                      wpx_error *error);

/* Starts the device's GPU, or gives NULL for the CPU. Where WPX_DEVICE_AUTO comes to the CPU, the
 * result is WPX_OK, and `error` says why. */
wpx_status device_open(wpx_device device, gpu_context **gpu, wpx_error *error);
wpx_device device_of(const gpu_context *gpu);

/* Copies between views of one shape and dtype, and waits. They lie on one device, or else both are
 * C-ordered and one is on the host. `from` NULL clears `to`. */
wpx_status view_copy(const wpx_view *to, const wpx_view *from, wpx_error *error);

#endif
