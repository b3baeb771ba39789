/* What the host tells the JPEG 2000 kernels. It works back from each chunk's box to the code-blocks
 * that are needed, and stages only those. A wave then goes through these:
 *
 *   j2k_clear           zeroes the coefficients
 *   j2k_passes, j2k_ht  decode classic and HT code-blocks, one on each lane
 *   j2k_wavelet         dequantises, and undoes one level of the wavelet in each launch
 *   j2k_colour          undoes the colour transform, rounds, and writes the chunk's rows */
#ifndef WPX_GPU_JPEG_2000_JOBS_H
#define WPX_GPU_JPEG_2000_JOBS_H

#include <stddef.h>

#include "format/jpeg_2000/code_blocks.h"
#include "pixel/jpeg_2000.h"

enum {
    J2K_CLEAR_THREADS = 256,
    J2K_CLEAR_WORDS = 16 << 10, /* for each block */

    /* A zone of j2k_wavelet starts at an even column and row. Its threads make runs of 8 samples,
     * for which they read 4 more on either side. */
    WAVELET_WIDTH = 64,
    WAVELET_HEIGHT = 32,
    WAVELET_RUN = 8,
    WAVELET_REACH = 4,
    WAVELET_ROWS = WAVELET_HEIGHT + 2 * WAVELET_REACH,
    WAVELET_THREADS = WAVELET_ROWS * WAVELET_WIDTH / WAVELET_RUN,
    WAVELET_PITCH = WAVELET_WIDTH + 1,

    J2K_COLOUR_THREADS = 256,
    J2K_COLOUR_PIXELS = 4096, /* of a zone, row after row */

    J2K_CONTEXTS = 19,
    /* The masks of a code-block have a word for each 8 columns of each stripe of 4 rows. */
    J2K_STRIPE_ROWS = 4,
    J2K_GROUP_COLUMNS = 8
};

/* A rectangle of a subband or a resolution, with a word for each sample, row after row. */
typedef struct j2k_samples {
    uint32_t place;
    uint32_t left, top, width, height;
    /* If this is set, the words are coefficients as the block decoders leave them. Otherwise a
     * wavelet has written them: as integers if it is reversible, and else as floats. */
    bool coded;
    uint8_t roi_shift;
    float half_step;
} j2k_samples;

/* Makes some samples of a resolution from its four subbands. */
typedef struct j2k_wavelet_job {
    j2k_samples subbands[4], made;
    uint32_t left, top, right, bottom; /* the resolution's edges, at which it is mirrored */
    uint32_t zones_across, zones, first_zone;
    uint8_t later_levels; /* how many more wavelets follow */
    bool reversible;
} j2k_wavelet_job;

/* One component of a j2k_tile_job. */
typedef struct j2k_plane_job {
    j2k_samples samples;
    uint32_t left, top; /* the first pixel's sample */
    /* A sample stands for `across` by `down` pixels, of which the first has lost `skipped`. */
    uint8_t across, down, skipped_across, skipped_down;
    uint8_t bits;
    bool is_signed, reversible;
} j2k_plane_job;

/* Makes the wanted pixels of one tile. */
typedef struct j2k_tile_job {
    uint64_t to; /* an address */
    size_t pitch;
    uint32_t left, top; /* within the image's box */
    uint32_t width, height;
    uint32_t first_plane, plane_count;
    uint32_t zones, first_zone;
    uint8_t sample_bytes;
    bool colour_transform;
    j2k_colours colours;
} j2k_tile_job;

typedef struct j2k_clear_args {
    uint32_t *words;
    size_t count; /* it is rounded up to a multiple of 4 */
} j2k_clear_args;

/* The code-blocks of one warp, which has a lane for each. */
typedef struct j2k_warp_job {
    uint32_t first;             /* in `order` */
    uint16_t lanes, lane_words; /* the latter of shared memory */
} j2k_warp_job;

typedef struct j2k_block_args {
    const uint8_t *memory;
    const j2k_code_block *code_blocks;
    const j2k_contribution *contributions;
    const uint32_t *order; /* of the code-blocks */
    const j2k_warp_job *warps;
    uint32_t *coefficients, *damage;
} j2k_block_args;

typedef struct j2k_zone_args {
    const uint32_t *coefficients;
    uint32_t *samples;
    const j2k_wavelet_job *wavelets;
    const j2k_tile_job *tiles;
    const j2k_plane_job *planes;
    const uint32_t *job_of_zone;
    uint32_t first_zone; /* of the launch */
} j2k_zone_args;

/* A stripe has a word more than it needs, which stays 0 and parts it from the next. */
PORTABLE uint32_t j2k_mask_pitch(uint32_t width)
{
    return (width + J2K_GROUP_COLUMNS - 1) / J2K_GROUP_COLUMNS + 1;
}

PORTABLE uint32_t j2k_stripe_count(uint32_t height)
{
    return (height + J2K_STRIPE_ROWS - 1) / J2K_STRIPE_ROWS;
}

/* Returns the words of a mask with its border of zeros, which is a stripe and a word at each end.
 */
PORTABLE uint32_t j2k_bordered_words(uint32_t width, uint32_t height)
{
    return j2k_mask_pitch(width) * (j2k_stripe_count(height) + 2) + 2;
}

/* Returns the words of shared memory that a code-block's lane needs. */
PORTABLE uint32_t j2k_lane_words(const j2k_code_block *block)
{
    uint32_t bordered = j2k_bordered_words(block->width, block->height);
    if (block->switches & J2K_HT)
        return (block->width + 3U) / 4 + 1 + (block->passes > 1 ? bordered : 0);
    return J2K_CONTEXTS + bordered +
           3 * j2k_mask_pitch(block->width) * j2k_stripe_count(block->height);
}

#endif
