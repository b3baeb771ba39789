/* The sizes and offsets of a wave of JPEG images. */
#ifndef WPX_GPU_JPEG_LOAD_H
#define WPX_GPU_JPEG_LOAD_H

#include <stddef.h>

/* The counts and sizes that an image, or a whole wave, needs. An image's share of each array begins
 * at the sum of the loads of the images before it. */
typedef struct jpeg_load {
    size_t scans, planes, pairs, sectors, decode_blocks, units;
    size_t slot_bytes, sample_bytes;
    size_t progressions;       /* progressive images; a wave has only those, or none */
    size_t index_shared_bytes; /* the largest, not the sum */
} jpeg_load;

/* Where the JPEG kernels' arrays lie, as offsets in the workspace. */
typedef struct jpeg_layout {
    size_t pairs, progressions, scans, scan_of_sector, planes, plane_of_block;
    size_t tickets, sector_records, dc_records, starts, cleared_end;
    /* `slots` holds the coefficients of progressions. */
    size_t sector_sums, lookups, slots, samples;
} jpeg_layout;

#endif
