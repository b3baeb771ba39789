/* Turns an array's values of any real dtype into the 8-bit samples of a JPEG or PNG. */
#ifndef WPX_PIXEL_QUANTISE_H
#define WPX_PIXEL_QUANTISE_H

#include "pixel/convert.h"
#include "pixel/cut.h"

/* Returns (value - low) / span * 255, each step rounded to float32, and then to the nearest sample.
 * Subtracting in double keeps a narrow range of large integers exact. */
PORTABLE_INLINE uint8_t quantised(const value_range *range, double value)
{
    float share = FLOAT_DIVIDE((float)(value - range->low), range->span);
    float level = FLOAT_MULTIPLY(share, 255.0F);
    level = level > 0 ? level : 0; /* NaN too */
    level = level < 255 ? level : 255;
    /* From 2^23 on a float has no fraction, so the sum is rounded, half to even. */
    return (uint8_t)bits_of_float(level + 0x1p23F);
}

/* Writes the samples of one of a box's own pixels into the row at `to`. */
PORTABLE_INLINE void quantise_pixel(const encode_box *box, const value_range *range, uint32_t row,
                                    uint32_t column, uint8_t *to)
{
    const uint8_t *from =
        (const uint8_t *)box->data + row * box->strides[0] + column * box->strides[1];
    for (uint32_t i = 0; i < box->samples; i++)
        to[(size_t)column * box->samples + i] =
            quantised(range, element_value(from + i * box->strides[2], range->dtype, range->size));
}

#endif
