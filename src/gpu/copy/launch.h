/* The host's side of copy_elements. */
#ifndef WPX_GPU_COPY_LAUNCH_H
#define WPX_GPU_COPY_LAUNCH_H

#include "cuda/context.h"

/* Queues a copy between views of one shape and dtype on this GPU. `from` NULL clears `to`. */
wpx_status copy_launch(gpu_context *gpu, const wpx_view *to, const wpx_view *from, void *stream,
                       wpx_error *error);

#endif
