/* The Deflate encoder's gpu_compressor: its sizes and its launches. */
#include "base/error.h"
#include "gpu/deflate/encode.h"
#include "gpu/encode/codec.h"

/* The bytes of zlib's header and checksum, and of a stored section's header with its padding. */
#define STREAM_OVERHEAD 6
#define STORED_OVERHEAD 6

_Static_assert(sizeof(match_memory) <= 64 * KIB, "sm_75 has no more shared memory");

static compress_need measure(size_t input_bytes, size_t row_bytes)
{
    (void)row_bytes;
    size_t portions = PORTIONS_OF(input_bytes),
           last_bytes = input_bytes - (portions - 1) * PORTION_BYTES;
    return (compress_need){
        .bound = input_bytes + portions * STORED_OVERHEAD + STREAM_OVERHEAD,
        .scratch = (portions - 1) * PORTION_SCRATCH(PORTION_BYTES) + PORTION_SCRATCH(last_bytes),
        .portions = portions,
    };
}

static wpx_status launch(const workspace *space, compress_args args, wpx_error *error)
{
    TRY(gpu_launch(space->gpu, KERNEL_deflate_match, args.portions, PORTION_THREADS,
                   sizeof(match_memory), space->stream, &args, error));
    TRY(gpu_launch(space->gpu, KERNEL_deflate_plan, args.portions, PLAN_THREADS,
                   sizeof(plan_memory), space->stream, &args, error));
    TRY(gpu_launch(space->gpu, KERNEL_deflate_place, args.count, 32, 0, space->stream, &args,
                   error));
    return gpu_launch(space->gpu, KERNEL_deflate_emit, args.portions, PORTION_THREADS,
                      sizeof(emit_memory), space->stream, &args, error);
}

const gpu_compressor gpu_deflate_encoder = {.measure = measure, .launch = launch};
