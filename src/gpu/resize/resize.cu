/* Resizes, crops, pads and mirrors, then scales and casts.
 * Grid:   resize_weights has a block for each axis of each image. The passes have one for each
 *         patch of what they write, of whose elements it is the sole writer.
 * Thread: every few rows of one of the patch's columns.
 * Trusts: the jobs. No address depends on a sample, but for the table, which has all 256. */
#include "gpu/device.cuh"
#include "gpu/resize/jobs.h"

static_assert(PASS_PATCH == WARP, "a lane for each column");

KERNEL(WEIGHTS_THREADS, 2) resize_weights(resize_wave wave)
{
    const weights_job job = wave.weights[blockIdx.x];
    weigh_axis(&job, threadIdx.x, WEIGHTS_THREADS);
}

/* False if the thread has nothing to do. */
DEVICE bool take_share(const pass_job *job, pass_share *share)
{
    *share = pass_patch(job, blockIdx.x - job->first_block);
    uint32_t column = share->left + lane_number();
    bool wanted = column < share->right && !(job->damage && *(const uint32_t *)job->damage);
    *share = {share->top + warp_number(), share->bottom, PASS_THREADS / WARP, column, column + 1};
    return wanted;
}

/* The simple jobs have a kernel of their own, which needs half the registers. */
KERNEL(PASS_THREADS, 8) resize_bytes(resize_wave wave)
{
    const pass_job job = wave.jobs[wave.job_of_block[blockIdx.x]];
    pass_share share;
    if (job.simple && take_share(&job, &share))
        resample_simple_share(&job, wave.rule.table, share);
}

KERNEL(PASS_THREADS, 4) resize_any(resize_wave wave)
{
    const pass_job job = wave.jobs[wave.job_of_block[blockIdx.x]];
    pass_share share;
    if (!job.simple && take_share(&job, &share))
        resample_any_share(&job, &wave.rule.values, share);
}
