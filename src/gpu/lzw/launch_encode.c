/* The LZW encoder's gpu_compressor: its sizes and its launches. */
#include "gpu/encode/codec.h"
#include "gpu/lzw/encode.h"

static compress_need measure(size_t input_bytes, size_t row_bytes)
{
    (void)row_bytes;
    size_t pieces = LZW_PIECES(input_bytes);
    size_t marks = pieces * LZW_TRAILS * LZW_TRAIL_MARKS(input_bytes);
    return (compress_need){
        .bound = LZW_BOUND(input_bytes),
        .scratch = pieces * sizeof(lzw_tally) + (input_bytes + marks) * sizeof(uint16_t),
        .pieces = pieces,
    };
}

static wpx_status launch(const workspace *space, compress_wave wave, wpx_error *error)
{
    wpx_status status = gpu_launch(space->gpu, KERNEL_lzw_parse, wave.pieces, 32,
                                   sizeof(lzw_encode_shared), space->stream, &wave, error);
    if (status == WPX_OK && wave.pieces > wave.count)
        status = gpu_launch(space->gpu, KERNEL_lzw_join, wave.pieces, 32, sizeof(lzw_encode_shared),
                            space->stream, &wave, error);
    if (status != WPX_OK)
        return status;
    return gpu_launch(space->gpu, KERNEL_lzw_pack, wave.pieces, LZW_PACK_THREADS, 0, space->stream,
                      &wave, error);
}

const gpu_compressor gpu_lzw_encoder = {.measure = measure, .launch = launch};
