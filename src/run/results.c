/* Finds memory for the results of a batch that is not stacked, and completes any batch. */
#include "run/results.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/view.h"
#include "run/stack.h"

void results_reject(read_call *call, image *one_image, wpx_error *error)
{
    call_fail(call, one_image->index, error);
    one_image->way = WAY_NONE;
}

void results_starve(read_call *call, image *one_image, size_t bytes, const wpx_error *cause)
{
    wpx_error error = *cause;
    if (one_image->slice && bytes > SHARED_ALLOCATION)
        error_set(&error, cause->status, "%s; open the file and read a slice at a time",
                  cause->message);
    results_reject(call, one_image, &error);
    if (bytes <= SHARED_ALLOCATION && !call->starved)
        call->starved = &call->batch->items[one_image->index];
}

wpx_status results_ask_caller(const read_call *call, size_t count, const size_t *indices,
                              wpx_view *views, wpx_error *error)
{
    const wpx_read_options *options = &call->request.options;
    if (count == 0 || options->allocate(options->user, count, indices, views))
        return WPX_OK;
    return FAIL(error, WPX_ERROR_CANCELLED, "the allocator gave no memory");
}

void results_explain_refusal(const read_call *call, const wpx_view *view, wpx_error *error)
{
    error_set(error, call->gpu ? WPX_ERROR_DEVICE : WPX_ERROR_MEMORY,
              "the allocator is out of memory: an array of the shape %s needs %zu bytes",
              view_shape_text(view).text, view_bytes(view));
}

static wpx_status place_in_out(read_call *call, image *one_image, wpx_error *error)
{
    const wpx_view *out = &call->request.out;
    wpx_view own;
    if (one_image->way != WAY_NONE)
        image_view(one_image, call, &own);
    if (one_image->way != WAY_NONE && !results_alike(&own, out)) {
        wpx_error cause;
        error_set(&cause, WPX_ERROR_ARGUMENT, "the image has the shape %s, but out has %s",
                  view_shape_text(&own).text, view_shape_text(out).text);
        results_reject(call, one_image, &cause);
    }
    return array_make(out, NULL, WPX_ROUTE_NONE, &call->batch->out, error);
}

static wpx_status place_by_caller(read_call *call, image *images, size_t count, wpx_error *error)
{
    wpx_view *views = calloc(count, sizeof *views + sizeof(size_t));
    if (!views)
        return FAIL_MEMORY(error);
    size_t *indices = (size_t *)(views + count), wanted = 0;
    for (image *one_image = images; one_image < images + count; one_image++) {
        if (one_image->way == WAY_NONE)
            continue;
        call->batch->items[one_image->index].shape = one_image->plan.shape;
        batch_view(call->batch, one_image->index, &views[wanted]);
        indices[wanted++] = one_image->index;
    }
    wpx_status status = results_ask_caller(call, wanted, indices, views, error);
    const wpx_view *view = views;
    for (image *one_image = images; one_image < images + count && status == WPX_OK; one_image++) {
        if (one_image->way == WAY_NONE)
            continue;
        call->batch->items[one_image->index].data = view->data;
        if (!view->data) {
            wpx_error cause;
            results_explain_refusal(call, view, &cause);
            results_starve(call, one_image, view_bytes(view), &cause);
        }
        view++;
    }
    free(views);
    /* A caching allocator hands out memory that work queued a moment ago may still be using. */
    return status == WPX_OK ? call_mark_stream(call, error) : status;
}

static size_t room_for(const read_call *call, const image *one_image)
{
    if (one_image->way == WAY_NONE)
        return 0;
    bool whole = one_image->way == WAY_GPU || one_image->way == WAY_CPU;
    size_t bytes = whole ? result_bytes(one_image->plan.shape)
                         : view_bytes(call->batch->items[one_image->index].view);
    return round_up(max_size(bytes, 1), ARRAY_ALIGNMENT);
}

/* The images from `first` to `end` share one allocation of `bytes`. */
static wpx_status place_together(read_call *call, image *first, image *end, size_t bytes,
                                 wpx_error *error)
{
    buffer *memory;
    TRY(buffer_allocate(call->gpu, bytes, &memory, error));
    char *data = memory->data;
    size_t users = 0;
    for (image *one_image = first; one_image < end; data += room_for(call, one_image++)) {
        if (one_image->way == WAY_NONE)
            continue;
        batch_item *item = &call->batch->items[one_image->index];
        item->data = data;
        item->memory = memory;
        users++;
        item->shape = one_image->plan.shape;
    }
    /* Nobody else knows the buffer yet, and it has bytes only for images that have not failed. */
    atomic_store_explicit(&memory->references, users, memory_order_relaxed);
    return WPX_OK;
}

static void place_apart(read_call *call, image *first, const image *end)
{
    for (image *one_image = first; one_image < end; one_image++) {
        size_t bytes = room_for(call, one_image);
        wpx_error cause;
        if (bytes > 0 && place_together(call, one_image, one_image + 1, bytes, &cause) != WPX_OK)
            results_starve(call, one_image, bytes, &cause);
    }
}

static void place_ourselves(read_call *call, image *images, size_t count)
{
    for (image *first = images, *end; first < images + count; first = end) {
        size_t bytes = room_for(call, first);
        for (end = first + 1;
             bytes > 0 && end < images + count && bytes + room_for(call, end) <= SHARED_ALLOCATION;
             end++)
            bytes += room_for(call, end);
        if (end == first + 1 || place_together(call, first, end, bytes, NULL) != WPX_OK)
            place_apart(call, first, end);
    }
}

wpx_status results_place(read_call *call, image *images, size_t count, wpx_error *error)
{
    if (call->request.has_out)
        return place_in_out(call, images, error);
    if (call->request.options.allocate)
        return place_by_caller(call, images, count, error);
    place_ourselves(call, images, count);
    return WPX_OK;
}

wpx_status results_finish(read_call *call, wpx_error *error)
{
    /* A full device or host is the call's failure, so that no caller skips every file for it. */
    if (call->starved && !batch_any_read(call->batch))
        return error_copy(error, call->starved->error);
    bool stack = call->request.options.stack;
    if (stack)
        TRY(stack_finish(call, error));
    if (stack && call_any_failed(call))
        TRY(call_await_gates(call, error)); /* perhaps no wave has done so */
    return batch_close(call->batch, error);
}
