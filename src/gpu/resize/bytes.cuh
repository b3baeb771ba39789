/* Filters 8-bit pixels for resize_bytes. A thread makes the pixel at one place along the axis in
 * each of LINES lines, so they all have the same span and weights. */
#ifndef WPX_GPU_RESIZE_BYTES_CUH
#define WPX_GPU_RESIZE_BYTES_CUH

#include "gpu/device.cuh"
#include "gpu/resize/jobs.h"

enum { LINES = PASS_ZONE * PASS_ZONE / PASS_THREADS, LINE_STEP = PASS_ZONE / LINES };

template <int CHANNELS, typename element>
DEVICE void store_lines(const pass_job *job, const element *table, uint8_t *to, uint32_t lines,
                        const uint32_t pixels[LINES])
{
#pragma unroll
    for (uint32_t line = 0; line < LINES; line++, to += LINE_STEP * job->across.to_stride) {
#pragma unroll
        for (int i = 0; i < CHANNELS; i++)
            if (line < lines)
                *(element *)(to + i * job->to_channel) =
                    __ldg(table + i * 256 + byte_of(pixels[line], i));
    }
}

/* How a pixel's channels are loaded. */
enum channel_form { AS_WORD, SIDE_BY_SIDE, APART };

template <int CHANNELS, channel_form FORM>
DEVICE void filter_lines(const pass_job *job, uint32_t along, uint32_t across,
                         uint32_t pixels[LINES])
{
    uint32_t index = along - job->along.before;
    tap_span span = {0, 0};
    if (index < job->along.count)
        span = span_at(&job->along, index);
    const uint8_t *from[LINES];
    int sums[LINES][4];
#pragma unroll
    for (uint32_t line = 0; line < LINES; line++) {
        /* A line on the border, or past the end, reads the last computed line instead. */
        uint32_t kept = min(across + line * LINE_STEP - job->across.before, job->across.count - 1);
        from[line] = pass_address(job, span.first + job->along.shift,
                                  span_at(&job->across, kept).first + job->across.shift);
        for (int i = 0; i < 4; i++)
            sums[line][i] = WEIGHT_HALF;
    }
    const int64_t channel_stride = FORM == APART ? job->from_channel : 1;
    const int32_t *weights = (const int32_t *)job->weights;
#pragma unroll 2
    for (uint32_t tap = 0; tap < span.count; tap++, index += job->along.count) {
        int weight = weights ? __ldg(weights + index) : 1 << WEIGHT_FRACTION_BITS;
#pragma unroll
        for (uint32_t line = 0; line < LINES; line++) {
            uint32_t word = FORM == AS_WORD ? __ldg((const uint32_t *)from[line]) : 0;
            for (int i = 0; i < CHANNELS; i++)
                sums[line][i] +=
                    weight * (int)(FORM == AS_WORD ? byte_of(word, i)
                                                   : __ldg(from[line] + i * channel_stride));
            from[line] += job->along.from_stride;
        }
    }
#pragma unroll
    for (uint32_t line = 0; line < LINES; line++) {
        const int *sum = sums[line];
        pixels[line] = pack_clamped(sum[0] >> WEIGHT_FRACTION_BITS, sum[1] >> WEIGHT_FRACTION_BITS,
                                    sum[2] >> WEIGHT_FRACTION_BITS, sum[3] >> WEIGHT_FRACTION_BITS);
        if (across + line * LINE_STEP - job->across.before >= job->across.count)
            pixels[line] = 0;
    }
}

template <int CHANNELS, channel_form FORM>
DEVICE void resample_lines(const pass_job *job, const element_table *table, uint32_t along,
                           uint32_t across)
{
    uint32_t pixels[LINES];
    filter_lines<CHANNELS, FORM>(job, along, across, pixels);
    uint32_t lines = (job->across.length - across + LINE_STEP - 1) / LINE_STEP;
    uint8_t *to = pass_target(job, along, across);
    if (!job->last) {
#pragma unroll
        for (uint32_t line = 0; line < LINES; line++, to += LINE_STEP * job->across.to_stride)
            if (line < lines)
                store_element(to, pixels[line], CHANNELS == 1 ? 1 : 4);
    } else if (job->to_size == 1) {
        store_lines<CHANNELS>(job, table->u8, to, lines, pixels);
    } else if (job->to_size == 2) {
        store_lines<CHANNELS>(job, table->u16, to, lines, pixels);
    } else if (job->to_size == 4) {
        store_lines<CHANNELS>(job, table->u32, to, lines, pixels);
    } else {
        store_lines<CHANNELS>(job, table->u64, to, lines, pixels);
    }
}

#endif
