/* How both routes make a pixel of the components that JPEG 2000 decodes. */
#ifndef WPX_PIXEL_JPEG_2000_H
#define WPX_PIXEL_JPEG_2000_H

#include "pixel/portable.h"

typedef struct j2k_colours {
    uint8_t order[MOST_CHANNELS]; /* the component that gives each of the first samples */
    bool ycbcr;                   /* the first three samples are YCbCr, and become RGB */
    /* Set if the last sample is alpha of fewer bits than the image, and is stretched to those. */
    uint8_t alpha_bits, image_bits;
} j2k_colours;

PORTABLE int32_t j2k_stretch_alpha(int32_t alpha, j2k_colours colours)
{
    uint64_t opaque = (1U << colours.alpha_bits) - 1, most = (1U << colours.image_bits) - 1;
    return (int32_t)(((uint32_t)alpha * most + opaque / 2) / opaque);
}

/* The rounded factors and the truncation are those of OpenJPEG's tools, which tifffile uses. */
PORTABLE void j2k_ycbcr_to_rgb(int32_t pixel[3], uint32_t bits)
{
    int64_t most = ((int64_t)1 << bits) - 1, middle = (most + 1) / 2, luma = pixel[0];
    double cb = (double)(pixel[1] - middle), cr = (double)(pixel[2] - middle);
    int64_t rgb[3] = {luma + (int64_t)(1.402 * cr), luma - (int64_t)(0.344 * cb + 0.714 * cr),
                      luma + (int64_t)(1.772 * cb)};
    for (int i = 0; i < 3; i++)
        pixel[i] = (int32_t)(rgb[i] < 0 ? 0 : rgb[i] > most ? most : rgb[i]);
}

#endif
