#include "cpu/encode/cut.h"

#include "pixel/quantise.h"

/* `size` is a constant, so that the loop is vectorised. */
static void subtract(const uint8_t *restrict from, uint8_t *restrict to, size_t bytes, size_t back,
                     uint32_t size)
{
    for (size_t i = back; i < bytes; i += size)
        store_element(to + i, load_element(from + i, size) - load_element(from + i - back, size),
                      size);
}

static void cut_columns(encode_box box, cut_rule rule, uint32_t row, uint32_t first, uint8_t *to)
{
    for (uint32_t column = first; column < box.full_columns; column++)
        cut_pixel(&box, rule, row, column, to);
}

__attribute__((flatten)) void cpu_cut_row(const encode_box *box, cut_rule rule, uint32_t row,
                                          uint8_t *to)
{
    size_t pixel = (size_t)box->samples * rule.size, bytes = box->columns * pixel;
    bool plain = row < box->rows && rule.predictor != 3 && box->strides[1] == (int64_t)pixel &&
                 (box->samples == 1 || box->strides[2] == rule.size);
    if (plain) {
        const uint8_t *from = (const uint8_t *)box->data + row * box->strides[0];
        memcpy(to, from, rule.predictor == 1 ? bytes : pixel);
        if (rule.predictor == 2 && rule.size == 1)
            subtract(from, to, bytes, pixel, 1);
        else if (rule.predictor == 2 && rule.size == 2)
            subtract(from, to, bytes, pixel, 2);
        else if (rule.predictor == 2)
            subtract(from, to, bytes, pixel, rule.size);
    }
    uint32_t done = plain ? box->columns : 0;
    if (rule.size == 1 && rule.predictor == 1)
        cut_columns(*box, (cut_rule){1, 1}, row, done, to);
    else if (rule.size == 4)
        cut_columns(*box, (cut_rule){4, rule.predictor}, row, done, to);
    else
        cut_columns(*box, rule, row, done, to);
}

void cpu_quantise_row(const encode_box *box, const value_range *range, uint32_t row, uint8_t *to)
{
    /* These copies cannot alias `to`. */
    encode_box own = *box;
    value_range values = *range;
    for (uint32_t column = 0; column < own.columns; column++)
        quantise_pixel(&own, &values, row, column, to);
}
