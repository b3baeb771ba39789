/* Turns the rows of a decompressed strip or tile into the elements of an array. */
#ifndef WPX_PIXEL_UNPACK_H
#define WPX_PIXEL_UNPACK_H

#include "pixel/element.h"

typedef enum value_storage {
    STORED_BYTES,  /* whole bytes, in either order */
    STORED_PACKED, /* a stream of bits, highest first */
    STORED_PLANES, /* after predictor 3: the row's highest bytes, then its next bytes, and so on */
    STORED_NOWHERE /* there is no chunk: every element is the job's `fill` */
} value_storage;

/* How a row's values are stored. A value is an element, or half of a complex one. */
typedef struct value_format {
    uint32_t row_values;
    /* The stride of predictor 2 if it is undone while placing, and else 0. That is for values
     * narrower than the result's, whose sums cannot be stored in place. */
    uint32_t summed_stride;
    uint8_t storage, bits;
    uint8_t size, parts; /* a value's bytes in the result, and how many make an element */
    bool big_endian;
    bool is_signed; /* a stored integer that may be narrower than the result's */
    bool to_float;  /* a stored integer that is half of a complex number */
    bool float24;
} value_format;

/* Gaps between rows, on the GPU: after each strip of `rows` rows, `bytes` are skipped. */
typedef struct row_gaps {
    uint32_t rows, bytes;
} row_gaps;

/* Puts a box of rows, columns and samples in its place. */
typedef struct place_job {
    uint64_t to;
    int64_t to_row, to_column, to_sample;
    uint64_t from; /* the first row: an address on the CPU, an offset in the workspace on the GPU */
    uint64_t from_row;
    uint64_t fill;
    uint32_t rows, columns, samples;
    uint32_t first, column_step, sample_step; /* within a row, in elements */
    uint32_t first_block, block_rows;
    row_gaps gaps;
    value_format format;
    /* If not 0, the samples are bytes, and the result has their entries in the call's
     * element_table, of this size. */
    uint8_t mapped_size;
} place_job;

/* Undoes a predictor in place: in each row, adds to each value the one `stride` before it. */
typedef struct predictor_job {
    uint64_t data; /* as place_job.from */
    uint64_t pitch;
    uint32_t rows, row_values, stride;
    uint32_t first_block, block_rows;
    row_gaps gaps;
    uint8_t size;
    bool big_endian;
} predictor_job;

PORTABLE uint64_t row_offset(uint32_t row, uint64_t pitch, row_gaps gaps)
{
    return row * pitch + (gaps.bytes ? row / gaps.rows * gaps.bytes : 0);
}

PORTABLE uint64_t load_bytes(const uint8_t *from, uint32_t size, size_t stride, bool big_endian)
{
    uint64_t value = 0;
    for (uint32_t i = 0; i < size; i++)
        value = value << 8 | from[(big_endian ? i : size - 1 - i) * stride];
    return value;
}

PORTABLE void store_bytes_in_order(uint8_t *to, uint64_t value, uint32_t size, bool big_endian)
{
    for (uint32_t i = 0; i < size; i++)
        to[big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

PORTABLE uint64_t load_packed(const uint8_t *row, uint64_t position, uint32_t bits)
{
    const uint8_t *from = row + position / 8;
    uint32_t have = 8 - position % 8;
    uint64_t value = *from & ((1U << have) - 1);
    if (have >= bits)
        return value >> (have - bits);
    while (have < bits) {
        uint32_t more = bits - have < 8 ? bits - have : 8;
        value = value << more | (uint32_t)*++from >> (8 - more);
        have += more;
    }
    return value;
}

/* Returns the float32 bits of a 24-bit float, which has a sign, 7 bits of exponent and 16 of
 * fraction (TIFF Technical Note 3). */
PORTABLE uint32_t widen_float24(uint32_t bits)
{
    uint32_t sign = (bits & 0x800000) << 8, exponent = bits >> 16 & 0x7f, fraction = bits & 0xffff;
    if (exponent == 0)
        return sign | bits_of_float(FLOAT_MULTIPLY((float)fraction, 0x1p-78F));
    return sign | (exponent == 0x7f ? 0xff : exponent + 64) << 23 | fraction << 7;
}

/* Returns value `index` of the row, as the result holds it. */
PORTABLE uint64_t load_value(const uint8_t *row, uint32_t index, value_format format)
{
    uint32_t bytes = format.bits / 8;
    uint64_t value;
    if (format.storage == STORED_PACKED)
        value = load_packed(row, (uint64_t)index * format.bits, format.bits);
    else if (format.storage == STORED_PLANES)
        value = load_bytes(row + index, bytes, format.row_values, true);
    else
        value = load_bytes(row + (size_t)index * bytes, bytes, 1, format.big_endian);
    if (format.float24)
        return widen_float24((uint32_t)value);
    if (format.is_signed)
        value = (uint64_t)((int64_t)(value << (64 - format.bits)) >> (64 - format.bits));
    if (format.to_float)
        return cast_bits((double)(int64_t)value, format.size == 4 ? WPX_FLOAT32 : WPX_FLOAT64,
                         format.size);
    return value;
}

/* Tells whether each row of the box is one run of bytes, the same in the chunk and the result. */
PORTABLE bool is_plain_copy(const place_job *job)
{
    value_format format = job->format;
    int64_t element = (int64_t)format.size * format.parts;
    return !job->mapped_size && format.storage == STORED_BYTES && format.bits == 8 * format.size &&
           !format.to_float && (!format.big_endian || format.size == 1) &&
           (job->samples == 1 || (job->sample_step == 1 && job->to_sample == element)) &&
           job->column_step == job->samples && job->to_column == element * job->samples;
}

PORTABLE uint64_t table_element(const element_table *table, uint32_t sample, uint32_t byte,
                                uint32_t size)
{
    return load_element(
        (const uint8_t *)table + (size_t)(sample % MOST_CHANNELS * 256 + byte) * size, size);
}

/* Does what place_columns does, for plain bytes that are mapped to elements of a constant size. */
PORTABLE_INLINE void map_columns(const place_job *job, const element_table *table,
                                 const uint8_t *from, uint8_t *to, uint32_t column, uint32_t step,
                                 uint32_t size)
{
    for (uint32_t i = column; i < job->columns; i += step)
        for (uint32_t sample = 0; sample < job->samples; sample++) {
            uint32_t byte = from[job->first + i * job->column_step + sample * job->sample_step];
            store_element(to + i * job->to_column + sample * job->to_sample,
                          table_element(table, sample, byte, size), size);
        }
}

/* Places every `step`th column of one row, from `column` on. */
PORTABLE void place_columns(const place_job *job, const element_table *table, const uint8_t *from,
                            uint8_t *to, uint32_t column, uint32_t step)
{
    value_format format = job->format;
    bool plain_bytes = format.storage == STORED_BYTES && format.bits == 8;
    if (plain_bytes && job->mapped_size == 2) {
        map_columns(job, table, from, to, column, step, 2);
        return;
    }
    if (plain_bytes && job->mapped_size == 4) {
        map_columns(job, table, from, to, column, step, 4);
        return;
    }
    for (uint32_t value = 0; value < job->samples * format.parts; value++) {
        uint32_t sample = value / format.parts, part = value % format.parts;
        uint32_t first = job->first + sample * job->sample_step;
        uint8_t *line = to + sample * job->to_sample + (size_t)part * format.size;
        uint32_t stride = format.summed_stride;
        uint32_t summed = stride ? (first * format.parts + part) % stride : 0;
        uint64_t bits = part == 0 && !stride ? job->fill : 0;
        for (uint32_t i = column; i < job->columns; i += step) {
            uint32_t index = (first + i * job->column_step) * format.parts + part;
            for (; stride && summed <= index; summed += stride)
                bits += load_value(from, summed, format);
            if (!stride && format.storage != STORED_NOWHERE)
                bits = load_value(from, index, format);
            if (job->mapped_size)
                store_element(line + i * job->to_column,
                              table_element(table, sample, (uint8_t)bits, job->mapped_size),
                              job->mapped_size);
            else
                store_element(line + i * job->to_column, bits, format.size);
        }
    }
}

#endif
