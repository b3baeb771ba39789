/* What the host tells write_pixels. */
#ifndef WPX_GPU_PIXELS_JOBS_H
#define WPX_GPU_PIXELS_JOBS_H

#include "pixel/colour.h"
#include "pixel/element.h"

enum {
    PIXEL_THREADS = 128,
    /* The pixels of one block: each lane takes 8 of a row. */
    ZONE_WIDTH = 256,
    ZONE_HEIGHT = 32,
    /* A row of the zone, and room for the word that a shifted read takes past its end. */
    STAGED_ROW_BYTES = ZONE_WIDTH * MOST_CHANNELS + 16,
    PIXEL_FIXED_SHARED_BYTES = PIXEL_THREADS / 32 * STAGED_ROW_BYTES + 256
};

/* Where one sample of every pixel lies. Offset and pitch are multiples of 8 where `step` is 1. */
typedef struct sample_plane {
    size_t offset; /* in the workspace */
    uint32_t pitch, width, height;
    uint8_t step;         /* bytes from one sample to the next */
    uint8_t across, down; /* pixels for each sample */
    bool smooth;          /* interpolate as libjpeg's "fancy" upsampling does; otherwise repeat */
} sample_plane;

typedef struct pixel_job {
    sample_plane planes[MOST_CHANNELS];
    pixel_target target;
    uint32_t width, height, first_block; /* it writes from (top, left) up to (height, width) */
    colour_rule colour;
    uint16_t top, left; /* `left` is a multiple of 8 */
    bool unmapped;      /* it writes plain bytes, even if the wave is `mapped` */
} pixel_job;

typedef struct pixel_args {
    const uint8_t *memory;
    const pixel_job *jobs; /* one for each image */
    const uint32_t *job_of_block;
    const uint32_t *damage; /* for each image; a damaged one is left unwritten, unless `salvage` */
    uint32_t *report;       /* in host memory, zeroed: receives the damage */
    const element_table *table;
    uint32_t table_bytes;
    bool mapped, salvage;
    value_rule values; /* for samples that do not have 8 bits */
} pixel_args;

#endif
