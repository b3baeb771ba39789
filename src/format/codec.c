#include "format/codec.h"

const codec_traits codec_traits_of[CODEC_COUNT] = {
    [CODEC_NONE] = {"uncompressed"},
    [CODEC_PACKBITS] = {"PackBits"},
    [CODEC_LZW] = {"LZW"},
    [CODEC_DEFLATE] = {"Deflate", .checksummed = true},
    [CODEC_ZSTD] = {"Zstandard", .checksummed = true},
    [CODEC_LZMA] = {"LZMA", .checksummed = true},
    [CODEC_JPEG] = {"JPEG", .gives_samples = true, .knows_colours = true, .may_have_luma = true},
    [CODEC_OLD_JPEG] = {"old JPEG", .gives_samples = true, .knows_colours = true},
    [CODEC_JPEG_2000] = {"JPEG 2000", .gives_samples = true, .knows_colours = true,
                         .decodes_boxes = true},
    [CODEC_PNG] = {"PNG", .gives_samples = true, .knows_colours = true, .other_first = true},
    [CODEC_WEBP] = {"WebP", .gives_samples = true, .knows_colours = true},
    [CODEC_LERC] = {"LERC", .gives_samples = true},
    [CODEC_CCITT] = {"CCITT", .gives_samples = true},
    [CODEC_UNKNOWN] = {"unknown", .gives_samples = true, .knows_colours = true,
                       .other_first = true},
};
