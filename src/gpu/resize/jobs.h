/* The parameter of the resizing kernels. */
#ifndef WPX_GPU_RESIZE_JOBS_H
#define WPX_GPU_RESIZE_JOBS_H

#include "pixel/resample.h"

enum { WEIGHTS_THREADS = 256, PASS_THREADS = 256 };

typedef struct resize_args {
    const weights_job *weights;
    const pass_job *jobs;
    const uint32_t *job_of_block;
    pass_rule rule;
} resize_args;

#endif
