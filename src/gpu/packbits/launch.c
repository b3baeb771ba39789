/* The PackBits decoder's gpu_codec, which needs no scratch and launches one kernel. */
#include "gpu/chunks/codec.h"
#include "gpu/packbits/layout.h"

static size_t scratch_bytes(size_t input_bytes, size_t capacity)
{
    (void)input_bytes;
    (void)capacity;
    return 0;
}

static wpx_status launch(const workspace *space, const chunk_args *args, const chunk_job *jobs,
                         wpx_error *error)
{
    (void)jobs;
    chunk_args parameter = *args;
    return gpu_launch(space->gpu, KERNEL_packbits_decode, args->count, PACKBITS_THREADS,
                      sizeof(packbits_shared), space->stream, &parameter, error);
}

const gpu_codec gpu_packbits = {.scratch_bytes = scratch_bytes, .launch = launch};
