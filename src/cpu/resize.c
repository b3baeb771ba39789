#include "cpu/resize.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "cpu/pixels.h"

/* Lines that are filtered together, since they have the same spans and weights. */
#define LINES 4

/* Inlining gives each kind of job loops of its own. */
#define INLINED static inline __attribute__((always_inline))

typedef int32_t channel_sums __attribute__((vector_size(16)));
typedef uint8_t channel_bytes __attribute__((vector_size(4)));

/* Loads a pixel. `size` is 1 or 4, even for three channels; or 0 for channels that lie apart. */
INLINED channel_sums load_pixel(const pass_job *job, const uint8_t *from, int channels, size_t size)
{
    int64_t step = job->from_channel;
    if (size == 0)
        return (channel_sums){from[0], from[step], from[2 * step], from[(channels - 1) * step]};
    uint32_t word = from[0];
    if (size == 4)
        memcpy(&word, from, size);
    channel_sums words = {0, 0, 0, 0}, shifts = {0, 8, 16, 24};
    return (words + (int32_t)word) >> shifts & 255;
}

INLINED void write_simple(const pass_job *job, const element_table *table, uint8_t *to,
                          channel_sums sums, int channels, uint32_t size)
{
    sums >>= WEIGHT_FRACTION_BITS;
    sums = ((sums & (sums > 0)) | (sums > 255)) & 255;
    channel_bytes bytes = __builtin_convertvector(sums, channel_bytes);
    if (!job->last)
        memcpy(to, &bytes, channels == 1 ? 1 : sizeof bytes);
    for (int i = 0; job->last && i < channels; i++)
        store_element(
            to + i * job->to_channel,
            load_element((const uint8_t *)table + (size_t)(i * 256 + sums[i]) * size, size), size);
}

INLINED void filter_lines(const pass_job *job, const element_table *table, uint32_t along,
                          uint32_t across, const int64_t places[LINES], uint32_t lines,
                          int channels, size_t size)
{
    uint32_t index = along - job->along.before;
    tap_span span = index < job->along.count ? span_at(&job->along, index) : (tap_span){0};
    const int32_t *weights = (const int32_t *)job->weights;
    channel_sums sums[LINES] = {0};
    for (uint32_t tap = 0; tap < span.count; tap++, index += job->along.count) {
        int32_t weight = weights ? weights[index] : 1 << WEIGHT_FRACTION_BITS;
        int64_t position = span.first + tap + job->along.shift;
        for (int line = 0; line < LINES; line++)
            sums[line] +=
                weight * load_pixel(job, pass_address(job, position, places[line]), channels, size);
    }
    for (uint32_t line = 0; line < LINES; line++) {
        bool border = across + line - job->across.before >= job->across.count;
        if (line < lines)
            write_simple(job, table, pass_target(job, along, across + line),
                         border ? (channel_sums){0} : sums[line] + WEIGHT_HALF, channels,
                         job->to_size);
    }
}

INLINED void filter_share(const pass_job *job, const element_table *table, pass_share share,
                          int channels, size_t size)
{
    if (job->vertical)
        share = (pass_share){share.left, share.right, share.top, share.bottom};
    for (uint32_t across = share.top; across < share.bottom; across += LINES) {
        int64_t places[LINES];
        for (uint32_t line = 0; line < LINES; line++) {
            size_t kept = min_size(across + line - job->across.before, job->across.count - 1);
            places[line] = span_at(&job->across, (uint32_t)kept).first + job->across.shift;
        }
        for (uint32_t along = share.left; along < share.right; along++)
            filter_lines(job, table, along, across, places, share.bottom - across, channels, size);
    }
}

/* This function and the next copy the job, so that the compiler knows that no write changes it. */
WITH_SHUFFLES static void run_simple(const pass_job *shared, const element_table *table,
                                     pass_share share)
{
    const pass_job job = *shared;
    if (job.channels == 1)
        filter_share(&job, table, share, 1, 1);
    else if (job.apart)
        filter_share(&job, table, share, job.channels == 4 ? 4 : 3, 0);
    else if (job.channels == 4)
        filter_share(&job, table, share, 4, 4);
    else
        filter_share(&job, table, share, 3, 4);
}

__attribute__((flatten)) static void run_any(const pass_job *shared, const convert_rule *rule,
                                             pass_share share)
{
    const pass_job job = *shared;
    for (uint32_t row = share.top; row < share.bottom; row++)
        for (uint32_t column = share.left; column < share.right; column++)
            resample_pixel(&job, rule, row, column);
}

void cpu_resize_zone(const pass_job *job, const pass_rule *rule, size_t zone)
{
    pass_share share = pass_zone(job, (uint32_t)zone);
    if (job->simple)
        run_simple(job, rule->table, share);
    else
        run_any(job, &rule->values, share);
}

wpx_status cpu_resize(const read_request *request, const resizing *plan, const plane_place *from,
                      const plane_place *to, wpx_error *error)
{
    void *work = malloc(passes_work_bytes(plan) + 1);
    if (!work)
        return FAIL_MEMORY(error);
    weights_job weights[2];
    pass_job jobs[2];
    pass_rule rule = {request_rule(request), &request->table};
    passes_describe_weights(plan, (uintptr_t)work, weights);
    passes_describe(plan, request->fill, (uintptr_t)work, 0, from, to, jobs);
    for (int i = 0; i < 2; i++)
        weigh_axis(&weights[i], 0, 1);
    for (int i = 0; i < 2; i++)
        for (size_t zone = 0, count = passes_zones(plan, i); zone < count; zone++)
            cpu_resize_zone(&jobs[i], &rule, zone);
    free(work);
    return WPX_OK;
}
