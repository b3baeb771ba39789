/* Turns a sample into an element of the result: scaling, normalising and the cast. */
#ifndef WPX_PIXEL_ELEMENT_H
#define WPX_PIXEL_ELEMENT_H

#include <math.h>
#include <string.h>

#include "pixel/portable.h"
#include "warpix.h"

/* How a sample is scaled: (sample * factor / divisor - mean) / std, each step in float32. The
 * divisor is 2^bits - 1 with `to_unit_range`, else 1. */
typedef struct value_rule {
    bool to_unit_range;
    float factor;
    float mean[MOST_CHANNELS], std[MOST_CHANNELS];
} value_rule;

/* Where an image's elements go. Layout and orientation are both in the strides, which are bytes
 * per step in the decoded image. */
typedef struct pixel_target {
    uint64_t address;
    int64_t row_stride, column_stride, channel_stride;
    wpx_dtype dtype;
    uint32_t element_size;
} pixel_target;

/* The elements for 8-bit samples, [channel][sample], in the first 256 * MOST_CHANNELS *
 * element_size bytes. A call computes them once, and both routes look them up. */
typedef union element_table {
    uint8_t u8[MOST_CHANNELS * 256];
    uint16_t u16[MOST_CHANNELS * 256];
    uint32_t u32[MOST_CHANNELS * 256];
    uint64_t u64[MOST_CHANNELS * 256];
} element_table;

PORTABLE uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Drops the low `count` bits, rounding half to even. */
PORTABLE uint32_t round_off(uint32_t bits, int count)
{
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

PORTABLE uint32_t float16_bits(float value)
{
    uint32_t bits = bits_of_float(value), sign = bits >> 16 & 0x8000, size = bits & 0x7fffffff;
    if (size > 0x7f800000)
        return 0x7e00;
    if (size >= 0x47800000) /* 65536; what lies just below rounds up to infinity by itself */
        return sign | 0x7c00;
    if (size < 0x38800000) /* 2^-14: a whole number of 2^-24 */
        return sign | (uint32_t)rintf(fabsf(value) * 16777216.0F);
    return sign | round_off(size - ((127 - 15) << 23), 13);
}

PORTABLE uint32_t bfloat16_bits(float value)
{
    uint32_t bits = bits_of_float(value);
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : round_off(bits, 16);
}

/* Returns the value as an integer of `size` bytes. It rounds half to even and saturates, and NaN
 * gives 0. */
PORTABLE uint64_t integer_bits(double value, uint32_t size, bool is_signed)
{
    uint64_t most = UINT64_MAX >> (64 - 8 * size + is_signed);
    double limit = 2.0 * (double)((most >> 1) + 1), whole = rint(value);
    if (whole >= limit)
        return most;
    if (whole > 0)
        return (uint64_t)whole;
    if (is_signed && whole < 0)
        return whole <= -limit ? ~most : (uint64_t)(int64_t)whole;
    return 0;
}

PORTABLE bool is_signed_integer(wpx_dtype dtype)
{
    return dtype == WPX_INT8 || dtype == WPX_INT16 || dtype == WPX_INT32 || dtype == WPX_INT64;
}

/* Returns the value as an element of `dtype`, in the low bits. */
PORTABLE uint64_t cast_bits(double value, wpx_dtype dtype, uint32_t size)
{
    if (dtype == WPX_FLOAT16)
        return float16_bits((float)value);
    if (dtype == WPX_BFLOAT16)
        return bfloat16_bits((float)value);
    if (dtype == WPX_FLOAT32)
        return bits_of_float((float)value);
    if (dtype == WPX_FLOAT64) {
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        return bits;
    }
    return integer_bits(value, size, is_signed_integer(dtype));
}

PORTABLE bool is_wide_integer(wpx_dtype dtype)
{
    return dtype == WPX_INT64 || dtype == WPX_UINT64;
}

/* Tells whether exact_cast serves these dtypes. Between 64-bit integers, a double would lose
 * bits. */
PORTABLE bool casts_exactly(wpx_dtype from, wpx_dtype to)
{
    return from == to || (is_wide_integer(from) && is_wide_integer(to));
}

/* Casts between dtypes that casts_exactly accepts, without a double. Saturates, as cast_bits
 * does. */
PORTABLE uint64_t exact_cast(uint64_t bits, wpx_dtype from, wpx_dtype to)
{
    if (from == to || bits <= INT64_MAX)
        return bits;
    return to == WPX_INT64 ? INT64_MAX : 0;
}

PORTABLE float normalised(float value, float factor, float divisor, float mean, float std)
{
    return FLOAT_DIVIDE(FLOAT_SUBTRACT(FLOAT_DIVIDE(FLOAT_MULTIPLY(value, factor), divisor), mean),
                        std);
}

PORTABLE uint64_t element_bits(const value_rule *rule, uint32_t sample, int channel, int bits,
                               wpx_dtype dtype, uint32_t size)
{
    float divisor = rule->to_unit_range ? (float)((1U << bits) - 1) : 1;
    return cast_bits(
        normalised((float)sample, rule->factor, divisor, rule->mean[channel], rule->std[channel]),
        dtype, size);
}

PORTABLE uint64_t load_element(const void *from, uint32_t size)
{
    if (size == 1)
        return *(const uint8_t *)from;
    if (size == 2)
        return *(const uint16_t *)from;
    return size == 4 ? *(const uint32_t *)from : *(const uint64_t *)from;
}

PORTABLE void store_element(void *to, uint64_t bits, uint32_t size)
{
    if (size == 1)
        *(uint8_t *)to = (uint8_t)bits;
    else if (size == 2)
        *(uint16_t *)to = (uint16_t)bits;
    else if (size == 4)
        *(uint32_t *)to = (uint32_t)bits;
    else
        *(uint64_t *)to = bits;
}

/* Converts and stores one pixel of any depth, without the table. */
PORTABLE void store_pixel(const value_rule *rule, const pixel_target *target, int64_t row,
                          int64_t column, const uint32_t pixel[MOST_CHANNELS], int channels,
                          int bits)
{
    uint8_t *to =
        (uint8_t *)target->address + row * target->row_stride + column * target->column_stride;
    for (int i = 0; i < MOST_CHANNELS; i++)
        if (i < channels)
            store_element(
                to + i * target->channel_stride,
                element_bits(rule, pixel[i], i, bits, target->dtype, target->element_size),
                target->element_size);
}

#endif
