/* A pass of a resize: it filters along one axis, or only picks pixels. The last pass also crops,
 * pads, mirrors, scales and casts. 8-bit samples are filtered in Pillow's fixed point, and all
 * others as it filters floats. */
#ifndef WPX_PIXEL_RESAMPLE_H
#define WPX_PIXEL_RESAMPLE_H

#include "pixel/colour.h"
#include "pixel/convert.h"
#include "pixel/weights.h"

/* A pass is cut into square zones of this side. */
#define PASS_ZONE 32U

/* One axis of a pass: the one `along` which it filters, or the one `across` it. */
typedef struct pass_axis {
    uint64_t spans; /* the address of `count` tap_spans; if 0, pixel i is made from i */
    int64_t from_stride, to_stride;
    int64_t shift;   /* added to a span's pixel numbers, gives those at `from` */
    uint32_t inside; /* how many pixels lie at `from`; all others are fill */
    /* The pass writes `length` pixels: `before` zeros, `count` that it computes, and more zeros. */
    uint32_t length, before, count;
} pass_axis;

typedef struct pass_job {
    pass_axis along, across;
    uint64_t from, to;
    uint64_t weights; /* for `along`; 0 if it only picks */
    uint64_t damage;  /* the address of a word that, unless it is 0, calls the pass off; or 0 */
    int64_t from_channel, to_channel;
    double fill;
    uint64_t fill_bits; /* `fill` as an element of the result, used without arithmetic */
    uint32_t channels, first_block;
    uint8_t from_dtype, to_dtype, from_size, to_size;
    uint8_t sample_dtype, sample_bits; /* before the first pass */
    bool vertical;                     /* `along` counts rows */
    bool last;
    bool premultiplies, divides; /* by alpha, the last channel: before and after the filter */
    /* A `simple` job has 1, 3 or 4 channels of 8 bits, no fill and no alpha. Both routes have
     * quicker code for it. Its channels lie side by side, unless they are `apart`. Between two
     * simple passes, a pixel of several channels takes a word, and `from_words` is set. */
    bool simple, apart, from_words;
} pass_job;

/* The scaling and the element table that all passes of a call share. */
typedef struct pass_rule {
    convert_rule values;
    const element_table *table;
} pass_rule;

PORTABLE uint32_t pass_rows(const pass_job *job)
{
    return job->vertical ? job->along.length : job->across.length;
}

PORTABLE uint32_t pass_columns(const pass_job *job)
{
    return job->vertical ? job->across.length : job->along.length;
}

/* What a pixel of the pass is made from. */
typedef struct pass_taps {
    int64_t first, line; /* along and across, at `from` */
    uint32_t count;      /* 0 on the border */
    uint32_t index;      /* the pixel's index among the weights */
    uint8_t *to;
} pass_taps;

PORTABLE tap_span span_at(const pass_axis *axis, uint32_t index)
{
    tap_span own = {index, 1};
    return axis->spans ? ((const tap_span *)axis->spans)[index] : own;
}

PORTABLE const uint8_t *pass_address(const pass_job *job, int64_t along, int64_t across)
{
    return (const uint8_t *)(job->from + (uint64_t)(along * job->along.from_stride +
                                                    across * job->across.from_stride));
}

PORTABLE uint8_t *pass_target(const pass_job *job, uint32_t along, uint32_t across)
{
    return (uint8_t *)job->to + along * job->along.to_stride + across * job->across.to_stride;
}

PORTABLE pass_taps taps_at(const pass_job *job, uint32_t row, uint32_t column)
{
    uint32_t along = job->vertical ? row : column, across = job->vertical ? column : row;
    pass_taps taps = {0, 0, 0, along - job->along.before, pass_target(job, along, across)};
    across -= job->across.before;
    if (taps.index < job->along.count && across < job->across.count) {
        tap_span span = span_at(&job->along, taps.index);
        taps.first = span.first + job->along.shift;
        taps.line = span_at(&job->across, across).first + job->across.shift;
        taps.count = span.count;
    }
    return taps;
}

PORTABLE const uint8_t *tap_address(const pass_job *job, const pass_taps *taps, uint32_t tap)
{
    return pass_address(job, taps->first + tap, taps->line);
}

PORTABLE bool tap_is_inside(const pass_job *job, const pass_taps *taps, uint32_t tap)
{
    return (uint64_t)(taps->first + tap) < job->along.inside &&
           (uint64_t)taps->line < job->across.inside;
}

#define WEIGHT_HALF (1 << (WEIGHT_FRACTION_BITS - 1))

PORTABLE uint32_t filter_byte(const pass_job *job, const pass_taps *taps, uint32_t channel)
{
    uint32_t alpha = job->channels - 1, fill = (uint32_t)job->fill;
    int sum = WEIGHT_HALF;
    for (uint32_t tap = 0; tap < taps->count; tap++) {
        const uint8_t *pixel = tap_address(job, taps, tap);
        bool inside = tap_is_inside(job, taps, tap);
        uint32_t value = inside ? pixel[channel * job->from_channel] : fill;
        if (job->premultiplies && channel != alpha) {
            uint32_t product = value * (inside ? pixel[alpha * job->from_channel] : fill) + 128;
            value = (product + (product >> 8)) >> 8;
        }
        sum += (int)value *
               ((const int32_t *)job->weights)[(size_t)tap * job->along.count + taps->index];
    }
    return clamp_to_byte(sum >> WEIGHT_FRACTION_BITS);
}

/* Returns one channel of a pixel, filtered in double. `dtype` and `size` are the job's, passed as
 * constants where that pays. */
PORTABLE double filter_number(const pass_job *job, const pass_taps *taps, uint32_t channel,
                              wpx_dtype dtype, uint32_t size)
{
    double sum = 0;
    for (uint32_t tap = 0; tap < taps->count; tap++) {
        const uint8_t *sample = tap_address(job, taps, tap) + channel * job->from_channel;
        sum += (tap_is_inside(job, taps, tap) ? element_value(sample, dtype, size) : job->fill) *
               ((const double *)job->weights)[(size_t)tap * job->along.count + taps->index];
    }
    return sum;
}

/* Tells whether a float32 holds every sample of `dtype`, and so serves between the passes. */
PORTABLE bool resizes_in_float32(wpx_dtype dtype)
{
    return dtype <= WPX_INT16 || dtype == WPX_FLOAT16 || dtype == WPX_FLOAT32;
}

PORTABLE double filter_channel(const pass_job *job, const pass_taps *taps, uint32_t channel)
{
    wpx_dtype dtype = (wpx_dtype)job->from_dtype;
    if (dtype == WPX_UINT8)
        return filter_byte(job, taps, channel);
    double sum = dtype == WPX_UINT16    ? filter_number(job, taps, channel, WPX_UINT16, 2)
                 : dtype == WPX_FLOAT32 ? filter_number(job, taps, channel, WPX_FLOAT32, 4)
                                        : filter_number(job, taps, channel, dtype, job->from_size);
    return resizes_in_float32((wpx_dtype)job->sample_dtype) ? (double)(float)sum : sum;
}

/* Computes and stores one pixel of a pass. It serves any job, simple or not. */
PORTABLE void resample_pixel(const pass_job *job, const convert_rule *rule, uint32_t row,
                             uint32_t column)
{
    pass_taps taps = taps_at(job, row, column);
    bool picked = !job->weights && taps.count && tap_is_inside(job, &taps, 0);
    uint32_t alpha = job->divides && job->weights ? filter_byte(job, &taps, job->channels - 1) : 0;
    wpx_dtype to_dtype = (wpx_dtype)job->to_dtype;
    for (uint32_t i = 0; i < job->channels; i++) {
        const uint8_t *sample = tap_address(job, &taps, 0) + i * job->from_channel;
        double value = picked ? element_value(sample, (wpx_dtype)job->from_dtype, job->from_size)
                       : job->weights ? filter_channel(job, &taps, i)
                       : taps.count   ? job->fill
                                      : 0;
        if (alpha > 0 && i < job->channels - 1)
            value = clamp_to_byte((int)(255 * (uint32_t)value / alpha));
        if (job->last)
            value = converted_value(rule, value, i, (wpx_dtype)job->sample_dtype, job->sample_bits);
        /* A double cannot hold every 64-bit integer. */
        uint64_t bits = cast_bits(value, to_dtype, job->to_size);
        wpx_dtype from_dtype = (wpx_dtype)job->from_dtype;
        if (picked && !rule->arithmetic && casts_exactly(from_dtype, to_dtype))
            bits = exact_cast(load_element(sample, job->from_size), from_dtype, to_dtype);
        else if (!picked && !job->weights && taps.count && !rule->arithmetic &&
                 is_wide_integer(to_dtype))
            bits = job->fill_bits;
        store_element(taps.to + i * job->to_channel, bits, job->to_size);
    }
}

/* A box of what a pass writes. */
typedef struct pass_share {
    uint32_t top, bottom, left, right;
} pass_share;

/* Returns the box of the job's zone number `zone`, counted row by row. */
PORTABLE pass_share pass_zone(const pass_job *job, uint32_t zone)
{
    uint32_t rows = pass_rows(job), columns = pass_columns(job);
    uint32_t across = (columns + PASS_ZONE - 1) / PASS_ZONE;
    uint32_t top = zone / across * PASS_ZONE, left = zone % across * PASS_ZONE;
    pass_share share = {top, top + PASS_ZONE < rows ? top + PASS_ZONE : rows, left,
                        left + PASS_ZONE < columns ? left + PASS_ZONE : columns};
    return share;
}

#endif
