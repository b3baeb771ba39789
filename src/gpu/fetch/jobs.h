/* What the host tells the kernels that read sources in GPU memory. */
#ifndef WPX_GPU_FETCH_JOBS_H
#define WPX_GPU_FETCH_JOBS_H

#include <stdbool.h>
#include <stddef.h>

#include "source/excerpt.h"

enum { FETCH_THREADS = 256, FETCH_BLOCK_BYTES = 16 << 10, GATHER_THREADS = 128 };

/* Stages one range. A wave's jobs are in the order of `to`, and do not overlap. */
typedef struct fetch_job {
    uint64_t from; /* an address; 0 if the bytes are in place already */
    uint64_t to;   /* among the staged bytes */
    uint64_t size;
    uint32_t ending; /* this many more bytes are a JPEG's end marker and fill */
    bool reversed;   /* each byte's bits */
} fetch_job;

typedef struct fetch_wave {
    uint8_t *staged;
    const fetch_job *jobs;
    uint32_t count;
} fetch_wave;

typedef struct gather_job {
    uint64_t data, size;
} gather_job;

/* In place of a position. */
#define GATHER_NO_ROOM UINT32_MAX

typedef struct gather_wave {
    const gather_job *jobs;
    uint32_t *used; /* of `room`; uploaded as 0 */
    /* These two are in host memory. Positions count excerpts' heads. */
    uint32_t *positions;
    excerpt *excerpts;
    uint32_t count, room;
    bool metadata; /* EXIF and XMP are wanted whole */
} gather_wave;

#endif
