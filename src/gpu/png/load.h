/* The sizes and offsets of a wave of PNG images. */
#ifndef WPX_GPU_PNG_LOAD_H
#define WPX_GPU_PNG_LOAD_H

#include <stddef.h>

/* What an image, or a whole wave, needs. An image's share of each array begins at the sum of the
 * loads of the images before it. */
typedef struct png_load {
    size_t images, palettes, join_blocks, strips, sample_blocks, work_bytes;
} png_load;

/* Where the PNG kernels' arrays lie, as offsets in the workspace. */
typedef struct png_layout {
    size_t jobs, streams, palettes, image_of_join, image_of_strip, image_of_block, progress, ticket;
    size_t work;
} png_layout;

#endif
