/* The CPU route: the pool compresses one set of boxes while the one before it is taken. */
#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "base/sizes.h"
#include "cpu/encode/cut.h"
#include "cpu/encode/jpeg.h"
#include "cpu/encode/png.h"
#include "run/codecs.h"
#include "run/write/routes.h"

#define MOST_IN_SET 1024
#define BYTES_PER_THREAD (2 * MIB)
/* Larger streams are taken one by one, rather than copied together. */
#define LARGEST_JOINED (256 * KIB)

typedef struct box_set {
    const encode_task *job;
    size_t first, count;
    task work;
    atomic_bool failed;
    wpx_error error;
    uint8_t *streams[MOST_IN_SET];
    size_t sizes[MOST_IN_SET];
} box_set;

static const cpu_compressor *compressor_of(const encode_rule *rule)
{
    return codec_for_writing(rule->compression)->cpu_encoder;
}

size_t encode_cpu_bound(const encode_rule *rule, const encode_box *box)
{
    size_t bytes = box_bytes(box, rule->cut);
    if (compressor_of(rule))
        return compressor_of(rule)->bound(bytes, box_row_bytes(box, rule->cut));
    if (rule->compression == WPX_COMPRESSION_NONE)
        return bytes;
    jpeg_frame frame = jpeg_frame_of(&rule->jpeg, box->full_rows, box->full_columns, box->samples);
    return jpeg_bound(&rule->jpeg, &frame);
}

static wpx_status encode_samples(const encode_rule *rule, const encode_box *box, uint8_t **stream,
                                 size_t *size, wpx_error *error)
{
    if (rule->png)
        return cpu_png_encode(rule->png, rule->level, box, stream, size, error);
    if (rule->compression == WPX_COMPRESSION_JPEG)
        return cpu_jpeg_encode(&rule->jpeg, box, stream, size, error);
    size_t pitch = box_row_bytes(box, rule->cut);
    *size = box_bytes(box, rule->cut);
    uint8_t *raw = *stream = malloc(*size);
    if (!raw)
        return FAIL_MEMORY(error);
    for (uint32_t row = 0; row < box->full_rows; row++)
        cpu_cut_row(box, rule->cut, row, raw + row * pitch);
    if (!compressor_of(rule))
        return WPX_OK;
    raw_chunk chunk = {raw, *size, pitch, rule->level};
    *stream = malloc(encode_cpu_bound(rule, box));
    wpx_status status =
        *stream ? compressor_of(rule)->compress(&chunk, *stream, size, error) : FAIL_MEMORY(error);
    free(raw);
    return status;
}

/* Encodes one box. The caller frees `*stream`, also after a failure. */
static wpx_status encode_one(const encode_rule *rule, const encode_box *box, uint8_t **stream,
                             size_t *size, wpx_error *error)
{
    if (!rule->range)
        return encode_samples(rule, box, stream, size, error);
    uint8_t *samples = malloc(box_bytes(box, rule->cut));
    if (!samples)
        return FAIL_MEMORY(error);
    for (uint32_t row = 0; row < box->rows; row++)
        cpu_quantise_row(box, rule->range, row, samples + row * box_row_bytes(box, rule->cut));
    encode_box packed = box_packed_at(*box, (uintptr_t)samples, 1);
    wpx_status status = encode_samples(rule, &packed, stream, size, error);
    free(samples);
    return status;
}

static void run_step(void *context, size_t step)
{
    box_set *own = context;
    wpx_error error;
    own->streams[step] = NULL;
    if (!own->failed &&
        encode_one(own->job->rule, &own->job->boxes[own->first + step], &own->streams[step],
                   &own->sizes[step], &error) != WPX_OK &&
        !atomic_exchange(&own->failed, true))
        own->error = error;
}

static void start_set(box_set *own, const encode_task *job, size_t first, size_t end)
{
    size_t threads = (size_t)pool_threads(), count = 0;
    for (size_t bytes = 0; first + count < end && count < MOST_IN_SET &&
                           (count < threads || bytes < threads * BYTES_PER_THREAD);
         count++)
        bytes += box_bytes(&job->boxes[first + count], job->rule->cut);
    own->job = job;
    own->first = first;
    own->count = count;
    own->failed = false;
    own->work = (task){.run = run_step, .context = own, .steps = count, .owner = job};
    if (count == 1)
        pool_run(&own->work);
    else
        pool_post(&own->work);
}

static wpx_status take_streams(const box_set *own, size_t first, size_t end, size_t bytes,
                               wpx_error *error)
{
    uint8_t *joined = end - first > 1 ? malloc(bytes) : NULL;
    if (end - first > 1 && !joined)
        return FAIL_MEMORY(error);
    for (size_t i = first, at = 0; joined && i < end; at += own->sizes[i++])
        memcpy(joined + at, own->streams[i], own->sizes[i]);
    encoded_run run = {own->first + first,
                       end - first,
                       &own->sizes[first],
                       joined ? joined : own->streams[first],
                       bytes,
                       NULL,
                       WPX_ROUTE_CPU};
    wpx_status status = own->job->take(own->job->context, &run, error);
    free(joined);
    return status;
}

/* Waits for a set of boxes and frees its streams. They are taken only if `status` is WPX_OK. */
static wpx_status end_set(box_set *own, wpx_status status, wpx_error *error)
{
    if (status != WPX_OK)
        own->failed = true;
    pool_finish(&own->work);
    if (status == WPX_OK && own->failed)
        status = error_copy(error, &own->error);
    for (size_t first = 0, end; status == WPX_OK && first < own->count; first = end) {
        size_t bytes = own->sizes[first];
        for (end = first + 1;
             end < own->count && max_size(own->sizes[first], own->sizes[end]) < LARGEST_JOINED;
             end++)
            bytes += own->sizes[end];
        status = take_streams(own, first, end, bytes, error);
    }
    for (size_t i = 0; i < own->count; i++)
        free(own->streams[i]);
    return status;
}

wpx_status encode_on_cpu(const encode_task *job, size_t first, size_t end, wpx_error *error)
{
    box_set *sets = malloc(2 * sizeof *sets);
    if (!sets)
        return FAIL_MEMORY(error);
    wpx_status status = WPX_OK;
    start_set(&sets[0], job, first, end);
    for (size_t i = 0; sets[i].count > 0; i = !i) {
        start_set(&sets[!i], job, status == WPX_OK ? sets[i].first + sets[i].count : end, end);
        status = end_set(&sets[i], status, error);
    }
    free(sets);
    return status;
}
