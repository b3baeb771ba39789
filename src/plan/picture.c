#include "plan/picture.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"

wpx_status picture_check(const read_request *request, const image_facts *facts, wpx_error *error)
{
    const wpx_read_options *options = &request->options;
    const char *title = codec_traits_of[facts->codec].title;
    uint64_t pixels = (uint64_t)facts->width * facts->height;
    if (pixels > options->max_pixels)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "%u x %u pixels is above the limit of %" PRIu64 "; max_pixels raises it",
                    facts->height, facts->width, options->max_pixels);
    if (facts->too_short && !options->salvage && (options->strict || pixels > MOST_MADE_UP_PIXELS))
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "the %s is truncated: %zu bytes of data cannot hold %u x %u pixels", title,
                    facts->data_bytes, facts->height, facts->width);
    if (options->mode != WPX_MODE_DEFAULT && facts->samples == 2 && !facts->has_alpha)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "a %s with 2 components has no colours, so mode cannot convert it", title);
    return WPX_OK;
}

/* The decoder is asked for no more samples than the result needs. */
static colour_rule colour_of(const read_request *request, const image_facts *facts,
                             uint8_t channels)
{
    colour_rule rule = {.samples = (uint8_t)facts->samples,
                        .channels = channels,
                        .bits = facts->bits,
                        .inverted = facts->inverted,
                        .convert = request->options.mode != WPX_MODE_DEFAULT};
    if (request->luma && facts->has_luma)
        rule.samples = 1;
    else if (facts->has_alpha && channels < facts->samples)
        rule.samples--;
    else if (facts->has_alpha)
        rule.convert = false; /* which would take four samples for inks */
    return rule;
}

wpx_status picture_plan(const read_request *request, const image_facts *facts, picture *plan,
                        wpx_error *error)
{
    TRY(picture_check(request, facts, error));
    uint8_t channels = (uint8_t)request_channels(request, facts->samples);
    TRY(request_check_channels(request, channels, error));
    TRY(request_check_dtype(request_dtype(request, facts->bits), error));

    uint8_t orientation = request->options.orient ? facts->orientation : 1;
    bool turned = orientation >= 5;
    *plan = (picture){.height = facts->height,
                      .width = facts->width,
                      .orientation = orientation,
                      .colour = colour_of(request, facts, channels),
                      .shape = {turned ? facts->width : facts->height,
                                turned ? facts->height : facts->width, channels,
                                (uint8_t)request_dtype(request, facts->bits)}};
    return WPX_OK;
}

static bool flips_axis(const picture *plan, int axis)
{
    return axis == 0 ? orientation_flips_rows(plan->orientation)
                     : orientation_flips_columns(plan->orientation);
}

/* Returns the lowest decoded pixel that is read along an axis of the oriented image, which has this
 * length. */
static uint32_t lowest_read(const picture *plan, const geometry *shape, int axis, uint32_t side)
{
    uint32_t first = (uint32_t)shape->axes[axis].read_first;
    return flips_axis(plan, axis) ? side - first - shape->axes[axis].read_count : first;
}

wpx_status picture_resize(const read_request *request, const wpx_source *source,
                          const image_facts *facts, picture *plan, resizing *resize,
                          wpx_error *error)
{
    const geometry *shape = &resize->shape;
    *resize = (resizing){.planes = 1,
                         .channels = plan->shape.channels,
                         .dtype = WPX_UINT8,
                         .to_dtype = (wpx_dtype)plan->shape.dtype,
                         .bits = 8};
    TRY(geometry_plan(request, source, (int64_t[]){plan->shape.height, plan->shape.width},
                      facts->indexed, &resize->shape, error));
    /* An alpha channel that the mode has added is opaque, but for the fill. */
    resize->alpha = (facts->has_alpha && resize->channels == facts->samples) ||
                    (request->options.mode == WPX_MODE_RGBA && shape->filled);
    int down = plan->orientation >= 5;
    uint32_t left = lowest_read(plan, shape, !down, plan->width);
    plan->resized = true;
    plan->top = lowest_read(plan, shape, down, plan->height);
    plan->height = shape->axes[down].read_count;
    plan->left = left / 8 * 8;
    plan->width = shape->axes[!down].read_count + left % 8;
    plan->shape.height = shape->axes[0].total;
    plan->shape.width = shape->axes[1].total;
    return WPX_OK;
}

void picture_describe(const read_request *request, const image_facts *facts, const picture *plan,
                      const geometry *shape, result_facts *result)
{
    wpx_layout layout = request->options.layout;
    bool turned = plan->orientation >= 5, flat = plan->shape.channels == 1 && !layout;
    *result = (result_facts){.map = point_map_of(turned ? facts->width : facts->height,
                                                 turned ? facts->height : facts->width),
                             .axes = image_axes_of(flat ? 2 : 3, layout),
                             .sample_dtype = (uint8_t)facts->dtype,
                             .sample_bits = facts->bits,
                             .alpha = request->options.mode ? request->options.mode == WPX_MODE_RGBA
                                                            : facts->has_alpha,
                             .indexed = facts->indexed};
    if (plan->resized)
        geometry_map_points(shape, &result->map);
}

plane_place picture_read_place(const picture *plan, const image_facts *facts, const geometry *shape)
{
    const pixel_target *box = &plan->target;
    plane_place place = {.address = box->address, .channel_stride = 1};
    for (int axis = 0; axis < 2; axis++) {
        bool down = axis == (plan->orientation >= 5);
        int64_t stride = down ? box->row_stride : box->column_stride;
        uint32_t first = lowest_read(plan, shape, axis, down ? facts->height : facts->width) -
                         (down ? plan->top : plan->left);
        if (flips_axis(plan, axis))
            first += shape->axes[axis].read_count - 1;
        place.address += (uint64_t)(first * stride);
        place.strides[axis] = flips_axis(plan, axis) ? -stride : stride;
    }
    return place;
}

void picture_aim(picture *plan, wpx_layout layout, const wpx_view *view)
{
    int rows = layout == WPX_LAYOUT_CHW;
    int64_t size = (int64_t)dtype_size(view->dtype);
    int64_t down = view->strides[rows], across = view->strides[rows + 1];
    char *origin = view->data;

    int orientation = plan->orientation;
    if (orientation_flips_rows(orientation)) {
        origin += down * (plan->shape.height - 1);
        down = -down;
    }
    if (orientation_flips_columns(orientation)) {
        origin += across * (plan->shape.width - 1);
        across = -across;
    }
    plan->target = (pixel_target){
        .address = (uintptr_t)origin,
        .row_stride = orientation >= 5 ? across : down,
        .column_stride = orientation >= 5 ? down : across,
        .channel_stride = plan->shape.channels == 1 ? size : view->strides[rows ? 0 : 2],
        .dtype = view->dtype,
        .element_size = (uint32_t)size};
}

void result_view(result_shape shape, wpx_layout layout, wpx_view *view)
{
    int rows = layout == WPX_LAYOUT_CHW;
    view->dtype = (wpx_dtype)shape.dtype;
    view->ndim = layout == WPX_LAYOUT_DEFAULT && shape.channels == 1 ? 2 : 3;
    view->shape[rows] = shape.height;
    view->shape[rows + 1] = shape.width;
    view->shape[rows ? 0 : 2] = shape.channels;
    view_set_c_strides(view);
}

size_t result_bytes(result_shape shape)
{
    return (size_t)shape.height * shape.width * shape.channels * dtype_size((wpx_dtype)shape.dtype);
}
