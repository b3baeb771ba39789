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

#endif
