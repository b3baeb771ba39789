/* Compresses one strip or tile on this thread. */
#ifndef WPX_CPU_ENCODE_CODEC_H
#define WPX_CPU_ENCODE_CODEC_H

#include "warpix.h"

typedef struct raw_chunk {
    const uint8_t *data;
    size_t size, row_bytes;
    int level; /* 0 for the default */
} raw_chunk;

typedef struct cpu_compressor {
    size_t (*bound)(size_t size, size_t row_bytes);
    /* Compresses a chunk into `to`, which has room for the codec's bound. */
    wpx_status (*compress)(const raw_chunk *chunk, uint8_t *to, size_t *size, wpx_error *error);
} cpu_compressor;

extern const cpu_compressor cpu_packbits_encoder, cpu_lzw_encoder, cpu_deflate_encoder,
    cpu_zstd_encoder;

#endif
