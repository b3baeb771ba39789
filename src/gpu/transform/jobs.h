/* The parameters of the kernels for ops and pads. */
#ifndef WPX_GPU_TRANSFORM_JOBS_H
#define WPX_GPU_TRANSFORM_JOBS_H

#include "pixel/border.h"
#include "pixel/sweep.h"

enum { BORDER_THREADS = 256, BORDER_BLOCK_PIXELS = 2048 };

typedef struct sweep_shared {
    uint32_t histogram[COLOUR_LEVELS];
    uint32_t ticket;
} sweep_shared;

typedef struct sweep_args {
    const sweep_job *jobs;
    const uint32_t *job_of_block;
    uint32_t *ticket, *blocks_done; /* zeros at first; the latter for each job */
} sweep_args;

typedef struct border_args {
    const border_job *jobs;
    const uint32_t *job_of_block;
    convert_rule rule;
} border_args;

#endif
