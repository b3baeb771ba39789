/* Cuts boxes in host memory into the bytes of strips and tiles. */
#ifndef WPX_CPU_ENCODE_CUT_H
#define WPX_CPU_ENCODE_CUT_H

#include "pixel/cut.h"

static inline size_t box_row_bytes(const encode_box *box, cut_rule rule)
{
    return (size_t)box->full_columns * box->samples * rule.size;
}

static inline size_t box_bytes(const encode_box *box, cut_rule rule)
{
    return box_row_bytes(box, rule) * box->full_rows;
}

/* Writes one row of a box to `to`, as the chunk holds it before compression. */
void cpu_cut_row(const encode_box *box, cut_rule rule, uint32_t row, uint8_t *to);

/* Writes one row of a box to `to`, as 8-bit samples. */
void cpu_quantise_row(const encode_box *box, const value_range *range, uint32_t row, uint8_t *to);

/* Returns a box of the same pixels, whose elements of `size` bytes lie in C order at `data`. */
static inline encode_box box_packed_at(encode_box box, uint64_t data, size_t size)
{
    box.data = data;
    box.strides[2] = (int64_t)size;
    box.strides[1] = box.strides[2] * box.samples;
    box.strides[0] = box.strides[1] * box.columns;
    return box;
}

#endif
