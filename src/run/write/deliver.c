/* Allocates the memory for encoded results, and copies their bytes there. */
#include "run/write/deliver.h"

#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/pool.h"
#include "base/sizes.h"
#include "run/write/setup.h"

#define STEP_BYTES (128 * KIB)
/* A result of this size is copied a huge page a step: it is likely to be fresh memory, and threads
 * that copy into one huge page would all wait for its fault. */
#define SMALLEST_IN_HUGE_STEPS (16 * MIB)
/* Files that come to this size together are written past the cache, which spares the cores fetching
 * the old contents of reused memory. That does not pay for a result in huge steps, nor for short
 * pieces, each of which ends in a fence. */
#define SMALLEST_PAST_CACHE (2 * MIB)
#define SMALLEST_PIECE_PAST_CACHE (16 * KIB)

wpx_status deliver_device(const wpx_write_options *options, gpu_context **gpu, wpx_error *error)
{
    *gpu = NULL;
    return options->device.kind == WPX_DEVICE_CUDA ? device_open(options->device, gpu, error)
                                                   : WPX_OK;
}

wpx_status deliver_allocate(const wpx_write_options *options, gpu_context *gpu, size_t first,
                            const size_t *sizes, size_t count, wpx_view *views, buffer **memory,
                            wpx_error *error)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; bytes += sizes[i++])
        views[i] = bytes_view(NULL, sizes[i], gpu);
    *memory = NULL;
    if (!options->allocate) {
        TRY(buffer_allocate(gpu, bytes, memory, error));
        for (size_t i = 0, at = 0; i < count; at += sizes[i++])
            views[i].data = (char *)(*memory)->data + at;
        return WPX_OK;
    }
    size_t *indices = malloc(max_size(count, 1) * sizeof *indices);
    if (!indices)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        indices[i] = first + i;
    bool given = options->allocate(options->user, count, indices, views);
    free(indices);
    for (size_t i = 0; i < count; i++)
        given = given && views[i].data;
    if (!given)
        return FAIL(error, WPX_ERROR_CANCELLED, "the allocator gave no memory");
    /* A caching allocator hands out memory that work queued a moment ago may still be using. */
    return gpu_await(gpu, options->stream, error);
}

typedef struct sharing {
    const uint8_t *data;
    const wpx_view *views;
    size_t count, *starts;
    size_t step_bytes, skew; /* the first step is shorter by `skew` */
    bool past_cache, evicts;
} sharing;

static void copy_step(void *context, size_t step)
{
    const sharing *work = context;
    size_t to = (step + 1) * work->step_bytes - work->skew;
    size_t from = to - min_size(to, work->step_bytes), i = 0;
    for (size_t end = work->count; end - i > 1;) {
        size_t middle = (i + end) / 2;
        *(work->starts[middle] <= from ? &i : &end) = middle;
    }
    for (; i < work->count && work->starts[i] < to; i++) {
        size_t first = max_size(from, work->starts[i]), end = min_size(to, work->starts[i + 1]);
        char *place = (char *)work->views[i].data + (first - work->starts[i]);
        if (work->past_cache && end - first >= SMALLEST_PIECE_PAST_CACHE)
            copy_past_cache(place, work->data + first, end - first);
        else
            memcpy(place, work->data + first, end - first);
        if (work->evicts)
            evict_from_cache(work->data + first, end - first);
    }
}

static wpx_status share_on_host(const uint8_t *data, const wpx_view *views, size_t count,
                                deliver_hints hints, wpx_error *error)
{
    bool huge = count == 1 && (size_t)views->shape[0] >= SMALLEST_IN_HUGE_STEPS;
    sharing work = {.data = data,
                    .views = views,
                    .count = count,
                    .starts = calloc(count + 1, sizeof(size_t)),
                    .step_bytes = huge ? HUGE_PAGE : STEP_BYTES,
                    .skew = huge ? (uintptr_t)views->data % HUGE_PAGE : 0,
                    .evicts = hints.downloaded && !huge}; /* huge steps push it out by themselves */
    if (!work.starts)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        work.starts[i + 1] = work.starts[i] + (size_t)views[i].shape[0];
    work.past_cache = hints.whole_files && !huge && work.starts[count] >= SMALLEST_PAST_CACHE;
    pool_run(&(task){.run = copy_step,
                     .context = &work,
                     .steps = divide_up(work.skew + work.starts[count], work.step_bytes),
                     .owner = &work});
    free(work.starts);
    return WPX_OK;
}

wpx_status deliver_bytes(const uint8_t *data, gpu_context *holder, deliver_hints hints,
                         const wpx_view *views, size_t count, wpx_error *error)
{
    if (!holder && views->device.kind == WPX_DEVICE_CPU)
        return share_on_host(data, views, count, hints, error);
    for (size_t i = 0; i < count; i++) {
        wpx_view to = views[i];
        wpx_view from = bytes_view(data, (size_t)to.shape[0], holder);
        TRY(view_copy(&to, &from, error));
        data += to.shape[0];
    }
    return WPX_OK;
}
