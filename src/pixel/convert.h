/* Applies mode, scaling and dtype to an array of any shape and dtype. This is the second pass over
 * a slice's samples, where they are not the result already. */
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

/* An axis other than the channels'. Of its `length` pixels, the `inside` ones from `before` on come
 * from samples, and the others are fill. */
typedef struct convert_axis {
    int64_t length, before, inside;
    int64_t from_stride, to_stride;
} convert_axis;

typedef struct convert_job {
    uint64_t from, to; /* `from` is the first pixel inside */
    int64_t from_channel, to_channel;
    uint64_t pixels;
    int axis_count;
    uint32_t from_channels, to_channels;
    wpx_dtype from_dtype, to_dtype;
    wpx_dtype mode_dtype; /* the dtype of the values after the mode */
    uint32_t from_size, to_size;
    uint32_t bits, mode_bits;
    colour_model model;
    bool alpha, premultiplied; /* alpha is the channel after the colours */
    bool composites;           /* the colours are laid on the background */
    uint8_t background[3];
    bool copies;      /* samples stay, or a mode only repeats them or adds alpha; see exact_cast */
    bool unscaled;    /* scaling is left to the resize that follows */
    bool to_floats;   /* each element is a float of up to 32 bits, made of one uint8 or uint16 */
    uint64_t palette; /* the address of 3 << bits 16-bit entries */
    double fill;
    uint64_t fill_bits; /* `fill` as an element of the result, used without arithmetic */
    convert_axis axes[WPX_MAX_DIMS];
} convert_job;

/* The scaling and normalising that all arrays of a call share. */
typedef struct convert_rule {
    bool arithmetic, to_unit_range;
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

/* Returns the value of a bfloat16, the upper half of a float32. Only a caller's decoder gives
 * one. */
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

/* Returns the value that means white, or opaque: 1 for floats, and else the largest of `bits`
 * bits. */
PORTABLE double full_value(wpx_dtype dtype, uint32_t bits)
{
    return is_float(dtype) ? 1 : (double)(UINT64_MAX >> (64 - bits) >> is_signed_integer(dtype));
}

/* Converts a pixel to red, green, blue and alpha, as Pillow does for 8 bits. For a result of one
 * channel, rgba[0] is the luma. */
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
        if (job->composites) {
            double behind = job->background[i] * full / 255;
            value = (value * rgba[3] + behind * (full - rgba[3])) / full;
            value = whole ? floor(value + 0.5) : value;
        }
        rgba[i] = value;
    }
    rgba[3] = job->composites ? full : rgba[3];
    if (job->to_channels == 1 && (colours > 1 || job->composites || job->model == MODEL_PALETTE)) {
        double luma = (19595 * rgba[0] + 38470 * rgba[1] + 7471 * rgba[2]) / 65536;
        rgba[0] = whole ? floor(luma + 0.5) : luma;
    }
}

PORTABLE float divisor_of(const convert_rule *rule, wpx_dtype dtype, uint32_t bits)
{
    return rule->to_unit_range && !is_float(dtype) ? (float)(UINT64_MAX >> (64 - bits)) : 1;
}

/* Returns the value of a sample of this dtype and depth, scaled and normalised by the rule. */
PORTABLE double converted_value(const convert_rule *rule, double value, uint32_t channel,
                                wpx_dtype dtype, uint32_t bits)
{
    if (!rule->arithmetic)
        return value;
    return normalised((float)value, rule->factor, divisor_of(rule, dtype, bits),
                      rule->mean[(size_t)channel * rule->step],
                      rule->std[(size_t)channel * rule->step]);
}

/* Converts and stores one pixel. If `from` is NULL, the pixel is fill. */
PORTABLE void convert_pixel(const convert_job *job, const convert_rule *rule, const uint8_t *from,
                            uint8_t *to)
{
    double rgba[4] = {0};
    if (from && job->model != MODEL_NONE)
        model_to_rgba(job, from, rgba);
    for (uint32_t i = 0; i < job->to_channels; i++) {
        double value = job->fill;
        if (from && job->model == MODEL_NONE)
            value = element_value(from + i * job->from_channel, job->from_dtype, job->from_size);
        else if (from)
            value = i == 0 ? rgba[0] : i == 1 ? rgba[1] : i == 2 ? rgba[2] : rgba[3];
        if (!job->unscaled)
            value = converted_value(rule, value, i, job->mode_dtype, job->mode_bits);
        uint64_t bits = cast_bits(value, job->to_dtype, job->to_size);
        /* A double cannot hold every 64-bit integer. */
        if (from && job->copies && (i < 3 || job->alpha || job->model == MODEL_NONE)) {
            uint32_t channel = job->model == MODEL_GREY ? i / 3 : i;
            bits = exact_cast(load_element(from + channel * job->from_channel, job->from_size),
                              job->from_dtype, job->to_dtype);
        } else if (!from && is_wide_integer(job->to_dtype) &&
                   (job->unscaled || !rule->arithmetic)) {
            bits = job->fill_bits;
        }
        store_element(to + i * job->to_channel, bits, job->to_size);
    }
}

/* Pixels at even distances in one row, which are all samples or all fill. */
typedef struct pixel_run {
    const uint8_t *from; /* NULL for fill */
    uint8_t *to;
    int64_t from_stride, to_stride;
    uint32_t count;
} pixel_run;

/* Returns the longest run of every `step`th pixel, from `pixel` on, within `most` pixels. */
PORTABLE pixel_run run_at(const convert_job *job, uint64_t pixel, uint32_t most, uint32_t step)
{
    pixel_run run = {NULL, (uint8_t *)job->to, 0, 0, 1};
    int64_t from = 0;
    bool inside = true;
    for (int i = job->axis_count - 1; i >= 0; i--) {
        const convert_axis *axis = &job->axes[i];
        int64_t index = (int64_t)(pixel % (uint64_t)axis->length),
                end = axis->before + axis->inside;
        pixel /= (uint64_t)axis->length;
        inside &= index >= axis->before && index < end;
        from += (index - axis->before) * axis->from_stride;
        run.to += index * axis->to_stride;
        if (i == job->axis_count - 1) {
            int64_t left = (index < axis->before ? axis->before
                            : inside             ? end
                                                 : axis->length) -
                           index;
            run.count = ((left < most ? (uint32_t)left : most) + step - 1) / step;
            run.from_stride = axis->from_stride * step;
            run.to_stride = axis->to_stride * step;
        }
    }
    run.from = inside ? (const uint8_t *)(job->from + (uint64_t)from) : NULL;
    return run;
}

/* Converts a run as convert_pixel would, for a job that is `to_floats`. Inlined with a constant
 * size and dtype, it has no choices left to make. */
PORTABLE_INLINE void make_floats(const convert_job *job, const convert_rule *rule, pixel_run run,
                                 uint32_t from_size, wpx_dtype dtype)
{
    bool arithmetic = rule->arithmetic;
    float factor = rule->factor, divisor = divisor_of(rule, job->mode_dtype, job->mode_bits);
    for (size_t channel = 0; channel < job->to_channels; channel++) {
        const uint8_t *from =
            run.from + (job->model == MODEL_GREY ? 0 : channel * job->from_channel);
        uint8_t *to = run.to + (int64_t)channel * job->to_channel;
        float mean = arithmetic ? rule->mean[channel * rule->step] : 0;
        float std = arithmetic ? rule->std[channel * rule->step] : 1;
        for (uint32_t i = 0; i < run.count; i++, from += run.from_stride, to += run.to_stride) {
            float value = (float)(uint32_t)load_element(from, from_size);
            value = arithmetic ? normalised(value, factor, divisor, mean, std) : value;
            if (dtype == WPX_FLOAT32)
                *(float *)to = value;
            else
                *(uint16_t *)to =
                    (uint16_t)(dtype == WPX_FLOAT16 ? float16_bits(value) : bfloat16_bits(value));
        }
    }
}

PORTABLE_INLINE void make_floats_of(const convert_job *job, const convert_rule *rule, pixel_run run,
                                    uint32_t from_size)
{
    if (job->to_dtype == WPX_FLOAT32)
        make_floats(job, rule, run, from_size, WPX_FLOAT32);
    else if (job->to_dtype == WPX_FLOAT16)
        make_floats(job, rule, run, from_size, WPX_FLOAT16);
    else
        make_floats(job, rule, run, from_size, WPX_BFLOAT16);
}

/* Converts every `step`th pixel from `first` to `end`, which are less than 2^31 apart. */
PORTABLE void convert_pixels(const convert_job *job, const convert_rule *rule, uint64_t first,
                             uint64_t end, uint32_t step)
{
    end = end < job->pixels ? end : job->pixels;
    for (uint64_t pixel = first; pixel < end;) {
        pixel_run run = run_at(job, pixel, (uint32_t)(end - pixel), step);
        pixel += (uint64_t)run.count * step;
        if (run.from && job->to_floats && job->from_size == 1)
            make_floats_of(job, rule, run, 1);
        else if (run.from && job->to_floats)
            make_floats_of(job, rule, run, 2);
        else
            for (int64_t i = 0; i < run.count; i++)
                convert_pixel(job, rule, run.from ? run.from + i * run.from_stride : NULL,
                              run.to + i * run.to_stride);
    }
}

#endif
