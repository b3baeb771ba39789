/* Halves planes for a pyramid's next level.
 * Grid:   any number of blocks; each thread takes every pixel that is a whole grid further.
 * Trusts: the job. */
#include "gpu/device.cuh"
#include "pixel/reduce.h"

KERNEL(REDUCE_THREADS, 2) reduce_planes(reduce_job job)
{
    uint32_t width = (job.columns + 1) / 2;
    for (uint64_t pixel = (uint64_t)blockIdx.x * REDUCE_THREADS + threadIdx.x; pixel < job.pixels;
         pixel += (uint64_t)gridDim.x * REDUCE_THREADS)
        reduce_pixel(&job, pixel / width, (uint32_t)(pixel % width));
}
