/* Computes a pyramid's next level: each element comes from up to 2 x 2 of the level before. */
#ifndef WPX_PIXEL_REDUCE_H
#define WPX_PIXEL_REDUCE_H

#include "pixel/convert.h"

enum { REDUCE_THREADS = 256 };

/* How values are averaged or picked. A value is an element, or half of a complex one. */
typedef struct reduce_rule {
    wpx_dtype dtype; /* of a value */
    uint32_t size, parts;
    bool nearest, is_float, has_nodata;
    uint64_t nodata; /* a value's bits */
} reduce_rule;

typedef struct reduce_job {
    reduce_rule rule;
    const uint8_t *from;
    int64_t strides[4];              /* in bytes: to the next plane, row, column and sample */
    uint32_t rows, columns, samples; /* of `from` */
    uint8_t *to;                     /* C-ordered */
    uint64_t pixels;                 /* of `to` */
} reduce_job;

PORTABLE double reduce_float(const reduce_rule *rule, uint64_t bits)
{
    if (rule->size == 2)
        return float16_value((uint32_t)bits);
    if (rule->size == 4) {
        uint32_t low = (uint32_t)bits;
        float single;
        memcpy(&single, &low, sizeof single);
        return single;
    }
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PORTABLE bool is_nodata(const reduce_rule *rule, uint64_t bits)
{
    if (!rule->has_nodata || !rule->is_float)
        return rule->has_nodata && bits == rule->nodata;
    double value = reduce_float(rule, bits), nodata = reduce_float(rule, rule->nodata);
    return value == nodata || (value != value && nodata != nodata);
}

/* Returns the mean of up to 2 x 2 values, leaving out nodata. It sums quarters, so that no sum
 * overflows. Integers round half up. */
PORTABLE uint64_t mean_value(const reduce_rule *rule, const uint8_t *from, int64_t row_stride,
                             int64_t column_stride, uint32_t rows, uint32_t columns)
{
    uint64_t sign = is_signed_integer(rule->dtype) ? (uint64_t)1 << (8 * rule->size - 1) : 0;
    uint64_t quarters = 0, kept = rule->nodata;
    uint32_t rest = 0, count = 0;
    double sum = 0;
    for (uint32_t row = 0; row < rows; row++)
        for (uint32_t column = 0; column < columns; column++) {
            uint64_t bits =
                load_element(from + row * row_stride + column * column_stride, rule->size);
            if (is_nodata(rule, bits))
                continue;
            kept = bits;
            count++;
            quarters += (bits ^ sign) >> 2;
            rest += (uint32_t)(bits & 3);
            if (rule->is_float)
                sum += reduce_float(rule, bits) / 4;
        }
    if (count <= 1)
        return kept;
    uint64_t mean;
    if (rule->is_float)
        mean = cast_bits(sum == sum ? sum / count * 4 : (double)NAN, rule->dtype, rule->size);
    else if (count == 4)
        mean = (quarters + (rest + 2) / 4) ^ sign;
    else
        mean = (quarters / count * 4 + (quarters % count * 4 + rest + count / 2) / count) ^ sign;
    /* A mean that equals nodata would make a hole, so one of the values stands in for it. */
    return is_nodata(rule, mean) ? kept : mean;
}

/* Writes one pixel of the next level. `line` counts the rows of `to` through all planes. */
PORTABLE void reduce_pixel(const reduce_job *job, uint64_t line, uint32_t column)
{
    const reduce_rule *rule = &job->rule;
    uint32_t height = (job->rows + 1) / 2, width = (job->columns + 1) / 2;
    uint32_t row = (uint32_t)(line % height);
    const uint8_t *from = job->from + (int64_t)(line / height) * job->strides[0] +
                          row * job->strides[1] * 2 + column * job->strides[2] * 2;
    uint8_t *to = job->to + (line * width + column) * job->samples * rule->parts * rule->size;
    uint32_t rows = 2 * row + 1 < job->rows ? 2 : 1,
             columns = 2 * column + 1 < job->columns ? 2 : 1;
    for (uint32_t sample = 0; sample < job->samples; sample++)
        for (uint32_t part = 0; part < rule->parts; part++, to += rule->size) {
            const uint8_t *first = from + sample * job->strides[3] + (size_t)part * rule->size;
            store_element(to,
                          rule->nearest ? load_element(first, rule->size)
                                        : mean_value(rule, first, job->strides[1], job->strides[2],
                                                     rows, columns),
                          rule->size);
        }
}

#endif
