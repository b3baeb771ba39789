/* Brings the arrays to the call's device and mode, as a batch that a first round might have made.
 */
#include "run/decoded/arrays.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/view.h"
#include "plan/mode.h"
#include "run/convert.h"
#include "run/decoded/images.h"

static wpx_status check_array(const wpx_view *view, wpx_error *error)
{
    if (view->ndim == 0)
        return FAIL(error, WPX_ERROR_ARGUMENT, "there is no image");
    TRY(view_check(view, "the image", error));
    bool fits = view->ndim == 2 || view->ndim == 3;
    for (int i = 0; fits && i < view->ndim; i++)
        fits = view->shape[i] >= 1 && view->shape[i] <= LONGEST_SIDE;
    if (!fits)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "an image needs 2 or 3 axes of 1 to 2^31 - 1, and this has the shape %s",
                    view_shape_text(view).text);
    return WPX_OK;
}

/* Makes the item hold the view, and takes the reference to its memory over. */
static void hold(batch_item *item, const wpx_view *view, buffer *memory)
{
    *item->view = *view;
    item->data = view->data;
    item->memory = memory;
}

/* Returns the addresses that a view spans. */
static byte_range extent_of(const wpx_view *view)
{
    byte_range extent = {(uintptr_t)view->data, dtype_size(view->dtype)};
    for (int i = 0; i < view->ndim; i++) {
        int64_t reach = (view->shape[i] - 1) * view->strides[i];
        extent.offset += (uint64_t)(reach < 0 ? reach : 0);
        extent.size += (uint64_t)(reach < 0 ? -reach : reach);
    }
    return extent;
}

static bool overlaps_out(const read_request *request, const wpx_view *view)
{
    byte_range one = extent_of(view), other = extent_of(&request->out);
    return request->has_out && one.offset < other.offset + other.size &&
           other.offset < one.offset + one.size;
}

/* An array that the result would overwrite is copied too. */
static wpx_status bring_to_device(const read_call *call, const wpx_view *view, batch_item *item,
                                  wpx_error *error)
{
    wpx_device device = call->batch->device;
    item->view = malloc(sizeof *item->view);
    if (!item->view)
        return FAIL_MEMORY(error);
    hold(item, view, NULL);
    if (view->device.kind == device.kind &&
        (device.kind == WPX_DEVICE_CPU || view->device.index == device.index) &&
        !overlaps_out(&call->request, view))
        return WPX_OK;
    wpx_array *copy;
    TRY(wpx_array_copy(&(wpx_array){.view = *view}, device, &copy, error));
    hold(item, &copy->view, buffer_retain(copy->memory));
    wpx_array_release(copy);
    return WPX_OK;
}

/* The conversion that the mode needs, and the memory that it reads. */
typedef struct mode_work {
    convert_job job;
    buffer *from;
} mode_work;

/* Gives the item new memory if the mode changes its pixels, and then sets job.pixels. */
static wpx_status plan_mode(const read_call *call, const read_request *plain, batch_item *item,
                            result_facts *facts, mode_work *work, wpx_error *error)
{
    wpx_view view = *item->view;
    image_axes axes = facts->axes;
    uint32_t channels = axes.channels < 0 ? 1 : (uint32_t)view.shape[axes.channels];
    file_page page = {.planes = 1,
                      .samples = channels,
                      .dtype = view.dtype,
                      .value_bits = facts->sample_bits,
                      .photometric = PHOTOMETRIC_BLACK_IS_ZERO,
                      .alpha = ALPHA_STRAIGHT};
    convert_job job;
    bool changed;
    TRY(mode_plan(plain, &page, (selection){0, 1, channels}, NULL, &job, &changed, error));
    facts->alpha = plain->options.mode == WPX_MODE_RGBA;
    if (!changed && job.to_channels == channels && (channels > 1 || axes.channels < 0))
        return WPX_OK;
    plane_place from = view_plane(&view, axes, 0);
    view.ndim = job.to_channels == 1 ? 2 : 3;
    view.dtype = job.to_dtype;
    memcpy(view.shape, facts->map.size, sizeof facts->map.size);
    view.shape[2] = job.to_channels;
    view_set_c_strides(&view);
    buffer *memory;
    TRY(buffer_allocate(call->gpu, view_bytes(&view), &memory, error));
    view.data = memory->data;
    work->from = item->memory;
    hold(item, &view, memory);
    facts->axes = image_axes_of(view.ndim, WPX_LAYOUT_HWC);
    facts->sample_dtype = (uint8_t)job.mode_dtype;
    facts->sample_bits = (uint8_t)job.mode_bits;

    job.from = from.address;
    job.from_channel = from.channel_stride;
    job.to = (uintptr_t)view.data;
    job.to_channel = job.to_size;
    job.pixels = (uint64_t)(view.shape[0] * view.shape[1]);
    job.axis_count = 2;
    for (int i = 0; i < 2; i++)
        job.axes[i] =
            (convert_axis){view.shape[i], 0, view.shape[i], from.strides[i], view.strides[i]};
    work->job = job;
    return WPX_OK;
}

static wpx_status apply_mode(read_call *call, wpx_batch *pixels, wpx_error *error)
{
    mode_work *works = calloc(call->count + 1, sizeof *works + sizeof(convert_job *));
    if (!works)
        return FAIL_MEMORY(error);
    const convert_job **jobs = (const convert_job **)(works + call->count);
    size_t count = 0;
    read_request plain;
    request_for_pixels(&call->request, &plain);
    for (size_t i = 0; i < call->count; i++) {
        wpx_error cause;
        if (!call->batch->items[i].error &&
            plan_mode(call, &plain, &pixels->items[i], &pixels->facts[i], &works[i], &cause) !=
                WPX_OK)
            call_fail(call, i, &cause);
        if (works[i].job.pixels > 0)
            jobs[count++] = &works[i].job;
    }
    wpx_status status = convert_run(call, &plain, jobs, count, error);
    for (size_t i = 0; i < call->count; i++)
        buffer_release(works[i].from);
    free(works);
    return status;
}

static result_facts facts_of(const wpx_view *view, wpx_layout layout)
{
    image_axes axes = image_axes_of(view->ndim, layout);
    int64_t channels = axes.channels < 0 ? 1 : view->shape[axes.channels];
    return (result_facts){.map = point_map_of(view->shape[axes.rows], view->shape[axes.columns]),
                          .axes = axes,
                          .sample_dtype = (uint8_t)view->dtype,
                          .sample_bits =
                              (uint8_t)(view->dtype == WPX_BOOL ? 1 : 8 * dtype_size(view->dtype)),
                          .alpha = channels == 2 || channels == 4,
                          .indexed = view->dtype == WPX_BOOL};
}

static wpx_status adopt(read_call *call, const wpx_view *images, wpx_layout layout,
                        wpx_batch *pixels, wpx_error *error)
{
    TRY(call_await_sources(call, error));
    for (size_t i = 0; i < call->count; i++) {
        wpx_error cause;
        pixels->items[i].route = call->gpu ? WPX_ROUTE_GPU : WPX_ROUTE_CPU;
        if (check_array(&images[i], &cause) == WPX_OK &&
            bring_to_device(call, &images[i], &pixels->items[i], &cause) == WPX_OK)
            pixels->facts[i] = facts_of(&images[i], layout);
        else
            call_fail(call, i, &cause);
    }
    return call->request.options.mode ? apply_mode(call, pixels, error) : WPX_OK;
}

wpx_status arrays_transform(const wpx_view *images, wpx_layout layout, wpx_source *steps,
                            size_t count, const wpx_read_options *options, wpx_batch **batch,
                            wpx_error *error)
{
    if ((count > 0 && !images) || (unsigned)layout > WPX_LAYOUT_CHW)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "images is NULL, or layout not one of its constants");
    /* As sources in memory, the arrays choose the device and have their streams waited for. */
    for (size_t i = 0; i < count; i++) {
        steps[i].file = NULL;
        steps[i].path = NULL;
        steps[i].reader = NULL;
        steps[i].size = check_array(&images[i], NULL) == WPX_OK ? view_bytes(&images[i]) : 0;
        steps[i].data_device = steps[i].size ? images[i].device : (wpx_device){0};
        steps[i].data_stream = images[i].stream;
    }
    read_call call;
    TRY(call_begin(&call, steps, count, false, options, error));
    wpx_batch *pixels = batch_make(count, call.batch->device, WPX_LAYOUT_DEFAULT);
    wpx_status status = pixels ? adopt(&call, images, layout, pixels, error) : FAIL_MEMORY(error);
    if (status == WPX_OK)
        status = decoded_finish(&call, steps, pixels, batch, error);
    else
        call_end(&call);
    wpx_batch_free(pixels);
    return status;
}
