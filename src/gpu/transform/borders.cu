/* Writes the borders of padded images.
 * Grid:   a block for each BORDER_BLOCK_PIXELS of each border.
 * Trusts: the jobs. */
#include "gpu/device.cuh"
#include "gpu/transform/jobs.h"

KERNEL(BORDER_THREADS, 4) fill_borders(border_args args)
{
    const border_job *job = &args.jobs[args.job_of_block[blockIdx.x]];
    uint64_t first = (uint64_t)(blockIdx.x - job->first_block) * BORDER_BLOCK_PIXELS;
    fill_border(job, &args.rule, first + threadIdx.x, first + BORDER_BLOCK_PIXELS, BORDER_THREADS);
}
