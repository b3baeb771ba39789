/* Turns samples into channels, and lays them out in a warp's row of shared memory. */
#ifndef WPX_GPU_PIXELS_STAGE_CUH
#define WPX_GPU_PIXELS_STAGE_CUH

#include "gpu/device.cuh"
#include "gpu/pixels/jobs.h"

/* Converts four pixels from YCbCr to RGBA in place. Each word holds one sample of all four before,
 * and one channel after. */
DEVICE void ycbcr_to_rgba(uint32_t words[MOST_CHANNELS])
{
    int red[4], green[4], blue[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        int luma = (int)__byte_perm(words[0], 0x8000, 0x4054 | i << 8);
        int cb = signed_byte_of(words[1] ^ 0x80808080, i),
            cr = signed_byte_of(words[2] ^ 0x80808080, i);
        red[i] = ycbcr_red(luma, cr);
        green[i] = ycbcr_green(luma, cb, cr);
        blue[i] = ycbcr_blue(luma, cb);
    }
    words[0] = pack_clamped(red[0], red[1], red[2], red[3]);
    words[1] = pack_clamped(green[0], green[1], green[2], green[3]);
    words[2] = pack_clamped(blue[0], blue[1], blue[2], blue[3]);
    words[3] = ~0U;
}

/* Converts four pixels in place by any rule, with the words as in ycbcr_to_rgba. */
DEVICE void convert_four(colour_rule rule, uint32_t words[MOST_CHANNELS])
{
    if (rule.ycbcr && rule.samples == 3 && rule.channels >= 3) {
        ycbcr_to_rgba(words);
    } else if (rule.samples == 1) {
        words[1] = words[2] = words[0];
        words[3] = ~0U;
    } else if (!colour_unchanged(rule)) {
        /* Each pass takes the lowest bytes out, and puts their results in at the top. */
#pragma unroll 1
        for (int i = 0; i < 4; i++) {
            uint32_t pixel[MOST_CHANNELS];
            for (int channel = 0; channel < MOST_CHANNELS; channel++)
                pixel[channel] = words[channel] & 255;
            colour_convert(rule, pixel);
            for (int channel = 0; channel < MOST_CHANNELS; channel++)
                words[channel] = __byte_perm(words[channel], pixel[channel], 0x4321);
        }
    }
}

/* Puts four pixels, the `group`th of the row, into shared memory in the order of the result. */
DEVICE void stage_four(uint8_t *row, uint32_t group, const uint32_t words[MOST_CHANNELS],
                       uint32_t channels, bool interleaved)
{
    if (interleaved && channels == 3) {
        uint32_t *to = (uint32_t *)row + (size_t)3 * group;
        to[0] = __byte_perm(__byte_perm(words[0], words[1], 0x1040), words[2], 0x3410);
        to[1] = __byte_perm(__byte_perm(words[0], words[1], 0x6205), words[2], 0x3250);
        to[2] = __byte_perm(__byte_perm(words[0], words[1], 0x0730), words[2], 0x7216);
        return;
    }
#pragma unroll
    for (uint32_t channel = 0; channel < MOST_CHANNELS; channel++) {
        if (channel < channels && !interleaved)
            ((uint32_t *)row)[channel * ZONE_WIDTH / 4 + group] = words[channel];
        for (uint32_t i = 0; channel < channels && interleaved && i < 4; i++)
            row[(4 * group + i) * channels + channel] = (uint8_t)(words[channel] >> 8 * i);
    }
}

#endif
