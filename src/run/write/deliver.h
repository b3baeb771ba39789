/* Memory for encoded bytes, and how they get there. */
#ifndef WPX_RUN_WRITE_DELIVER_H
#define WPX_RUN_WRITE_DELIVER_H

#include "array/array.h"

/* Sets `gpu` to the GPU on which the options want the results, or NULL. */
wpx_status deliver_device(const wpx_write_options *options, gpu_context **gpu, wpx_error *error);

/* Makes `views` 1-D arrays of these sizes on `gpu`, for the results from `first` on. They are the
 * caller's allocations, or else lie one after another in `*memory`. */
wpx_status deliver_allocate(const wpx_write_options *options, gpu_context *gpu, size_t first,
                            const size_t *sizes, size_t count, wpx_view *views, buffer **memory,
                            wpx_error *error);

/* What the caller knows of a copy within the host. */
typedef struct deliver_hints {
    /* A download has brought the bytes. They are evicted from the CPU's caches after the copy,
     * since they would slow the next download to that memory. */
    bool downloaded;
    /* The views are final results, whose memory the allocator has probably recycled. */
    bool whole_files;
} deliver_hints;

/* Shares the bytes at `data`, which `holder` has or else the host, out among the views. They are
 * not on two different GPUs. */
wpx_status deliver_bytes(const uint8_t *data, gpu_context *holder, deliver_hints hints,
                         const wpx_view *views, size_t count, wpx_error *error);

static inline wpx_view bytes_view(const void *data, size_t size, const gpu_context *gpu)
{
    return (wpx_view){.data = (void *)data,
                      .device = device_of(gpu),
                      .dtype = WPX_UINT8,
                      .ndim = 1,
                      .shape = {(int64_t)size},
                      .strides = {1}};
}

#endif
