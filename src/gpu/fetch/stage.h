/* How a wave's stored bytes reach its workspace: through pinned memory, or directly. Directly means
 * that cuFile reads a file there, and that fetch_ranges copies what is on the GPU already. */
#ifndef WPX_GPU_FETCH_STAGE_H
#define WPX_GPU_FETCH_STAGE_H

#include "cuda/scratch.h"
#include "gpu/fetch/jobs.h"
#include "source/direct.h"

/* A staging step of a direct wave takes this many times the bytes of an ordinary one. */
#define DIRECT_STEP_FACTOR 8

/* Copies a range of a source to `to`, which is in pinned memory, or with a `direct` reader in GPU
 * memory. A direct wave leaves a source on the GPU to fetch_ranges. */
static inline wpx_status stage_range(direct_reader *direct, const byte_source *source,
                                     size_t offset, size_t size, uint8_t *to, wpx_error *error)
{
    if (!direct)
        return source_copy(source, offset, size, to, error);
    return source->gpu ? WPX_OK : direct_read(direct, source, offset, size, to, error);
}

static inline fetch_job fetch_job_of(const byte_source *source, size_t offset, size_t size,
                                     size_t to)
{
    return (fetch_job){
        .from = source->gpu ? (uintptr_t)source->data + offset : 0, .to = to, .size = size};
}

/* Queues fetch_ranges for `count` jobs. `jobs` and `staged` are offsets in the workspace. */
static inline wpx_status fetch_launch(const workspace *space, size_t jobs, size_t count,
                                      size_t staged, size_t bytes, wpx_error *error)
{
    fetch_args args = {(uint8_t *)space->device + staged, (const fetch_job *)(space->device + jobs),
                       (uint32_t)count};
    return gpu_launch(space->gpu, KERNEL_fetch_ranges, divide_up(bytes, FETCH_BLOCK_BYTES),
                      FETCH_THREADS, 0, space->stream, &args, error);
}

#endif
