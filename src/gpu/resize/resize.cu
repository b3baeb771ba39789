/* Resizes, crops, pads and mirrors, then scales and casts.
 * Grid:   resize_weights has a block for each axis of each image. The passes have one for each
 *         zone of what they write, of whose elements it is the sole writer.
 * Warp:   its lanes take neighbouring columns.
 * Trusts: the jobs. No address depends on a sample, but for the table, which has all 256. */
#include "gpu/resize/bytes.cuh"

static_assert(PASS_ZONE == WARP, "a lane for each column");

KERNEL(WEIGHTS_THREADS, 2) resize_weights(resize_args args)
{
    const weights_job job = args.weights[blockIdx.x];
    weigh_axis(&job, threadIdx.x, WEIGHTS_THREADS);
}

DEVICE bool is_called_off(const pass_job *job)
{
    return job->damage && *(const uint32_t *)job->damage;
}

/* The simple jobs have a kernel of their own, which needs half the registers. */
KERNEL(PASS_THREADS, 4) resize_bytes(resize_args args)
{
    const pass_job job = args.jobs[args.job_of_block[blockIdx.x]];
    if (!job.simple || is_called_off(&job))
        return;
    pass_share zone = pass_zone(&job, blockIdx.x - job.first_block);
    uint32_t along = job.vertical ? zone.top + threadIdx.x / LINE_STEP : zone.left + lane_number();
    uint32_t across = job.vertical ? zone.left + threadIdx.x % LINE_STEP : zone.top + warp_number();
    if (along >= job.along.length || across >= job.across.length)
        return;
    if (job.channels == 1)
        resample_lines<1, SIDE_BY_SIDE>(&job, args.rule.table, along, across);
    else if (job.channels == 4)
        resample_lines<4, APART>(&job, args.rule.table, along, across);
    else if (job.from_words)
        resample_lines<3, AS_WORD>(&job, args.rule.table, along, across);
    else if (job.apart)
        resample_lines<3, APART>(&job, args.rule.table, along, across);
    else
        resample_lines<3, SIDE_BY_SIDE>(&job, args.rule.table, along, across);
}

KERNEL(PASS_THREADS, 2) resize_any(resize_args args)
{
    const pass_job job = args.jobs[args.job_of_block[blockIdx.x]];
    if (job.simple || is_called_off(&job))
        return;
    pass_share zone = pass_zone(&job, blockIdx.x - job.first_block);
    uint32_t column = zone.left + lane_number();
    for (uint32_t row = zone.top + warp_number(); column < zone.right && row < zone.bottom;
         row += PASS_THREADS / WARP)
        resample_pixel(&job, &args.rule.values, row, column);
}
