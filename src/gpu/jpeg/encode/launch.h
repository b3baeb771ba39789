/* The host's side of the JPEG encoder's kernels. */
#ifndef WPX_GPU_JPEG_ENCODE_LAUNCH_H
#define WPX_GPU_JPEG_ENCODE_LAUNCH_H

#include "cuda/scratch.h"
#include "gpu/arena.h"
#include "gpu/jpeg/encode/jobs.h"

/* Offsets in the workspace. */
typedef struct jpeg_encode_layout {
    size_t jobs, job_of_block, divisors, tables, tickets, preamble;
    size_t units, histograms, records;
} jpeg_encode_layout;

typedef struct jpeg_encoding {
    const jpeg_settings *settings;
    size_t images, blocks;
    jpeg_encode_layout layout;
    uint8_t quantisers[2][64];
} jpeg_encoding;

size_t jpeg_encode_blocks(const jpeg_settings *settings, const encode_box *box);

/* Room that the file of a photograph seldom outgrows. */
size_t jpeg_encode_room(const jpeg_settings *settings, const encode_box *box);

void jpeg_encode_lay_out_upload(jpeg_encoding *work, arena *room);
void jpeg_encode_lay_out_device(jpeg_encoding *work, arena *room);

/* Writes what all images share, and then each one's job. */
void jpeg_encode_describe_wave(jpeg_encoding *work, uint8_t *pinned);
void jpeg_encode_describe(const jpeg_encoding *work, uint8_t *pinned, const encode_box *box,
                          size_t image, size_t first_block);

/* `ends` is in pinned memory, and is set even where the files outgrow the capacity. The kernels may
 * then run once `again`, with more. */
wpx_status jpeg_encode_launch(const jpeg_encoding *work, const workspace *space, uint8_t *output,
                              size_t capacity, uint64_t *ends, bool again, wpx_error *error);

#endif
