/* The LZW encoder's gpu_compressor: its sizes and its launches. */
#include "gpu/encode/codec.h"
#include "gpu/lzw/encode.h"

static compress_need measure(size_t input_bytes, size_t row_bytes)
{
    (void)row_bytes;
    size_t portions = LZW_PORTIONS(input_bytes);
    size_t marks = portions * LZW_TRAILS * LZW_TRAIL_MARKS(input_bytes);
    return (compress_need){
        .bound = LZW_BOUND(input_bytes),
        .scratch = portions * sizeof(lzw_tally) + (input_bytes + marks) * sizeof(uint16_t),
        .portions = portions,
    };
}

static wpx_status launch(const workspace *space, compress_args args, wpx_error *error)
{
    wpx_status status = gpu_launch(space->gpu, KERNEL_lzw_parse, args.portions, 32,
                                   sizeof(lzw_encode_shared), space->stream, &args, error);
    if (status == WPX_OK && args.portions > args.count)
        status = gpu_launch(space->gpu, KERNEL_lzw_join, args.portions, 32,
                            sizeof(lzw_encode_shared), space->stream, &args, error);
    if (status != WPX_OK)
        return status;
    return gpu_launch(space->gpu, KERNEL_lzw_pack, args.portions, LZW_PACK_THREADS, 0,
                      space->stream, &args, error);
}

const gpu_compressor gpu_lzw_encoder = {.measure = measure, .launch = launch};
