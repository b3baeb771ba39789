/* The table of codecs: what decodes and encodes each, on either route, and at what cost. */
#ifndef WPX_RUN_CODECS_H
#define WPX_RUN_CODECS_H

#include "cpu/chunks/decode.h"
#include "cpu/encode/codec.h"
#include "gpu/chunks/codec.h"
#include "gpu/encode/codec.h"
#include "gpu/image_kernels.h"

/* MB/s of output for one 8 MiB chunk: from the one block of an H200 that decodes it, and from one
 * core with the upload. */
typedef struct chunk_rates {
    size_t gpu, cpu;
} chunk_rates;

typedef struct codec {
    cpu_codec cpu;
    /* At most one of these two is set. Without either, the library decodes on both routes. */
    const gpu_codec *stream_kernels;
    const image_kernels *image_kernels;
    entropy_decoder *hybrid; /* for a large progressive image, or NULL */
    const cpu_compressor *cpu_encoder;
    const gpu_compressor *gpu_encoder;
    bool level_needs_library; /* a level selects cpu_encoder; otherwise the kernels ignore it */

    /* The rates for camera data and for label masks. Zeros where a large chunk takes many
     * blocks. */
    chunk_rates rates[2];
    bool few_blocks; /* the kernels give a chunk one block or a few, so a wave wants many chunks */

    /* A sound stream gives at most so many bytes, and so many rows, for each byte of its own. 0
     * where blank pixels compress without bound. */
    uint16_t most_bytes_per_byte, most_rows_per_byte;
    uint8_t held_per_sample; /* the bytes that the library keeps for each sample of a chunk */
} codec;

extern const codec codec_table[CODEC_COUNT];

/* Whether the GPU route takes a codec's chunks as they are stored. */
static inline bool codec_has_kernels(codec_id id)
{
    return id == CODEC_NONE || codec_table[id].stream_kernels || codec_table[id].image_kernels;
}

/* Whether a codec's chunks are staged whole, so that neighbours in the file can share a read. */
static inline bool codec_stages_chunks(codec_id id)
{
    return id == CODEC_NONE || codec_table[id].stream_kernels;
}

/* Work shares a wave only with work of its own kind. Each codec has six kinds, and the direct ones
 * come last. */
#define WAVE_KINDS (6 * CODEC_COUNT)

/* `load` is that of an image, or NULL. */
static inline int wave_kind(codec_id id, const image_load *load, bool direct)
{
    int pace = !load ? 0 : load->hybrid ? 2 : load->long_running;
    return 3 * (int)id + pace + direct * WAVE_KINDS / 2;
}

/* The codec that a writing option names. */
const codec *codec_for_writing(wpx_compression compression);

/* What files are opened with, so that their parser can learn a strip's height. */
row_counter codec_count_rows;

#endif
