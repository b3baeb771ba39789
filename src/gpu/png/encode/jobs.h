/* What the host tells the kernels that write PNG files. They stand before and after the Deflate
 * encoder, share its jobs, and have a block for each of its portions:
 *
 *   the array  -cut_chunks->  output  -png_filter->  input  -Deflate->  output  -png_wrap->  files
 */
#ifndef WPX_GPU_PNG_ENCODE_JOBS_H
#define WPX_GPU_PNG_ENCODE_JOBS_H

#include "gpu/encode/jobs.h"
#include "gpu/fetch/jobs.h"
#include "pixel/png_filters.h"
#include "pixel/png_frame.h"

enum { PNG_FILTER_THREADS = 128, PNG_WRAP_SHARED_BYTES = FETCH_THREADS / 32 * 4 };

typedef struct png_encode_job {
    png_rows rows;
    uint8_t start[PNG_START_BYTES];
} png_encode_job;

typedef struct png_encode_args {
    compress_args streams;
    const png_encode_job *images;
    const fetch_job *places; /* list_streams has put each file's offset into `to` */
    const uint8_t *preamble;
    uint32_t preamble_size;
    uint8_t *files;
} png_encode_args;

#endif
