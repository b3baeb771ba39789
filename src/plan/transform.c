#include "plan/transform.h"

#include "base/sizes.h"
#include "base/view.h"
#include "plan/fill.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)

wpx_status transform_check_source(const wpx_source *source, wpx_error *error)
{
    int32_t height = source->pad_height, width = source->pad_width;
    if (height > 0 ? width <= 0 : width != height || height < WPX_PAD_TO_BATCH)
        return WRONG(error,
                     "pad is %d x %d, but both sides must be at least 1, or WPX_PAD_TO_BATCH",
                     height, width);
    if (source->size_is_chosen &&
        (source->resize_height || source->resize_shorter || source->fit_height))
        return WRONG(error, "give either resize or fit, and only one size");
    if (source->op_count > 0 && !source->ops)
        return WRONG(error, "a source has an op_count but no ops");
    for (size_t i = 0; i < source->op_count; i++)
        TRY(wpx_op_check(&source->ops[i], error));
    return WPX_OK;
}

static bool is_plane_axis(image_axes axes, int axis)
{
    return axis != axes.rows && axis != axes.columns && axis != axes.channels;
}

plane_place view_plane(const wpx_view *view, image_axes axes, size_t plane)
{
    plane_place place = {(uintptr_t)view->data,
                         {view->strides[axes.rows], view->strides[axes.columns]},
                         axes.channels < 0 ? 0 : view->strides[axes.channels]};
    for (int i = 0; plane > 0 && i < view->ndim; i++) {
        if (!is_plane_axis(axes, i))
            continue;
        place.address += (uint64_t)((int64_t)(plane % (size_t)view->shape[i]) * view->strides[i]);
        plane /= (size_t)view->shape[i];
    }
    return place;
}

static wpx_status plan_resizing(const read_request *request, const wpx_source *source,
                                transform *plan, wpx_error *error)
{
    const wpx_view *from = &plan->from;
    image_axes axes = plan->from_axes;
    result_facts *facts = &plan->facts;
    if (axes.rows < 0 || axes.columns < 0)
        return WRONG(error, "ops, pad, views and a function as resize need the axes Y and X, and "
                            "index drops one");
    if (from->dtype >= WPX_COMPLEX64)
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "%s samples cannot be resized, cropped or padded",
                    dtype_name(from->dtype));
    wpx_dtype wanted = request->options.dtype, own = (wpx_dtype)facts->sample_dtype;
    resizing *resize = &plan->last;
    *resize = (resizing){.channels = axes.channels < 0 ? 1 : (uint32_t)from->shape[axes.channels],
                         .dtype = from->dtype,
                         .to_dtype = wanted                ? wanted
                                     : request->arithmetic ? WPX_FLOAT32
                                                           : own,
                         .bits = facts->sample_bits,
                         .alpha = facts->alpha,
                         .sample_dtype = own};
    if (request->arithmetic || resize->to_dtype != own)
        TRY(request_check_dtype(resize->to_dtype, error));
    TRY(request_check_channels(request, resize->channels, error));
    /* The CPU would load a byte past three channels that lie side by side. */
    resize->apart =
        resize->channels > 1 && (from->strides[axes.channels] != 1 ||
                                 (resize->channels == 3 && from->device.kind == WPX_DEVICE_CPU));
    resize->planes = resize->channels > 0;
    for (int i = 0; i < from->ndim; i++)
        if (is_plane_axis(axes, i))
            resize->planes *= (size_t)from->shape[i];
    TRY(geometry_plan(request, source,
                      (int64_t[]){from->shape[axes.rows], from->shape[axes.columns]},
                      facts->indexed, &resize->shape, error));
    geometry_map_points(&resize->shape, &facts->map);
    return WPX_OK;
}

/* Whether the geometry takes a box of the image as it is. */
static bool only_crops(const geometry *shape)
{
    bool crops = !shape->flip && !shape->filled;
    for (const geometry_axis *axis = shape->axes; axis < shape->axes + 2; axis++)
        crops &= axis->resized == axis->length && axis->total == axis->kept.count;
    return crops;
}

static wpx_status plan_ops(const wpx_source *source, transform *plan, wpx_error *error)
{
    const wpx_op *ops = source->ops, *end = ops + source->op_count;
    while (ops < end && ops->kind == WPX_OP_NONE)
        ops++;
    plan->first.planes = 0;
    plan->sweeps = (sweep_counts){0};
    if (ops == end)
        return WPX_OK;
    result_facts *facts = &plan->facts;
    resizing *last = &plan->last;
    if (facts->indexed ? dtype_size(last->dtype) != 1
                       : facts->sample_dtype != WPX_UINT8 || facts->sample_bits != 8)
        return WRONG(error, "%s needs 8-bit pixels, and the image has %d-bit samples in %s",
                     wpx_op_name(ops->kind), facts->sample_bits,
                     dtype_name((wpx_dtype)facts->sample_dtype));
    plan->chain = (op_chain){ops,
                             (size_t)(end - ops),
                             last->shape.axes[0].total,
                             last->shape.axes[1].total,
                             last->channels,
                             facts->alpha,
                             facts->indexed,
                             last->dtype == WPX_BOOL};
    TRY(sweeps_measure(&plan->chain, &plan->sweeps, error));
    if (plan->sweeps.jobs == 0)
        return WPX_OK;
    for (; ops < end; ops++)
        if (ops->kind == WPX_OP_AFFINE)
            point_map_affine(&facts->map, ops->values);
    plan->first = *last;
    plan->first.to_dtype = last->dtype;
    plan->first.planes = only_crops(&last->shape) ? 0 : last->planes;
    last->shape = geometry_of_whole(plan->chain.height, plan->chain.width);
    last->apart = false;
    last->from_words = true;
    return WPX_OK;
}

static wpx_status plan_fill(const read_request *request, transform *plan, wpx_error *error)
{
    const wpx_read_options *options = &request->options;
    const resizing *last = &plan->last;
    border_job *border = &plan->border;
    memcpy(border->fills, options->fill_colour, sizeof border->fills);
    if (options->fill_colour_count == 0)
        border->fills[0] = last->to_dtype == WPX_BOOL ? request->fill != 0 : (double)request->fill;
    border->has_fill_bits =
        options->fill_colour_count == 0 && !request->arithmetic && is_wide_integer(last->to_dtype);
    border->fill_bits = exact_element(request->fill, last->to_dtype);
    border->channels = last->channels;
    border->dtype = (uint8_t)last->to_dtype;
    border->size = (uint8_t)dtype_size(last->to_dtype);
    border->sample_dtype = (uint8_t)last->sample_dtype;
    border->sample_bits = last->bits;
    return fill_spread(border->fills, max_size(options->fill_colour_count, 1), last->channels,
                       last->alpha ? full_value(last->sample_dtype, last->bits) : 0, error);
}

/* ImageOps.pad rounds the offset half to even. */
static wpx_status plan_border(const read_request *request, const wpx_source *source,
                              transform *plan, wpx_error *error)
{
    const geometry_axis *axes = plan->last.shape.axes;
    border_job *border = &plan->border;
    *border = (border_job){.total = {axes[0].total, axes[1].total},
                           .inside = {axes[0].total, axes[1].total}};
    if (source->pad_height <= 0)
        return WPX_OK;
    border->total[0] = (uint32_t)source->pad_height;
    border->total[1] = (uint32_t)source->pad_width;
    if (border->total[0] < border->inside[0] || border->total[1] < border->inside[1])
        return WRONG(error,
                     "pad is %u x %u, but the image has %u x %u pixels; fit makes it smaller",
                     border->total[0], border->total[1], border->inside[0], border->inside[1]);
    if ((uint64_t)border->total[0] * border->total[1] > request->options.max_pixels)
        return FAIL(error, WPX_ERROR_LIMIT, "a pad of %u x %u pixels is above max_pixels",
                    border->total[0], border->total[1]);
    for (int i = 0; i < 2; i++) {
        if (!source->pad_at_top_left)
            border->before[i] = (uint32_t)rint((border->total[i] - border->inside[i]) / 2.0);
        point_map_axis(&plan->facts.map, i, 1, border->before[i], border->total[i]);
    }
    return plan_fill(request, plan, error);
}

/* A layout puts the planes' axes first. Without one, the axes stay as they are. */
static wpx_status plan_result(const read_request *request, transform *plan, wpx_error *error)
{
    wpx_view *result = &plan->result;
    image_axes *axes = &plan->facts.axes;
    wpx_layout layout = request->options.layout;
    *result = plan->from;
    int ndim = result->ndim + (layout && axes->channels < 0);
    if (ndim + request->options.stack > WPX_MAX_DIMS)
        return FAIL(error, WPX_ERROR_LIMIT, "the result would have more than %d axes",
                    WPX_MAX_DIMS);
    if (layout) {
        int8_t next = 0;
        for (int i = 0; i < result->ndim; i++)
            if (is_plane_axis(*axes, i))
                result->shape[next++] = plan->from.shape[i];
        image_axes last = image_axes_of(3, layout);
        *axes = (image_axes){(int8_t)(next + last.rows), (int8_t)(next + last.columns),
                             (int8_t)(next + last.channels)};
        result->shape[axes->channels] = plan->last.channels;
    }
    result->ndim = ndim;
    result->dtype = plan->last.to_dtype;
    result->shape[axes->rows] = plan->border.total[0];
    result->shape[axes->columns] = plan->border.total[1];
    view_set_c_strides(result);
    return WPX_OK;
}

wpx_status transform_plan(const read_request *request, const wpx_source *source,
                          const wpx_view *pixels, const result_facts *facts, transform *plan,
                          wpx_error *error)
{
    plan->from = *pixels;
    plan->from_axes = facts->axes;
    plan->facts = *facts;
    TRY(plan_resizing(request, source, plan, error));
    TRY(plan_ops(source, plan, error));
    TRY(plan_border(request, source, plan, error));
    return plan_result(request, plan, error);
}
