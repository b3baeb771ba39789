/* Sizes the memory of a planned slice, and gives its axes their addresses and strides. */
#include "plan/slice.h"

#include "base/exact.h"
#include "base/sizes.h"
#include "base/view.h"

void slice_view(const slice *plan, wpx_view *view)
{
    view->dtype = plan->dtype;
    view->ndim = 0;
    for (int i = 0; i < plan->axis_count; i++)
        if (plan->resized && (i == plan->row_axis || i == plan->column_axis))
            view->shape[view->ndim++] = plan->resize.shape.axes[i == plan->column_axis].total;
        else if (!plan->axes[i].dropped)
            view->shape[view->ndim++] = plan->axes[i].length;
    view_set_c_strides(view);
}

size_t slice_sample_bytes(const slice *plan)
{
    size_t bytes = dtype_size(plan->array.key->dtype);
    for (int i = 0; i < plan->axis_count; i++)
        bytes = multiply_saturating(bytes, (size_t)plan->axes[i].chosen.count);
    return bytes;
}

static size_t staged_bytes(const slice *plan)
{
    size_t bytes = dtype_size(plan->resize.dtype);
    for (int i = 0; i < plan->axis_count; i++)
        bytes = multiply_saturating(bytes, (size_t)plan->axes[i].length);
    return round_up(bytes + 1, 16); /* cpu_resize_zone may read that byte */
}

size_t slice_own_bytes(const slice *plan)
{
    return (plan->converted ? round_up(slice_sample_bytes(plan), 16) : 0) +
           (plan->resized ? staged_bytes(plan) + passes_work_bytes(&plan->resize) : 0);
}

/* Where it can, this follows the file's order of samples, so that placing rows is a plain copy. */
static void aim_staged(slice *plan, void *memory)
{
    int channel = plan->channel_axis;
    bool interleaved = channel >= 0 && (plan->axes[channel].source.role == AXIS_SAMPLE ||
                                        passes_are_simple(&plan->resize));
    const int fastest[3] = {interleaved ? channel : -1, plan->column_axis, plan->row_axis};
    int64_t stride = (int64_t)dtype_size(plan->resize.dtype);
    for (int i = -3; i < plan->axis_count; i++) {
        int axis = i < 0 ? fastest[i + 3] : i;
        if (axis >= 0 && (i < 0 || (i != fastest[0] && i != fastest[1] && i != fastest[2]))) {
            plan->axes[axis].stride = stride;
            stride *= plan->axes[axis].length;
        }
    }
    plan->staged.data = memory;
    for (int i = 0, next = 0; i < plan->axis_count; i++)
        if (!plan->axes[i].dropped)
            plan->staged.strides[next++] = plan->axes[i].stride;
    plan->work = (uintptr_t)memory + staged_bytes(plan);
}

plane_place slice_plane(const slice *plan, const wpx_view *view, size_t plane)
{
    plane_place place = {.address = (uintptr_t)view->data};
    for (int i = 0, next = 0; i < plan->axis_count; i++) {
        const slice_axis *axis = &plan->axes[i];
        int64_t stride = axis->dropped ? 0 : view->strides[next++];
        if (slice_axis_is_leading(plan, i)) {
            place.address += (uint64_t)((int64_t)(plane % (size_t)axis->length) * stride);
            plane /= (size_t)axis->length;
        } else if (i == plan->channel_axis) {
            place.channel_stride = stride;
        } else {
            place.strides[i == plan->column_axis] = stride;
        }
    }
    return place;
}

/* The axes hold the result's strides, and get those of the samples' own memory. */
static void aim_conversion(slice *plan, const wpx_view *result, void *samples)
{
    convert_job *job = &plan->conversion;
    job->from = plan->samples = (uintptr_t)samples;
    job->to = (uintptr_t)result->data;
    job->fill = (double)plan->fill;
    job->fill_bits = exact_element(plan->fill, job->to_dtype);
    job->pixels = 1;
    convert_axis *next = job->axes + WPX_MAX_DIMS;
    int64_t stride = job->from_size;
    for (int i = plan->axis_count - 1; i >= 0; i--) {
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): axis_count is within it */
        slice_axis *axis = &plan->axes[i];
        if (i == plan->channel_axis) {
            job->from_channel = stride;
            job->to_channel = axis->stride;
        } else if (!axis->dropped) {
            *--next = (convert_axis){axis->length, axis->before, axis->chosen.count, stride,
                                     axis->stride};
            job->pixels *= (uint64_t)axis->length;
        }
        axis->stride = stride;
        stride *= axis->chosen.count;
    }
    job->axis_count = (int)(job->axes + WPX_MAX_DIMS - next);
    memmove(job->axes, next, (size_t)job->axis_count * sizeof *next);
}

void slice_aim(slice *plan, const wpx_view *result, void *own)
{
    if (plan->resized) {
        aim_staged(plan,
                   (char *)own + (plan->converted ? round_up(slice_sample_bytes(plan), 16) : 0));
        result = &plan->staged;
    }
    plan->samples = (uintptr_t)result->data;
    for (int i = 0, next = 0; i < plan->axis_count; i++) {
        slice_axis *axis = &plan->axes[i];
        axis->stride = axis->dropped ? 0 : result->strides[next++];
        plan->samples += (uint64_t)(axis->before * axis->stride);
    }
    if (plan->converted)
        aim_conversion(plan, result, own);
}
