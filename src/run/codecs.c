/* The rows of the codec table. */
#include "run/codecs.h"

#include "cpu/chunks/decoders.h"
#include "cpu/jpeg/decode.h"
#include "cpu/jpeg_2000/decode.h"
#include "cpu/webp/decode.h"
#include "gpu/jpeg/methods.h"

const codec codec_table[CODEC_COUNT] = {
    [CODEC_NONE] = {.cpu.bytes = decode_none},
    [CODEC_PACKBITS] = {.cpu.bytes = decode_packbits,
                        .stream_kernels = &gpu_packbits,
                        .cpu_encoder = &cpu_packbits_encoder,
                        .gpu_encoder = &gpu_packbits_encoder,
                        .rates = {{830, 2100}, {2760, 4300}}},
    [CODEC_LZW] = {.cpu.bytes = decode_lzw,
                   .stream_kernels = &gpu_lzw,
                   .cpu_encoder = &cpu_lzw_encoder,
                   .gpu_encoder = &gpu_lzw_encoder},
    [CODEC_DEFLATE] = {.cpu.bytes = decode_deflate,
                       .stream_kernels = &gpu_deflate,
                       .cpu_encoder = &cpu_deflate_encoder,
                       .gpu_encoder = &gpu_deflate_encoder,
                       .rates = {{320, 270}, {980, 4800}},
                       .few_blocks = true},
    [CODEC_ZSTD] = {.cpu.bytes = decode_zstd,
                    .stream_kernels = &gpu_zstd,
                    .cpu_encoder = &cpu_zstd_encoder,
                    .rates = {{1630, 490}, {2110, 2900}},
                    .few_blocks = true},
    [CODEC_LZMA] = {.cpu.bytes = decode_lzma},
    [CODEC_JPEG] = {.cpu.image = &cpu_jpeg, .image_kernels = &gpu_jpeg, .fill_weight = 1},
    [CODEC_OLD_JPEG] = {.cpu.chunk = decode_old_jpeg, .fill_weight = 1},
    /* OpenJPEG keeps four bytes beside each sample. */
    [CODEC_JPEG_2000] = {.cpu.image = &cpu_jpeg_2000, .fill_weight = 5},
    /* These two libraries keep a copy of their own. */
    [CODEC_WEBP] = {.cpu.image = &cpu_webp, .fill_weight = 2, .often_blank = true},
    [CODEC_LERC] = {.cpu.chunk = decode_lerc, .fill_weight = 2, .often_blank = true},
    /* Each bit becomes a byte. */
    [CODEC_CCITT] = {.cpu = {.chunk = decode_ccitt, .check = check_ccitt},
                     .fill_weight = 8,
                     .often_blank = true},
};

const codec *codec_for_writing(wpx_compression compression)
{
    static const codec_id ids[] = {
        [WPX_COMPRESSION_NONE] = CODEC_NONE, [WPX_COMPRESSION_PACKBITS] = CODEC_PACKBITS,
        [WPX_COMPRESSION_LZW] = CODEC_LZW,   [WPX_COMPRESSION_DEFLATE] = CODEC_DEFLATE,
        [WPX_COMPRESSION_ZSTD] = CODEC_ZSTD, [WPX_COMPRESSION_JPEG] = CODEC_JPEG};
    return &codec_table[ids[compression]];
}
