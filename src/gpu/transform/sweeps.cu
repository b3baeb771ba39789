/* Runs all ops of all of a wave's images, in one launch.
 * Grid:   blocks for each sweep: first those of every image's first sweep, then of the second ones,
 *         and so on. A block waits until its image's previous sweep has ended, which has earlier
 *         tickets.
 * Thread: a few pixels, or one run; or one level of a table.
 * Trusts: the jobs. A sample indexes only histograms and tables, which have all 256 levels. */
#include "gpu/device.cuh"
#include "gpu/transform/jobs.h"

/* The job is copied, so that each kind keeps in registers just the fields that it uses. */
template <sweep_kind KIND>
DEVICE void sweep_block(const sweep_job *shared_job, uint32_t block, uint32_t *histogram)
{
    const sweep_job job = *shared_job;
    uint32_t first = block * sweep_block_items(&job);
    uint32_t end = min(first + sweep_block_items(&job), job.items);
    for (uint32_t item = first + threadIdx.x; item < end; item += SWEEP_THREADS)
        sweep_item(&job, KIND, item, histogram);
}

DEVICE void make_table(const sweep_job *job, const uint32_t *histograms)
{
#pragma unroll 1
    for (uint32_t colour = 0; colour < 3; colour++) {
        const uint32_t *histogram = histogram_of(job, histograms, colour);
        ((uint8_t *)job->to)[colour * LEVELS + threadIdx.x] =
            table_entry((wpx_op_kind)job->table_of, job->factor, histogram,
                        count_levels(histogram, threadIdx.x), threadIdx.x);
    }
}

DEVICE void run_block(const sweep_job *job, uint32_t block, uint32_t *histogram)
{
    switch (job->kind) {
    case SWEEP_PLAIN:
        return sweep_block<SWEEP_PLAIN>(job, block, histogram);
    case SWEEP_SHARPEN:
        return sweep_block<SWEEP_SHARPEN>(job, block, histogram);
    case SWEEP_BOX:
        return sweep_block<SWEEP_BOX>(job, block, histogram);
    case SWEEP_NEAREST_FIXED:
        return sweep_block<SWEEP_NEAREST_FIXED>(job, block, histogram);
    case SWEEP_NEAREST_SUMMED:
        return sweep_block<SWEEP_NEAREST_SUMMED>(job, block, histogram);
    case SWEEP_BILINEAR:
        return sweep_block<SWEEP_BILINEAR>(job, block, histogram);
    case SWEEP_BICUBIC:
        return sweep_block<SWEEP_BICUBIC>(job, block, histogram);
    default:
        return make_table(job, histogram);
    }
}

KERNEL(SWEEP_THREADS, 4) run_sweeps(sweep_args args)
{
    sweep_shared *shared = (sweep_shared *)shared_memory();
    uint32_t block = take_ticket(args.ticket, &shared->ticket), number = args.job_of_block[block];
    const sweep_job *job = &args.jobs[number];
    if (threadIdx.x == 0 && job->follows) {
        while (((volatile uint32_t *)args.blocks_done)[number - 1] < job[-1].blocks)
            __nanosleep(200);
        __threadfence();
    }
    __syncthreads(); /* waits for the previous sweep */

    uint32_t *histogram = (uint32_t *)job->histogram;
    bool makes_table = job->kind == SWEEP_TABLE;
    for (uint32_t i = threadIdx.x; histogram && i < COLOUR_LEVELS; i += SWEEP_THREADS)
        shared->histogram[i] = makes_table ? histogram[i] : 0;
    __syncthreads(); /* waits for the block's histogram */
    run_block(job, block - job->first_block, shared->histogram);
    __syncthreads(); /* waits for the block's counts */
    for (uint32_t i = threadIdx.x; histogram && !makes_table && i < COLOUR_LEVELS;
         i += SWEEP_THREADS)
        if (shared->histogram[i] > 0)
            atomicAdd(&histogram[i], shared->histogram[i]);

    __syncthreads(); /* waits for all that the block writes */
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(&args.blocks_done[number], 1U);
    }
}
