/* Mode, scaling and dtype for an array of any shape and dtype: the second pass over a TIFF's
 * samples, where they are not the result already. */
#ifndef WPX_PIXEL_CONVERT_H
#define WPX_PIXEL_CONVERT_H

#include "pixel/element.h"

typedef enum colour_model {
    MODEL_NONE, /* no mode: the channels stay as they are */
    MODEL_GREY,
    MODEL_INVERTED_GREY,
    MODEL_PALETTE,
    MODEL_RGB,
    MODEL_CMYK
} colour_model;

/* An axis other than the channels'. Outside `inside` steps from `before` on, the result is fill. */
typedef struct convert_axis {
    int64_t length, before, inside;
    int64_t from_stride, to_stride;
} convert_axis;

typedef struct convert_job {
    uint64_t from, to; /* `from` is the first pixel inside */
    int64_t from_channel, to_channel;
    uint64_t pixels;
    int axis_count;
    convert_axis axes[WPX_MAX_DIMS];
    uint32_t from_channels, to_channels;
    wpx_dtype from_dtype, to_dtype;
    wpx_dtype mode_dtype; /* of the values after the mode */
    uint32_t from_size, to_size;
    uint32_t bits, mode_bits;
    colour_model model;
    bool alpha, premultiplied; /* the channel after the colours */
    bool copies;      /* the mode only repeats channels or adds alpha, and nothing else changes */
    bool unscaled;    /* it is resized next, and scaled after that */
    uint64_t palette; /* the address of 3 << bits 16-bit entries */
    double fill;
} convert_job;

/* The same for all of a call. */
typedef struct convert_rule {
    bool arithmetic, unit;
    float factor;
    const float *mean, *std; /* for each channel, or with `step` 0 for all */
    uint32_t step;
} convert_rule;

PORTABLE bool is_float(wpx_dtype dtype)
{
    return dtype >= WPX_FLOAT16 && dtype <= WPX_FLOAT64;
}

PORTABLE double float16_value(uint32_t bits)
{
    uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31  ? (fraction ? (double)NAN : (double)INFINITY)
                  : exponent == 0 ? fraction * 0x1p-24
                                  : (double)((uint64_t)(1024 + fraction) << exponent) * 0x1p-25;
    return bits & 0x8000 ? -size : size;
}

/* The upper half of a float32. Only the caller's decoder gives these. */
PORTABLE double bfloat16_value(uint32_t bits)
{
    uint32_t wide = bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

PORTABLE double element_value(const void *from, wpx_dtype dtype, uint32_t size)
{
    if (dtype == WPX_FLOAT32)
        return *(const float *)from;
    if (dtype == WPX_FLOAT64)
        return *(const double *)from;
    uint64_t bits = load_element(from, size);
    if (dtype == WPX_FLOAT16)
        return float16_value((uint32_t)bits);
    if (dtype == WPX_BFLOAT16)
        return bfloat16_value((uint32_t)bits);
    if (is_signed_integer(dtype))
        return (double)((int64_t)(bits << (64 - 8 * size)) >> (64 - 8 * size));
    return (double)bits;
}

/* White, and opaque. */
PORTABLE double full_value(wpx_dtype dtype, uint32_t bits)
{
    return is_float(dtype) ? 1 : (double)(UINT64_MAX >> (64 - bits) >> is_signed_integer(dtype));
}

/* Red, green, blue and alpha, as Pillow gives them for 8 bits. */
PORTABLE void model_to_rgba(const convert_job *job, const uint8_t *from, double rgba[4])
{
    uint32_t colours = job->model == MODEL_CMYK ? 4 : job->model == MODEL_RGB ? 3 : 1;
    double full = full_value(job->mode_dtype, job->mode_bits), values[5] = {0};
    bool whole = !is_float(job->mode_dtype);
    for (uint32_t i = 0; i < 5; i++) {
        if (i < colours + job->alpha)
            values[i] =
                element_value(from + i * job->from_channel, job->from_dtype, job->from_size);
        if (job->bits != job->mode_bits && (job->model != MODEL_PALETTE || i > 0))
            values[i] = floor(values[i] * full / full_value(job->from_dtype, job->bits) + 0.5);
    }
    rgba[3] = !job->alpha ? full : colours == 1 ? values[1] : colours == 3 ? values[3] : values[4];
    for (uint32_t i = 0; i < 3; i++) {
        double value = colours == 1 ? values[0] : values[i];
        if (job->model == MODEL_PALETTE) {
            value = ((const uint16_t *)job->palette)[((size_t)i << job->bits) + (size_t)value] >> 8;
        } else if (job->model == MODEL_INVERTED_GREY) {
            value = full - value;
        } else if (job->model == MODEL_CMYK) {
            double white = full - values[3], ink = value * white / full;
            value = white - (whole ? floor(ink + 0.5) : ink);
        }
        if (job->premultiplied && rgba[3] != full) {
            value = rgba[3] == 0 ? 0 : value * full / rgba[3];
            value = whole ? fmin(floor(value), full) : value;
        }
        rgba[i] = value;
    }
    if (job->to_channels == 1 && (colours > 1 || job->model == MODEL_PALETTE)) {
        double luma = (19595 * rgba[0] + 38470 * rgba[1] + 7471 * rgba[2]) / 65536;
        rgba[0] = whole ? floor(luma + 0.5) : luma;
    }
}

/* Of a sample of this dtype and depth. */
PORTABLE double converted_value(const convert_rule *rule, double value, uint32_t channel,
                                wpx_dtype dtype, uint32_t bits)
{
    if (!rule->arithmetic)
        return value;
    float divisor = rule->unit && !is_float(dtype) ? (float)(UINT64_MAX >> (64 - bits)) : 1;
    return normalised((float)value, rule->factor, divisor, rule->mean[(size_t)channel * rule->step],
                      rule->std[(size_t)channel * rule->step]);
}

PORTABLE void convert_pixel(const convert_job *job, const convert_rule *rule, uint64_t pixel)
{
    int64_t from_offset = 0, to_offset = 0;
    bool inside = true;
    for (int i = job->axis_count - 1; i >= 0; i--) {
        const convert_axis *axis = &job->axes[i];
        int64_t index = (int64_t)(pixel % (uint64_t)axis->length);
        pixel /= (uint64_t)axis->length;
        inside &= index >= axis->before && index < axis->before + axis->inside;
        from_offset += (index - axis->before) * axis->from_stride;
        to_offset += index * axis->to_stride;
    }
    const uint8_t *from = (const uint8_t *)(job->from + (uint64_t)from_offset);
    double rgba[4] = {0};
    if (inside && job->model != MODEL_NONE)
        model_to_rgba(job, from, rgba);
    for (uint32_t i = 0; i < job->to_channels; i++) {
        double value = job->fill;
        if (inside && job->model == MODEL_NONE)
            value = element_value(from + i * job->from_channel, job->from_dtype, job->from_size);
        else if (inside)
            value = i == 0 ? rgba[0] : i == 1 ? rgba[1] : i == 2 ? rgba[2] : rgba[3];
        if (!job->unscaled)
            value = converted_value(rule, value, i, job->mode_dtype, job->mode_bits);
        uint64_t bits = cast_bits(value, job->to_dtype, job->to_size);
        /* A double cannot hold every 64-bit integer. */
        if (inside && job->copies && (i < 3 || job->alpha)) {
            uint32_t channel = job->model == MODEL_RGB ? i : i / 3;
            bits = load_element(from + channel * job->from_channel, job->from_size);
        }
        store_element((uint8_t *)job->to + to_offset + i * job->to_channel, bits, job->to_size);
    }
}

#endif
