#include "run/results.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/view.h"

/* An allocation for each image would cost more than decoding a small one. */
#define SHARED_ALLOCATION (32 * MIB)

static void reject(read_call *call, image *entry, wpx_error *error)
{
    call_fail(call, entry->index, error);
    entry->route = WPX_ROUTE_NONE;
}

static wpx_status ask_caller(const read_call *call, size_t count, const size_t *indices,
                             wpx_view *views, wpx_error *error)
{
    const wpx_read_options *options = &call->request.options;
    bool given = count == 0 || options->allocate(options->user, count, indices, views);
    for (size_t i = 0; i < count; i++)
        given = given && views[i].data;
    return given ? WPX_OK : FAIL(error, WPX_ERROR_CANCELLED, "the allocator gave no memory");
}

/* Adds to the message of a failed allocation. */
static void advise_slicing(const image *entry, wpx_error *error)
{
    if (!entry->part || !error)
        return;
    wpx_error cause = *error;
    error_set(error, cause.status, "%s; open the file and read a slice at a time", cause.message);
}

/* Every slot has the model's shape; it is NULL if no image has said what that is. */
static wpx_status make_stack(read_call *call, const image *model, wpx_error *error)
{
    const read_request *request = &call->request;
    wpx_array **stacked = &call->batch->stacked;
    if (request->has_out)
        return array_make(&request->out, NULL, WPX_ROUTE_NONE, stacked, error);
    wpx_view slot = {.dtype = request_dtype(request, 8), .ndim = 3};
    if (model)
        image_view(model, call, &slot);
    wpx_view view = {.device = call->batch->device, .dtype = slot.dtype, .ndim = slot.ndim + 1};
    view.shape[0] = (int64_t)call->count;
    memcpy(&view.shape[1], slot.shape, (size_t)slot.ndim * sizeof *slot.shape);
    view_set_c_strides(&view);

    buffer *memory = NULL;
    if (model && request->options.allocate) {
        TRY(ask_caller(call, 1, &(size_t){WPX_STACKED}, &view, error));
    } else if (model) {
        wpx_status status = buffer_allocate(call->gpu, view_bytes(&view), &memory, error);
        if (status != WPX_OK) {
            advise_slicing(model, error);
            return status;
        }
        view.data = memory->data;
    }
    wpx_status status = array_make(&view, memory, WPX_ROUTE_NONE, stacked, error);
    buffer_release(memory);
    return status;
}

static bool same_shape(const wpx_view *one, const wpx_view *other)
{
    return one->ndim == other->ndim && one->dtype == other->dtype &&
           memcmp(one->shape, other->shape, (size_t)one->ndim * sizeof *one->shape) == 0;
}

static void check_slot(read_call *call, image *entry, const wpx_view *slot)
{
    wpx_view own;
    wpx_error error;
    image_view(entry, call, &own);
    if (same_shape(&own, slot))
        return;
    if (call->request.single)
        error_set(&error, WPX_ERROR_ARGUMENT, "the image has the shape %s, but out has %s",
                  view_shape_text(&own).text, view_shape_text(slot).text);
    else
        error_set(&error, WPX_ERROR_ARGUMENT,
                  "the image at index %zu has the shape %s and holds %s, but the slots of %s have "
                  "the shape %s and hold %s",
                  entry->index, view_shape_text(&own).text, dtype_name(own.dtype),
                  call->request.has_out ? "out" : "the stack", view_shape_text(slot).text,
                  dtype_name(slot->dtype));
    reject(call, entry, &error);
}

/* The image, from `first` on, that gives a stack its shape. Where shapes differ, the first one's
 * may be the damage, and must not cost the others their slots. */
static const image *model_for_stack(const read_call *call, image *first, const image *end)
{
    bool agree = true;
    wpx_view model, view;
    image_view(first, call, &model);
    for (const image *other = first; other < end && agree; other++) {
        if (other->route != WPX_ROUTE_NONE) {
            image_view(other, call, &view);
            agree = same_shape(&model, &view);
        }
    }
    for (image *entry = first; !agree && !call->request.has_out && entry < end; entry++)
        if (entry->route != WPX_ROUTE_NONE && image_is_sound(entry, call))
            return entry;
    return first;
}

static wpx_status place_in_stack(read_call *call, image *images, size_t count, wpx_error *error)
{
    wpx_view slot = {0};
    for (image *entry = images; entry < images + count; entry++) {
        if (entry->route == WPX_ROUTE_NONE)
            continue;
        if (!call->batch->stacked)
            TRY(make_stack(call, model_for_stack(call, entry, images + count), error));
        if (slot.dtype == WPX_DTYPE_DEFAULT)
            view_slot(&call->batch->stacked->view, 0, &slot);
        check_slot(call, entry, &slot);
    }
    return WPX_OK;
}

static wpx_status place_in_out(read_call *call, image *entry, wpx_error *error)
{
    if (entry->route != WPX_ROUTE_NONE)
        check_slot(call, entry, &call->request.out);
    return array_make(&call->request.out, NULL, WPX_ROUTE_NONE, &call->batch->out, error);
}

static wpx_status place_by_caller(read_call *call, image *images, size_t count, wpx_error *error)
{
    wpx_view *views = calloc(count, sizeof *views + sizeof(size_t));
    if (!views)
        return FAIL_MEMORY(error);
    size_t *indices = (size_t *)(views + count), wanted = 0;
    for (image *entry = images; entry < images + count; entry++) {
        if (entry->route == WPX_ROUTE_NONE)
            continue;
        call->batch->items[entry->index].shape = entry->plan.shape;
        batch_view(call->batch, entry->index, &views[wanted]);
        indices[wanted++] = entry->index;
    }
    wpx_status status = ask_caller(call, wanted, indices, views, error);
    for (size_t i = 0; i < wanted; i++)
        call->batch->items[indices[i]].data = views[i].data;
    free(views);
    return status;
}

static size_t room_for(const read_call *call, const image *entry)
{
    if (entry->route == WPX_ROUTE_NONE)
        return 0;
    size_t bytes = entry->part ? view_bytes(call->batch->items[entry->index].slice)
                               : result_bytes(entry->plan.shape);
    return round_up(max_size(bytes, 1), ARRAY_ALIGNMENT);
}

/* The images from `first` to `end` share one allocation of `bytes`. */
static wpx_status place_together(read_call *call, image *first, image *end, size_t bytes,
                                 wpx_error *error)
{
    buffer *memory;
    wpx_error cause;
    if (buffer_allocate(call->gpu, bytes, &memory, &cause) != WPX_OK) {
        if (bytes <= SHARED_ALLOCATION)
            return error_copy(error, &cause);
        /* It is a single image, and its size may be all that is wrong. */
        advise_slicing(first, &cause);
        reject(call, first, &cause);
        return WPX_OK;
    }
    char *data = memory->data;
    size_t users = 0;
    for (image *entry = first; entry < end; data += room_for(call, entry++)) {
        if (entry->route == WPX_ROUTE_NONE)
            continue;
        batch_item *item = &call->batch->items[entry->index];
        item->data = data;
        item->memory = memory;
        users++;
        item->shape = entry->plan.shape;
    }
    /* Nobody else knows it yet, and it has bytes only for images that have not failed. */
    atomic_store_explicit(&memory->references, users, memory_order_relaxed);
    return WPX_OK;
}

static wpx_status place_ourselves(read_call *call, image *images, size_t count, wpx_error *error)
{
    for (image *first = images, *end; first < images + count; first = end) {
        size_t bytes = room_for(call, first);
        for (end = first + 1;
             bytes > 0 && end < images + count && bytes + room_for(call, end) <= SHARED_ALLOCATION;
             end++)
            bytes += room_for(call, end);
        if (bytes > 0)
            TRY(place_together(call, first, end, bytes, error));
    }
    return WPX_OK;
}

wpx_status results_place(read_call *call, image *images, size_t count, wpx_error *error)
{
    const read_request *request = &call->request;
    bool callers_memory = request->options.allocate && !request->has_out && !call->batch->stacked;
    if (request->options.stack)
        TRY(place_in_stack(call, images, count, error));
    else if (request->has_out)
        TRY(place_in_out(call, images, error));
    else if (callers_memory)
        TRY(place_by_caller(call, images, count, error));
    else
        TRY(place_ourselves(call, images, count, error));
    /* A caching allocator hands out memory that work queued a moment ago may still be using. */
    return callers_memory ? call_mark_stream(call, error) : WPX_OK;
}

wpx_status results_finish(read_call *call, wpx_error *error)
{
    bool stack = call->request.options.stack;
    if (stack && !call->batch->stacked)
        TRY(make_stack(call, NULL, error));
    if (stack && call_any_failed(call))
        TRY(call_await_gates(call, error)); /* perhaps no wave has done so */
    return batch_close(call->batch, error);
}
