/* Colour conversion, exact to libjpeg-turbo (YCbCr) and to Pillow (the modes). */
#ifndef WPX_PIXEL_COLOUR_H
#define WPX_PIXEL_COLOUR_H

#include "pixel/portable.h"

/* How a decoder's samples become the channels of the result. */
typedef struct colour_rule {
    uint8_t samples;  /* the decoder's samples in a pixel: 1 grey, 3 colour, 4 ink */
    uint8_t channels; /* of the result */
    uint8_t bits;
    bool inverted; /* four inks, stored as JPEG files store them */
    bool ycbcr;    /* the first three samples are luma and chroma */
    bool convert;  /* to L, RGB or RGBA, as `channels` says; otherwise the samples stay */
} colour_rule;

PORTABLE uint32_t clamp_to_byte(int value)
{
    return value < 0 ? 0 : value > 255 ? 255 : (uint32_t)value;
}

/* Tells whether the result's channels are the decoder's samples, unchanged. */
PORTABLE bool colour_unchanged(colour_rule rule)
{
    return !rule.ycbcr && rule.samples == rule.channels && !rule.inverted;
}

/* Converts one pixel in place: `pixel` holds the samples before, and the channels after. */
PORTABLE void colour_convert(colour_rule rule, uint32_t pixel[MOST_CHANNELS])
{
    uint32_t most = (1U << rule.bits) - 1;
    if (rule.ycbcr) {
        /* The factors have 16 fraction bits, and so has `luma`, which is Y + 1/2.
         * gpu/pixels/stage.cuh has a faster form of these sums. */
        int luma = (int)(pixel[0] << 16 | 0x8000), cb = (int)pixel[1] - 128,
            cr = (int)pixel[2] - 128;
        pixel[0] = clamp_to_byte((luma + 91881 * cr) >> 16);
        pixel[1] = clamp_to_byte((luma - 22554 * cb - 46802 * cr) >> 16);
        pixel[2] = clamp_to_byte((luma + 116130 * cb) >> 16);
    }
    /* JPEG stores inks inverted. For YCCK's first three, the step above has undone that. */
    for (int i = 0; i < 4; i++)
        if (rule.inverted && (i == 3 || !rule.ycbcr))
            pixel[i] = most - pixel[i];
    if (!rule.convert)
        return;

    if (rule.samples == 1)
        pixel[1] = pixel[2] = pixel[0];
    for (int i = 0; i < 3 && rule.samples == 4; i++) {
        uint32_t white = most - pixel[3], product = pixel[i] * white + (most + 1) / 2;
        pixel[i] = white - (((product >> rule.bits) + product) >> rule.bits);
    }
    if (rule.channels == 1)
        pixel[0] = (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16;
    pixel[3] = most;
}

#endif
