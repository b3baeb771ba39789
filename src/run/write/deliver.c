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
/* A result of this size is written past the cache, since no cache would hold it for the caller. */
#define SMALLEST_STREAMED (8 * MIB)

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
} sharing;

static void copy_step(void *context, size_t step)
{
    const sharing *work = context;
    size_t from = step * STEP_BYTES, to = from + STEP_BYTES, i = 0;
    for (size_t end = work->count; end - i > 1;) {
        size_t middle = (i + end) / 2;
        *(work->starts[middle] <= from ? &i : &end) = middle;
    }
    for (; i < work->count && work->starts[i] < to; i++) {
        size_t first = max_size(from, work->starts[i]), end = min_size(to, work->starts[i + 1]);
        char *place = (char *)work->views[i].data + (first - work->starts[i]);
        if ((size_t)work->views[i].shape[0] >= SMALLEST_STREAMED)
            copy_past_cache(place, work->data + first, end - first);
        else
            memcpy(place, work->data + first, end - first);
        /* As a rule this is pinned memory, which the next download will fill. */
        evict_from_cache(work->data + first, end - first);
    }
}

static void touch_step(void *context, size_t step)
{
    const wpx_view *view = context;
    size_t skew = (uintptr_t)view->data % HUGE_PAGE;
    size_t end = min_size((step + 1) * HUGE_PAGE - skew, (size_t)view->shape[0]);
    for (size_t at = step > 0 ? step * HUGE_PAGE - skew : 0; at < end; at += 4 * KIB)
        ((volatile char *)view->data)[at] = 0;
}

void deliver_prepare(const wpx_view *view)
{
    size_t size = (size_t)view->shape[0];
    if (view->device.kind == WPX_DEVICE_CPU && size >= SMALLEST_STREAMED)
        pool_run(&(task){.run = touch_step,
                         .context = (void *)view,
                         .steps = divide_up((uintptr_t)view->data % HUGE_PAGE + size, HUGE_PAGE),
                         .owner = view});
}

static wpx_status share_on_host(const uint8_t *data, const wpx_view *views, size_t count,
                                wpx_error *error)
{
    sharing work = {data, views, count, calloc(count + 1, sizeof(size_t))};
    if (!work.starts)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        work.starts[i + 1] = work.starts[i] + (size_t)views[i].shape[0];
    pool_run(&(task){.run = copy_step,
                     .context = &work,
                     .steps = divide_up(work.starts[count], STEP_BYTES),
                     .owner = &work});
    free(work.starts);
    return WPX_OK;
}

wpx_status deliver_bytes(const uint8_t *data, gpu_context *holder, const wpx_view *views,
                         size_t count, wpx_error *error)
{
    if (!holder && views->device.kind == WPX_DEVICE_CPU)
        return share_on_host(data, views, count, error);
    for (size_t i = 0; i < count; i++) {
        wpx_view to = views[i];
        wpx_view from = bytes_view(data, (size_t)to.shape[0], holder);
        TRY(view_copy(&to, &from, error));
        data += to.shape[0];
    }
    return WPX_OK;
}
