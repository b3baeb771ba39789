/* Applies mode, scaling and dtype to whole arrays.
 * Grid:   blocks_per_job blocks for each array; a thread takes every pixel that is that far apart.
 * Trusts: the jobs. A sample indexes only a palette, which has an entry for each of its values. */
#include "gpu/chunks/rows.h"
#include "gpu/device.cuh"

KERNEL(CONVERT_THREADS, 2) convert_arrays(convert_wave wave)
{
    const convert_job *job = &wave.jobs[blockIdx.x / wave.blocks_per_job];
    for (uint64_t pixel = blockIdx.x % wave.blocks_per_job * CONVERT_THREADS + threadIdx.x;
         pixel < job->pixels; pixel += (uint64_t)wave.blocks_per_job * CONVERT_THREADS)
        convert_pixel(job, &wave.rule, pixel);
}
