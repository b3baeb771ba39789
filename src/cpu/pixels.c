#include "cpu/pixels.h"

#include "base/sizes.h"

/* Rows are converted in runs of this many pixels, a channel at a time, which vectorises. */
#define RUN 512

typedef uint8_t channel_runs[MOST_CHANNELS][RUN];

bool cpu_pixels_direct(const read_request *request, const picture *plan, sample_rows *rows)
{
    const pixel_target *target = &plan->target;
    *rows = (sample_rows){(uint8_t *)target->address, (size_t)target->row_stride};
    return plan->colour.bits == 8 && (!request->mapped || plan->resized) &&
           colour_unchanged(plan->colour) && target->channel_stride == 1 &&
           target->column_stride == plan->colour.samples && target->row_stride > 0;
}

WITH_SHUFFLES static void split_run(colour_rule rule, const uint8_t *restrict from, size_t count,
                                    channel_runs to)
{
    if (rule.samples == 3 && rule.channels >= 3) {
        for (size_t i = 0; i < count; i++) {
            to[0][i] = from[3 * i];
            to[1][i] = from[3 * i + 1];
            to[2][i] = from[3 * i + 2];
        }
        memset(to[3], 255, count);
    } else if (rule.samples == 1) {
        for (int channel = 0; channel < 3; channel++)
            memcpy(to[channel], from, count);
        memset(to[3], 255, count);
    } else {
        for (size_t i = 0; i < count; i++) {
            uint32_t pixel[MOST_CHANNELS] = {0};
            for (size_t sample = 0; sample < rule.samples; sample++)
                pixel[sample] = from[i * rule.samples + sample];
            colour_convert(rule, pixel);
            for (int channel = 0; channel < MOST_CHANNELS; channel++)
                to[channel][i] = (uint8_t)pixel[channel];
        }
    }
}

static void write_run(const read_request *request, const picture *plan, size_t channel,
                      const uint8_t *from, int64_t count, uint8_t *to)
{
    const pixel_target *target = &plan->target;
    int64_t stride = target->column_stride;
    bool mapped = request->mapped && !plan->resized;
    const element_table *table = &request->table;
    if (!mapped && stride == 1)
        memcpy(to, from, (size_t)count);
    else if (!mapped)
        for (int64_t i = 0; i < count; i++)
            to[i * stride] = from[i];
    else if (target->element_size == 1)
        for (int64_t i = 0; i < count; i++)
            to[i * stride] = table->u8[channel * 256 + from[i]];
    else if (target->element_size == 2)
        for (int64_t i = 0; i < count; i++)
            *(uint16_t *)(to + i * stride) = table->u16[channel * 256 + from[i]];
    else if (target->element_size == 4)
        for (int64_t i = 0; i < count; i++)
            *(uint32_t *)(to + i * stride) = table->u32[channel * 256 + from[i]];
    else
        for (int64_t i = 0; i < count; i++)
            *(uint64_t *)(to + i * stride) = table->u64[channel * 256 + from[i]];
}

static void write_row(const read_request *request, const picture *plan, int64_t row,
                      const uint8_t *from)
{
    const pixel_target *target = &plan->target;
    for (size_t first = 0; first < plan->width; first += RUN) {
        size_t count = min_size(RUN, plan->width - first);
        channel_runs runs;
        split_run(plan->colour, from + first * plan->colour.samples, count, runs);
        uint8_t *to = (uint8_t *)target->address + row * target->row_stride +
                      (int64_t)first * target->column_stride;
        for (size_t channel = 0; channel < plan->colour.channels; channel++)
            write_run(request, plan, channel, runs[channel], (int64_t)count,
                      to + (int64_t)channel * target->channel_stride);
    }
}

static void write_deep_row(const read_request *request, const picture *plan, int64_t row,
                           const uint8_t *from)
{
    colour_rule rule = plan->colour;
    for (size_t column = 0; column < plan->width; column++) {
        uint32_t pixel[MOST_CHANNELS] = {0};
        for (size_t i = 0, at = column * rule.samples; i < rule.samples; i++, at++)
            pixel[i] = rule.bits > 8 ? ((const uint16_t *)from)[at] : from[at];
        colour_convert(rule, pixel);
        store_pixel(&request->values, &plan->target, row, (int64_t)column, pixel, rule.channels,
                    rule.bits);
    }
}

void cpu_pixels_write(const read_request *request, const picture *plan, sample_rows from)
{
    sample_rows to;
    bool direct = cpu_pixels_direct(request, plan, &to);
    for (size_t row = 0; row < plan->height; row++) {
        const uint8_t *samples = from.data + row * from.pitch;
        if (direct)
            memcpy(to.data + row * to.pitch, samples, (size_t)plan->width * plan->colour.samples);
        else if (plan->colour.bits == 8)
            write_row(request, plan, (int64_t)row, samples);
        else
            write_deep_row(request, plan, (int64_t)row, samples);
    }
}
