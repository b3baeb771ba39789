/* The parameters of the kernels that work on decompressed chunks and on whole arrays. */
#ifndef WPX_GPU_CHUNKS_ROWS_H
#define WPX_GPU_CHUNKS_ROWS_H

#include "pixel/convert.h"
#include "pixel/unpack.h"

/* ROW_THREADS is small, since a strip may have only a row or two, and a warp takes a whole row. */
enum { ROW_THREADS = 64, CONVERT_THREADS = 256, CONVERTED_PER_THREAD = 16 };

typedef struct row_args {
    uint8_t *memory;
    const predictor_job *predictors;
    const place_job *places;
    const uint32_t *job_of_block;
    const element_table *table;
} row_args;

typedef struct convert_args {
    const convert_job *jobs;
    uint32_t blocks_per_job;
    convert_rule rule;
} convert_args;

#endif
