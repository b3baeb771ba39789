/* A wave of strips and tiles, of any number of files, that one decoder takes. Its steps stage the
 * stored bytes, or on the CPU route the decompressed ones; predictors and placing follow on the
 * device of the result. */
#ifndef WPX_RUN_SLICES_WAVE_H
#define WPX_RUN_SLICES_WAVE_H

#include "gpu/chunks/launch.h"
#include "run/slices/header_stock.h"
#include "run/wave.h"

/* The `codec` of a wave whose chunks the libraries decode on the CPU. */
#define CODEC_ON_CPU CODEC_UNKNOWN

typedef struct slice_wave_layout {
    size_t jobs, fetch_jobs, staged, outputs, scratch;
    decode_layout decode;
    scratch_need need;
} slice_wave_layout;

typedef struct slice_wave {
    wave base;
    void *owner;
    codec_id codec;
    bool direct;               /* the stored bytes do not pass through pinned memory */
    const read_request *plain; /* a request under which write_pixels changes no sample */
    chunk_list list;

    size_t streams, staged_bytes, output_bytes, scratch_bytes;
    decode_load decode; /* the load of the chunks whose streams are images */
    row_list predictors, places;
    slice_wave_layout layout;
} slice_wave;

/* Returns an empty wave, or NULL if there is no memory. */
slice_wave *slice_wave_make(void);
void slice_wave_free(slice_wave *one_wave);

static inline size_t chunk_staged_size(codec_id codec, const chunk *one_chunk)
{
    if (one_chunk->image)
        return one_chunk->image->staged_bytes;
    return codec == CODEC_ON_CPU ? one_chunk->capacity : one_chunk->range.size;
}

/* Returns an upper bound on the memory that the chunk adds to a wave of this codec. */
scratch_need chunk_need(codec_id codec, bool direct, const chunk *added, const piece *pieces);

/* What any wave needs beside its chunks. */
#define SLICE_WAVE_OVERHEAD (128 * KIB)

/* Adds a chunk to the wave. Takes over added->image and added->run if it succeeds. */
wpx_status slice_wave_add(slice_wave *one_wave, const chunk *added, const piece *pieces,
                          wpx_error *error);

/* Starts the wave, whose base.land must be set. If this fails, the wave has not begun. */
wpx_status slice_wave_start(slice_wave *one_wave, wave_queue *waves, bool now, wpx_error *error);

/* Gives the memory of the chunks' headers to the stock. Call it first as the wave lands. */
void slice_wave_return_headers(slice_wave *one_wave, header_stock **stock);

/* Returns whether the kernels could not decode a stream of a chunk, and then sets `error`. Call it
 * as the wave lands. */
bool slice_wave_fault(const slice_wave *one_wave, const chunk *one_chunk, size_t stream,
                      wpx_error *error);

#endif
