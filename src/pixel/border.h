/* The border that a pad puts around an image. */
#ifndef WPX_PIXEL_BORDER_H
#define WPX_PIXEL_BORDER_H

#include "pixel/convert.h"

typedef struct border_job {
    uint64_t to; /* the address of the padded plane */
    int64_t strides[2], channel_stride;
    uint32_t total[2], before[2], inside[2];
    uint32_t channels, first_block;
    double fills[MOST_CHANNELS]; /* later channels take the last */
    uint64_t fill_bits;          /* for 64-bit integers, which a double may not hold */
    uint8_t dtype, size, sample_dtype, sample_bits;
    bool has_fill_bits;
} border_job;

PORTABLE uint64_t border_pixels(const border_job *job)
{
    return (uint64_t)job->total[0] * job->total[1] - (uint64_t)job->inside[0] * job->inside[1];
}

/* Writes every `step`th pixel of the border from `first` to `end`. The whole rows above and below
 * the image are counted first, and then the pixels beside it. */
PORTABLE void fill_border(const border_job *job, const convert_rule *rule, uint64_t first,
                          uint64_t end, uint32_t step)
{
    uint64_t in_rows = (uint64_t)(job->total[0] - job->inside[0]) * job->total[1];
    end = end < border_pixels(job) ? end : border_pixels(job);
    for (uint64_t pixel = first; pixel < end; pixel += step) {
        bool beside = pixel >= in_rows;
        uint64_t place = beside ? pixel - in_rows : pixel;
        uint32_t width = beside ? job->total[1] - job->inside[1] : job->total[1];
        uint32_t row = (uint32_t)(place / width), column = (uint32_t)(place % width);
        row += beside ? job->before[0] : row < job->before[0] ? 0 : job->inside[0];
        column += beside && column >= job->before[1] ? job->inside[1] : 0;
        uint8_t *to = (uint8_t *)job->to + row * job->strides[0] + column * job->strides[1];
        for (uint32_t i = 0; i < job->channels; i++) {
            double value =
                converted_value(rule, job->fills[i < MOST_CHANNELS ? i : MOST_CHANNELS - 1], i,
                                (wpx_dtype)job->sample_dtype, job->sample_bits);
            store_element(to + i * job->channel_stride,
                          job->has_fill_bits ? job->fill_bits
                                             : cast_bits(value, (wpx_dtype)job->dtype, job->size),
                          job->size);
        }
    }
}

#endif
