/* Turns samples into channels, and lays them out in a warp's row of shared memory. */
#ifndef WPX_GPU_PIXELS_STAGE_CUH
#define WPX_GPU_PIXELS_STAGE_CUH

#include "gpu/device.cuh"
#include "gpu/pixels/jobs.h"

/* Converts one pixel to red, green and blue before clamping. It is the first or the SECOND half of
 * `with_cb` and of `with_cr`: a byte of luma, and then one of chroma.
 *
 * The factors are half of those in pixel/colour.h, so that they fit 16 bits and one instruction
 * picks two bytes, scales and adds them. Red's is rounded, which changes none of its 256 results.
 */
template <bool SECOND> DEVICE void pixel_to_rgb(uint32_t with_cb, uint32_t with_cr, int rgb[3])
{
    const int half = 1 << 14;
    /* Green's weights are signed, which 2 * half does not fit, so it takes half of luma twice. */
    int green = add_weighted<SECOND, half, -11277>(with_cb, half + 128 * (11277 + 23401));
    rgb[0] = add_weighted<SECOND, 2 * half, 45941>(with_cr, half - 128 * 45941) >> 15;
    rgb[1] = add_weighted<SECOND, half, -23401>(with_cr, green) >> 15;
    rgb[2] = add_weighted<SECOND, 2 * half, 58065>(with_cb, half - 128 * 58065) >> 15;
}

/* Converts four pixels from YCbCr to three words: RGB in pixel order if INTERLEAVED, and else one
 * channel each. `cb` and `cr` are two words of sample_pairs. */
template <bool INTERLEAVED>
DEVICE void four_to_rgb(uint32_t luma, const uint32_t cb[2], const uint32_t cr[2],
                        uint32_t words[3])
{
    int rgb[12];
#pragma unroll
    for (size_t i = 0; i < 2; i++) {
        uint32_t selector = i ? 0x7351 : 0x7250;
        uint32_t with_cb = __byte_perm(luma, cb[i], selector);
        uint32_t with_cr = __byte_perm(luma, cr[i], selector);
        pixel_to_rgb<false>(with_cb, with_cr, rgb + 3 * i);
        pixel_to_rgb<true>(with_cb, with_cr, rgb + 3 * i + 6);
    }
#pragma unroll
    for (size_t i = 0; i < 3; i++) {
        const size_t step = INTERLEAVED ? 1 : 3;
        const int *first = rgb + (INTERLEAVED ? 4 * i : i);
        words[i] = pack_clamped(first[0], first[step], first[2 * step], first[3 * step]);
    }
}

/* Converts four pixels in place by any rule. Each word holds one sample of all four before, and one
 * channel after. */
DEVICE void convert_four(colour_rule rule, uint32_t words[MOST_CHANNELS])
{
    if (rule.ycbcr && rule.samples == 3 && rule.channels >= 3) {
        const uint32_t cb[2] = {words[1] << 8, words[1]}, cr[2] = {words[2] << 8, words[2]};
        four_to_rgb<false>(words[0], cb, cr, words);
        words[3] = ~0U;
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
        interleave_three(words[0], words[1], words[2], (uint32_t *)row + (size_t)3 * group);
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
