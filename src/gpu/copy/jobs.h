/* What the host tells copy_elements. */
#ifndef WPX_GPU_COPY_JOBS_H
#define WPX_GPU_COPY_JOBS_H

#include "warpix.h"

enum { COPY_THREADS = 256 };

/* Elements are copied in words of `word_size` bytes, which count as one more axis. */
typedef struct copy_job {
    uint8_t *to;
    const uint8_t *from; /* NULL: write zeros */
    uint64_t words;
    uint32_t word_size;
    int axes;
    int64_t shape[WPX_MAX_DIMS + 1], to_strides[WPX_MAX_DIMS + 1], from_strides[WPX_MAX_DIMS + 1];
} copy_job;

#endif
