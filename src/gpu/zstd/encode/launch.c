/* The Zstandard encoder's gpu_compressor: its sizes and its launches. */
#include "base/error.h"
#include "gpu/encode/codec.h"
#include "gpu/zstd/encode/layout.h"

static compress_need measure(size_t input_bytes, size_t row_bytes)
{
    (void)row_bytes;

    return (compress_need){
        .bound = LONGEST_FRAME_HEADER + PARTS_OF(input_bytes) * PART_HEADER_BYTES + input_bytes,
        .scratch = OVER_PARTS(PART_SCRATCH, input_bytes) + OVER_PARTS(LIST_BYTES, input_bytes),
        .portions = PORTIONS_OF(input_bytes),
    };
}

static wpx_status launch(const workspace *space, compress_args args, wpx_error *error)
{
    TRY(gpu_launch(space->gpu, KERNEL_zstd_clear, args.portions, PART_THREADS, 0, space->stream,
                   &args, error));
    TRY(gpu_launch(space->gpu, KERNEL_zstd_index, args.portions, PART_THREADS, INDEX_SHARED_BYTES,
                   space->stream, &args, error));
    TRY(gpu_launch(space->gpu, KERNEL_zstd_match, args.portions, PORTION_THREADS,
                   sizeof(match_memory), space->stream, &args, error));
    TRY(gpu_launch(space->gpu, KERNEL_zstd_code, args.portions, PART_THREADS, PART_SHARED_BYTES,
                   space->stream, &args, error));
    return gpu_launch(space->gpu, KERNEL_zstd_join, args.portions, PART_THREADS, 0, space->stream,
                      &args, error);
}

const gpu_compressor gpu_zstd_encoder = {.measure = measure, .launch = launch};
