/* Copies from a GPU into ordinary host memory, on all cores. */
#ifndef WPX_ARRAY_DOWNLOAD_H
#define WPX_ARRAY_DOWNLOAD_H

#include "cuda/context.h"

typedef struct download_range {
    void *to;
    const void *from;
    size_t bytes;
} download_range;

/* Copies the ranges, whose bytes are finished, and waits. */
wpx_status download_ranges(gpu_context *gpu, const download_range *ranges, size_t count,
                           wpx_error *error);

#endif
