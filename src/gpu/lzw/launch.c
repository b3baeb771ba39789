/* The LZW decoder's gpu_codec: its scratch size and its launches. */
#include "gpu/chunks/codec.h"
#include "gpu/lzw/layout.h"

static size_t scratch_bytes(size_t input_bytes, size_t capacity)
{
    return LZW_SEAMS(input_bytes, capacity) * sizeof(lzw_sector);
}

static wpx_status launch(const workspace *space, const chunk_args *args, const chunk_job *jobs,
                         wpx_error *error)
{
    chunk_args parameter = *args;
    size_t seams = 0;
    for (uint32_t i = 0; i < args->count; i++)
        seams += LZW_SEAMS(jobs[i].input_bytes, jobs[i].capacity);
    if (seams > 0) {
        wpx_status status = gpu_launch(space->gpu, KERNEL_lzw_survey, seams, LZW_THREADS,
                                       sizeof(lzw_shared), space->stream, &parameter, error);
        if (status != WPX_OK)
            return status;
    }
    return gpu_launch(space->gpu, KERNEL_lzw_decode, args->count + seams, LZW_THREADS,
                      sizeof(lzw_shared), space->stream, &parameter, error);
}

const gpu_codec gpu_lzw = {.scratch_bytes = scratch_bytes, .launch = launch};
