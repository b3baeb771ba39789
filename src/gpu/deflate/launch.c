#include "base/sizes.h"
#include "gpu/chunks/codec.h"
#include "gpu/deflate/jobs.h"

static size_t scratch_bytes(size_t input_bytes, size_t capacity)
{
    (void)input_bytes;
    (void)capacity;
    return 0;
}

static wpx_status launch(const workspace *space, const chunk_wave *wave, const chunk_job *jobs,
                         wpx_error *error)
{
    /* Small chunks take less shared memory, so that more of them run at once. */
    deflate_wave job = {.chunks = *wave, .batch = DEFLATE_STEP};
    for (uint32_t i = 0; i < wave->count; i++)
        while (job.batch < min_size(jobs[i].capacity, DEFLATE_LARGEST_BATCH))
            job.batch += DEFLATE_STEP;
    size_t cell_bytes = (job.batch + DEFLATE_SPARE_CELLS) * sizeof(uint16_t);
    return gpu_launch(space->gpu, KERNEL_deflate_decode, wave->count, DEFLATE_THREADS,
                      sizeof(deflate_shared) + cell_bytes, space->stream, &job, error);
}

const gpu_codec gpu_deflate = {.scratch_bytes = scratch_bytes, .launch = launch};
