/* What the host tells a kernel that compresses strips and tiles. */
#ifndef WPX_GPU_ENCODE_JOBS_H
#define WPX_GPU_ENCODE_JOBS_H

#include <stddef.h>
#include <stdint.h>

/* No chunk that the kernels compress is larger than this. */
#define LARGEST_ENCODED_CHUNK ((size_t)128 << 20)

/* One chunk to compress. Each size_t is an offset into the workspace, and a multiple of 16. */
typedef struct compress_job {
    size_t input;         /* may be read up to the next multiple of 16, and 16 bytes more */
    size_t output;        /* has room for the codec's bound, rounded up to 16; not cleared */
    size_t scratch;       /* has the room that the codec asked for; not cleared */
    uint32_t input_bytes; /* at least 1, and a multiple of row_bytes */
    uint32_t row_bytes;
    uint32_t first_portion; /* the sum of the portions of the jobs before */
    uint32_t output_bytes;  /* the kernels set it */
} compress_job;

typedef struct compress_args {
    uint8_t *memory;
    compress_job *jobs;
    const uint32_t *job_of_portion;
    uint32_t count, portions;
} compress_args;

#endif
