/* Turns a box of an array into the bytes of a strip or tile, before compression. */
#ifndef WPX_PIXEL_CUT_H
#define WPX_PIXEL_CUT_H

#include "pixel/element.h"

/* A box of an array, whose pixels become one file, strip or tile. */
typedef struct encode_box {
    uint64_t data;      /* the address of the first element */
    int64_t strides[3]; /* in bytes: to the next row, column and sample */
    uint32_t rows, columns, samples;
    /* The size that is encoded. Beyond the box lie zeros, or for JPEG its last row and column. */
    uint32_t full_rows, full_columns;
} encode_box;

typedef struct cut_rule {
    uint8_t size;      /* of an element, 1 to 16 bytes */
    uint8_t predictor; /* TIFF's number: 1 for none, or 2 or 3 if `size` is at most 8 */
} cut_rule;

/* The values of a box that stand for the samples 0 and 255 are `low` and `low + span`. */
typedef struct value_range {
    double low;
    float span;
    wpx_dtype dtype;
    uint32_t size; /* of an element */
} value_range;

PORTABLE uint64_t box_value(const encode_box *box, uint32_t size, uint32_t row, int64_t column,
                            uint32_t sample, uint32_t part)
{
    if (row >= box->rows || (uint64_t)column >= box->columns)
        return 0;
    int64_t offset = row * box->strides[0] + column * box->strides[1] + sample * box->strides[2];
    return load_element((const uint8_t *)box->data + offset + (size_t)part * size, size);
}

/* Writes one pixel's share of the row at `to`, in little-endian order. */
PORTABLE void cut_pixel(const encode_box *box, cut_rule rule, uint32_t row, uint32_t column,
                        uint8_t *to)
{
    /* A complex128 goes as two values. */
    uint32_t parts = rule.size > 8 ? 2 : 1, size = rule.size / parts;
    size_t values = (size_t)box->full_columns * box->samples;
    for (uint32_t sample = 0; sample < box->samples; sample++) {
        size_t place = (size_t)column * box->samples + sample;
        uint64_t value = box_value(box, size, row, column, sample, 0), before = 0;
        if (rule.predictor != 1)
            before = box_value(box, size, row, (int64_t)column - 1, sample, 0);
        if (rule.predictor != 3) {
            store_element(to + place * rule.size, value - before, size);
            if (parts == 2)
                store_element(to + place * rule.size + size,
                              box_value(box, size, row, column, sample, 1), size);
            continue;
        }
        /* Predictor 3 stores planes of bytes, the highest first. Each plane's differences go on
         * from the end of the plane before. */
        if (column == 0)
            before = box_value(box, size, row, box->full_columns - 1, sample, 0) >> 8;
        for (uint32_t byte = 0; byte < size; byte++)
            to[(size - 1 - byte) * values + place] =
                (uint8_t)((value >> 8 * byte) - (before >> 8 * byte));
    }
}

#endif
