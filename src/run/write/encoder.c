/* Picks each box's route. */
#include <stdlib.h>

#include "array/array.h"
#include "base/error.h"
#include "base/watch.h"
#include "cpu/encode/cut.h"
#include "run/codecs.h"
#include "run/write/routes.h"
#include "run/write/wave.h"

size_t encode_bound(const encode_rule *rule, const encode_box *box)
{
    return max_size(encode_cpu_bound(rule, box), write_wave_bound(rule, box));
}

/* Boxes that stand in for the task's, from `first` on. */
typedef struct detour {
    const encode_task *job;
    size_t first;
    wpx_route route;
} detour;

static wpx_status take_detoured(void *context, const encoded_run *run, wpx_error *error)
{
    const detour *way = context;
    encoded_run own = *run;
    own.first += way->first;
    own.route = way->route;
    return way->job->take(way->job->context, &own, error);
}

static wpx_status encode_instead(detour way, const encode_rule *rule, const encode_box *boxes,
                                 size_t count, wpx_error *error)
{
    encode_task job = {
        .rule = rule, .boxes = boxes, .count = count, .take = take_detoured, .context = &way};
    return encode_on_cpu(&job, 0, count, error);
}

/* Chunks that the kernels have cut are compressed on the CPU, each as one long row of bytes. */
static wpx_status compress_cut(void *context, const encoded_run *run, wpx_error *error)
{
    const encode_task *job = context;
    encode_box *boxes = malloc(run->count * sizeof *boxes);
    if (!boxes)
        return FAIL_MEMORY(error);
    for (size_t i = 0, at = 0; i < run->count; at += run->sizes[i++]) {
        uint32_t size = (uint32_t)run->sizes[i];
        boxes[i] = (encode_box){(uintptr_t)run->data + at, {size, 1, 1}, 1, size, 1, 1, size};
    }
    encode_rule rule = *job->rule;
    rule.cut = (cut_rule){1, 1};
    wpx_status status = encode_instead((detour){job, run->first, WPX_ROUTE_HYBRID}, &rule, boxes,
                                       run->count, error);
    free(boxes);
    return status;
}

static wpx_status encode_downloaded(const encode_task *job, size_t number, wpx_error *error)
{
    static const wpx_dtype of_size[] = {[1] = WPX_UINT8,
                                        [2] = WPX_UINT16,
                                        [4] = WPX_UINT32,
                                        [8] = WPX_UINT64,
                                        [16] = WPX_COMPLEX128};
    const encode_rule *rule = job->rule;
    encode_box box = job->boxes[number];
    wpx_array on_gpu = {.view = {.data = (void *)box.data,
                                 .device = device_of(job->holder),
                                 .dtype = of_size[rule->range ? rule->range->size : rule->cut.size],
                                 .ndim = 3,
                                 .shape = {box.rows, box.columns, box.samples},
                                 .strides = {box.strides[0], box.strides[1], box.strides[2]}}};
    wpx_array *copy;
    TRY(wpx_array_copy(&on_gpu, device_of(NULL), &copy, error));
    box.data = (uintptr_t)copy->view.data;
    memcpy(box.strides, copy->view.strides, sizeof box.strides);
    wpx_status status = encode_instead((detour){job, number, WPX_ROUTE_CPU}, rule, &box, 1, error);
    wpx_array_release(copy);
    return status;
}

static wpx_status encode_oversized(const encode_task *job, size_t first, size_t end,
                                   wpx_error *error)
{
    const encode_box *box = &job->boxes[first];
    if (job->no_fallback)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "%u x %u pixels at once are too many for the kernels under the scratch cap of "
                    "%zu bytes, and the fallback is turned off",
                    box->full_rows, box->full_columns, scratch_limit());
    if (!job->holder)
        return encode_on_cpu(job, first, end, error);
    for (size_t i = first; i < end; i++)
        TRY(encode_downloaded(job, i, error));
    return WPX_OK;
}

/* Whether `box` is no larger than `other`. Neighbours are alike as a rule, and this spares
 * measuring each. */
static bool is_within(const encode_box *box, const encode_box *other)
{
    return box->full_rows <= other->full_rows && box->full_columns <= other->full_columns &&
           box->samples == other->samples && box->rows <= other->rows &&
           box->columns <= other->columns;
}

static wpx_status encode_by_route(const encode_task *job, wpx_error *error)
{
    wpx_compression compression = job->rule->compression;
    const codec *row = codec_for_writing(compression);
    bool library_only = row->level_needs_library && job->rule->level != 0;
    if (library_only && job->no_fallback)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "%s with a level is compressed on the CPU only, and the fallback is turned off",
                    codec_traits_of[row - codec_table].title);
    /* From the host, the way to the GPU and back pays only where the kernels compress. */
    bool idle =
        !job->holder && !job->no_fallback && (library_only || compression == WPX_COMPRESSION_NONE);
    if (!job->gpu || idle)
        return encode_on_cpu(job, 0, job->count, error);

    encode_task kernels = *job;
    encode_rule uncompressed = {.cut = job->rule->cut};
    if (library_only) {
        kernels.rule = &uncompressed;
        kernels.keep_on_gpu = false;
        kernels.take = compress_cut;
        kernels.context = (void *)job;
    }
    for (size_t first = 0, end; first < job->count; first = end) {
        bool taken = write_wave_takes(&kernels, first);
        end = first + 1;
        while (end < job->count && ((taken && is_within(&job->boxes[end], &job->boxes[first])) ||
                                    write_wave_takes(&kernels, end) == taken))
            end++;
        TRY(taken ? encode_on_gpu(&kernels, first, end, error)
                  : encode_oversized(job, first, end, error));
    }
    return WPX_OK;
}

/* The watch lets the caller cancel a wait for scratch memory. */
wpx_status encode_boxes(const encode_task *job, wpx_error *error)
{
    watch waiting, *outer = watch_begin_query(&waiting);
    wpx_status status = encode_by_route(job, error);
    watch_swap(outer);
    return status;
}
