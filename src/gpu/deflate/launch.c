/* The Deflate decoder's gpu_codec: it sizes the sheet of output cells, and launches the kernel. */
#include "base/sizes.h"
#include "gpu/chunks/codec.h"
#include "gpu/deflate/jobs.h"

/* One more block on a multiprocessor is worth it while its sheet can still have so many steps. */
#define FEWEST_SHARING_STEPS 3

static size_t scratch_bytes(size_t input_bytes, size_t capacity)
{
    (void)input_bytes;
    (void)capacity;
    return 0;
}

static wpx_status launch(const workspace *space, const chunk_args *args, const chunk_job *jobs,
                         wpx_error *error)
{
    size_t fixed = sizeof(deflate_shared) + DEFLATE_SPARE_CELLS * sizeof(uint16_t);
    size_t step_bytes = DEFLATE_STEP * sizeof(uint16_t);
    size_t room = traits_shared_room(&space->gpu->traits, fixed, FEWEST_SHARING_STEPS * step_bytes);
    size_t largest = min_size(room / step_bytes * DEFLATE_STEP, DEFLATE_LARGEST_SHEET);
    /* Small chunks take less shared memory, so that more of them run at once. */
    deflate_args job = {.chunks = *args, .sheet_cells = DEFLATE_STEP};
    for (uint32_t i = 0; i < args->count; i++)
        while (job.sheet_cells < min_size(jobs[i].capacity, largest))
            job.sheet_cells += DEFLATE_STEP;
    return gpu_launch(space->gpu, KERNEL_deflate_decode, args->count, DEFLATE_THREADS,
                      fixed + job.sheet_cells * sizeof(uint16_t), space->stream, &job, error);
}

const gpu_codec gpu_deflate = {.scratch_bytes = scratch_bytes, .launch = launch};
