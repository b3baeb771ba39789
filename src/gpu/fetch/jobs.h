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
    uint64_t to;   /* an offset into the staged bytes */
    uint64_t size;
    uint32_t ending; /* this many more bytes are a JPEG's end marker and fill */
    bool reversed;   /* the order of each byte's bits is to be reversed */
} fetch_job;

typedef struct fetch_args {
    uint8_t *staged;
    const fetch_job *jobs;
    uint32_t count;
} fetch_args;

typedef struct gather_job {
    uint64_t data, size;
} gather_job;

/* The position of a file whose excerpts did not fit. */
#define GATHER_NO_ROOM UINT32_MAX

typedef struct gather_args {
    const gather_job *jobs;
    uint32_t *used; /* how much of `room` is taken; uploaded as 0 */
    /* These two are in host memory. A file's position is the index of its first excerpt. */
    uint32_t *positions;
    excerpt *excerpts;
    uint32_t count, room;
    bool metadata; /* EXIF and XMP are wanted whole */
} gather_args;

#endif
