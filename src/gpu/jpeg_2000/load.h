/* How much work JPEG 2000 images are, and where a wave of them lies in its workspace. */
#ifndef WPX_GPU_JPEG_2000_LOAD_H
#define WPX_GPU_JPEG_2000_LOAD_H

#include <stddef.h>
#include <stdint.h>

typedef struct j2k_load {
    size_t coefficients, samples; /* what the block decoders write, and what the wavelets do */
    uint32_t code_blocks, contributions, wavelets, planes, tiles;
    uint32_t zones;           /* of the wavelets and the colours */
    uint32_t multiprocessors; /* of the GPU */
} j2k_load;

typedef struct j2k_layout {
    j2k_load load;
    size_t code_blocks, contributions, wavelets, planes, tiles;
    size_t order, warps, job_of_zone, schedule;
    size_t coefficients, samples;
} j2k_layout;

#endif
