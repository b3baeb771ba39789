/* The rows of the codec table. */
#include "run/codecs.h"

#include "cpu/chunks/decoders.h"
#include "cpu/jpeg/decode.h"
#include "cpu/jpeg/progression.h"
#include "cpu/jpeg_2000/decode.h"
#include "cpu/png/decode.h"
#include "cpu/rows.h"
#include "cpu/webp/decode.h"
#include "gpu/jpeg/methods.h"
#include "gpu/jpeg_2000/methods.h"
#include "gpu/png/methods.h"

/* Huffman coding spends at least a bit on 64 pixels, which have at most 8 bytes each. */
#define JPEG_HIGHEST_RATIO 4096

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
                    .gpu_encoder = &gpu_zstd_encoder,
                    .level_needs_library = true,
                    .rates = {{1630, 490}, {2110, 2900}},
                    .few_blocks = true},
    [CODEC_LZMA] = {.cpu.bytes = decode_lzma},
    [CODEC_JPEG] = {.cpu.image = &cpu_jpeg,
                    .image_kernels = &gpu_jpeg,
                    .hybrid = cpu_jpeg_decode_scans,
                    .most_bytes_per_byte = JPEG_HIGHEST_RATIO},
    [CODEC_OLD_JPEG] = {.cpu.chunk = decode_old_jpeg, .most_bytes_per_byte = JPEG_HIGHEST_RATIO},
    [CODEC_JPEG_2000] = {.cpu.image = &cpu_jpeg_2000,
                         .image_kernels = &gpu_jpeg_2000,
                         .held_per_sample = 4},
    [CODEC_PNG] = {.cpu.image = &cpu_png, .image_kernels = &gpu_png},
    [CODEC_WEBP] = {.cpu.image = &cpu_webp},
    [CODEC_LERC] = {.cpu.chunk = decode_lerc},
    /* Even a row that repeats the one above it takes a bit. */
    [CODEC_CCITT] = {.cpu = {.chunk = decode_ccitt, .check = check_ccitt}, .most_rows_per_byte = 8},
    [CODEC_UNKNOWN] = {.cpu = {.chunk = decode_unknown, .check_caller = check_unknown}},
};

const codec *codec_for_writing(wpx_compression compression)
{
    static const codec_id ids[] = {
        [WPX_COMPRESSION_NONE] = CODEC_NONE, [WPX_COMPRESSION_PACKBITS] = CODEC_PACKBITS,
        [WPX_COMPRESSION_LZW] = CODEC_LZW,   [WPX_COMPRESSION_DEFLATE] = CODEC_DEFLATE,
        [WPX_COMPRESSION_ZSTD] = CODEC_ZSTD, [WPX_COMPRESSION_JPEG] = CODEC_JPEG};
    return &codec_table[ids[compression]];
}

wpx_status codec_count_rows(const file_page *page, uint8_t *stored, size_t size, size_t *rows,
                            wpx_error *error)
{
    if (page->reversed_bits)
        cpu_reverse_bits(stored, size);
    return cpu_count_rows(&codec_table[page->codec].cpu, page, stored, size, rows, error);
}
