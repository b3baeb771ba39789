#include "gpu/chunks/codec.h"
#include "gpu/lzw/layout.h"

static size_t scratch_bytes(size_t input_bytes, size_t capacity)
{
    (void)input_bytes;
    (void)capacity;
    return 0;
}

static wpx_status launch(const workspace *space, const chunk_wave *wave, const chunk_job *jobs,
                         wpx_error *error)
{
    (void)jobs;
    chunk_wave parameter = *wave;
    return gpu_launch(space->gpu, KERNEL_lzw_decode, wave->count, LZW_THREADS,
                      sizeof(lzw_shared), space->stream, &parameter, error);
}

const gpu_codec gpu_lzw = {.scratch_bytes = scratch_bytes, .launch = launch};
