/* A wave of strips and tiles, of any number of files, that one decoder takes. Its steps stage the
 * stored bytes, or on the CPU route the decompressed ones; predictors and placing follow on the
 * device of the result. */
#ifndef WPX_RUN_SLICES_WAVE_H
#define WPX_RUN_SLICES_WAVE_H

#include "gpu/chunks/launch.h"
#include "run/slices/chunk.h"
#include "run/wave.h"

/* In place of a codec that has kernels: the libraries decode. */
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
    const read_request *plain; /* for write_pixels: it changes no sample */
    chunk_list list;

    size_t streams, staged_bytes, output_bytes, scratch_bytes;
    decode_load decode; /* of chunks whose streams are images */
    row_list predictors, places;
    slice_wave_layout layout;
} slice_wave;

/* An empty one, or NULL. */
slice_wave *slice_wave_make(void);
void slice_wave_free(slice_wave *work);

/* About what the chunk adds to a wave of this codec; never less. */
scratch_need chunk_need(codec_id codec, bool direct, const chunk *added, const piece *pieces);

/* What any wave needs beside its chunks. */
#define SLICE_WAVE_OVERHEAD (128 * KIB)

/* Takes over added->image and added->run if it succeeds. */
wpx_status slice_wave_add(slice_wave *work, const chunk *added, const piece *pieces,
                          wpx_error *error);

/* Starts it, once base.land is set. If this fails, it has not begun. */
wpx_status slice_wave_start(slice_wave *work, wave_queue *all, bool now, wpx_error *error);

/* As it lands: whether the kernels could not decode a stream of a chunk, and why. */
bool slice_wave_fault(const slice_wave *work, const chunk *at, size_t stream, wpx_error *error);

#endif
