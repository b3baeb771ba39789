/* Where a PNG's pixels lie in its unfiltered rows, and the samples that they stand for. */
#ifndef WPX_PIXEL_PNG_ROWS_H
#define WPX_PIXEL_PNG_ROWS_H

#include "pixel/portable.h"

#define ADAM7_PASSES 7
#define PALETTE_ENTRIES 256

/* How a stored pixel becomes decoded samples. */
typedef struct png_form {
    uint8_t depth, stored_samples;
    uint8_t samples, sample_bytes; /* as decoded; one byte of a 16-bit sample is its high byte */
    uint8_t factor;                /* stretches grey of 1, 2 or 4 bits; 1 leaves a value as it is */
    bool looks_up;                 /* an index becomes its entry in the palette */
    bool keyed;                    /* the colour `key` is transparent, and all others opaque */
    bool interlaced;
    uint16_t key[3];
} png_form;

/* One of Adam7's seven small images. It has the pixels (top + (y << down), left + (x << across)).
 * An image without interlacing is its own pass 0. */
typedef struct png_pass {
    uint32_t top, left, down, across;
} png_pass;

PORTABLE uint32_t png_pass_count(const png_form *form)
{
    return form->interlaced ? ADAM7_PASSES : 1;
}

PORTABLE png_pass png_pass_at(const png_form *form, uint32_t number)
{
    /* Each constant has a hexadecimal digit for each pass, the first lowest. */
    uint32_t shift = 4 * (form->interlaced ? number : ADAM7_PASSES);
    png_pass pass = {0x1020400U >> shift & 15, 0x0102040U >> shift & 15, 0x1122333U >> shift & 15,
                     0x0112233U >> shift & 15};
    return pass;
}

PORTABLE uint32_t png_pass_of_pixel(const png_form *form, uint32_t y, uint32_t x)
{
    if (!form->interlaced)
        return 0;
    return y & 1 ? 6 : x & 1 ? 5 : y & 2 ? 4 : x & 2 ? 3 : y & 4 ? 2 : x & 4 ? 1 : 0;
}

/* Returns how many of a side's `length` pixels are in a pass. */
PORTABLE uint32_t png_pass_length(uint32_t length, uint32_t first, uint32_t shift)
{
    return (length + (1U << shift) - 1 - first) >> shift;
}

/* Returns the bytes of so many stored pixels, without the row's filter byte. */
PORTABLE size_t png_row_bytes(const png_form *form, uint32_t pixels)
{
    return ((size_t)pixels * form->stored_samples * form->depth + 7) / 8;
}

/* Gives pixel `x` of a row as grey, grey and alpha, RGB or RGBA, as form->samples says. A palette's
 * entry has red in its lowest byte and alpha in its highest. */
PORTABLE_INLINE void png_pixel(const png_form *form, const uint32_t *palette, const uint8_t *row,
                               uint32_t x, uint32_t pixel[MOST_CHANNELS])
{
    uint32_t depth = form->depth, count = form->stored_samples, stored[MOST_CHANNELS] = {0};
    size_t bit = (size_t)x * count * depth;
    const uint8_t *from = row + bit / 8;
    if (depth < 8)
        stored[0] = (uint32_t)from[0] >> (8 - depth - bit % 8) & ((1U << depth) - 1);
    for (size_t i = 0; i < MOST_CHANNELS; i++)
        if (i < count && depth >= 8)
            stored[i] = depth == 8 ? from[i] : (uint32_t)from[2 * i] << 8 | from[2 * i + 1];
    if (form->looks_up) {
        uint32_t entry = palette[stored[0]];
        for (int i = 0; i < MOST_CHANNELS; i++)
            pixel[i] = entry >> 8 * i & 255;
        return;
    }
    uint32_t alpha = count == 2 ? stored[1] : stored[3];
    if (form->keyed) {
        bool clear =
            stored[0] == form->key[0] && stored[1] == form->key[1] && stored[2] == form->key[2];
        alpha = clear ? 0 : depth == 16 ? 65535 : 255;
    }
    uint32_t dropped_bits = depth == 16 && form->sample_bytes == 1 ? 8 : 0;
    pixel[0] = stored[0] * form->factor >> dropped_bits;
    pixel[3] = alpha >> dropped_bits;
    pixel[1] = count > 2 ? stored[1] >> dropped_bits : form->samples == 2 ? pixel[3] : pixel[0];
    pixel[2] = count > 2 ? stored[2] >> dropped_bits : pixel[0];
}

#endif
