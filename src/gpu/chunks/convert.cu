/* Applies mode, scaling and dtype to whole arrays.
 * Grid:   blocks_per_job blocks for each array.
 * Warp:   takes stretches of pixels in turn with the array's other warps.
 * Trusts: the jobs. A sample indexes only a palette, which has an entry for each of its values. */
#include "gpu/chunks/rows.h"
#include "gpu/device.cuh"

KERNEL(CONVERT_THREADS, 4) convert_arrays(convert_args args)
{
    const uint64_t stretch = (uint64_t)WARP * CONVERTED_PER_THREAD, warps = CONVERT_THREADS / WARP;
    const convert_job *job = &args.jobs[blockIdx.x / args.blocks_per_job];
    for (uint64_t first = (blockIdx.x % args.blocks_per_job * warps + warp_number()) * stretch;
         first < job->pixels; first += args.blocks_per_job * warps * stretch)
        convert_pixels(job, &args.rule, first + lane_number(), first + stretch, WARP);
}
