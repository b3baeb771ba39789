#include "plan/picture.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"

wpx_status picture_plan(const read_request *request, const jpeg_header *header, picture *plan,
                        wpx_error *error)
{
    const wpx_read_options *options = &request->options;
    uint64_t pixels = (uint64_t)header->width * header->height;
    if (pixels > options->max_pixels)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "%u x %u pixels is above the limit of %" PRIu64 "; max_pixels raises it",
                    header->height, header->width, options->max_pixels);
    if (header->too_short && !options->salvage && (options->strict || pixels > MOST_MADE_UP_PIXELS))
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "the JPEG is truncated: %zu bytes of data cannot hold %u x %u pixels",
                    header->scans[0].size, header->height, header->width);
    bool convert = options->mode != WPX_MODE_DEFAULT;
    if (convert && header->component_count == 2)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "a JPEG with 2 components has no colours, so mode cannot convert it");
    uint8_t channels = (uint8_t)request_channels(request, header->component_count);
    TRY(request_check_channels(request, channels, error));
    TRY(request_check_dtype(request_dtype(request, header->bits), error));

    uint8_t orientation = options->orient ? header->orientation : 1;
    bool turned = orientation >= 5;
    *plan = (picture){
        .height = header->height,
        .width = header->width,
        .orientation = orientation,
        .colour = {takes_luma(request, header) ? 1 : header->component_count, channels,
                   header->bits, header->component_count == 4, false, convert},
        .shape = {turned ? header->width : header->height, turned ? header->height : header->width,
                  channels, (uint8_t)request_dtype(request, header->bits)}};
    return WPX_OK;
}

static bool flips_axis(const picture *plan, int axis)
{
    return axis == 0 ? orientation_flips_rows(plan->orientation)
                     : orientation_flips_columns(plan->orientation);
}

/* Along an axis of the oriented image, of this length: the lowest decoded pixel that is read. */
static uint32_t lowest_read(const picture *plan, const geometry *shape, int axis, uint32_t side)
{
    uint32_t first = (uint32_t)shape->axes[axis].read_first;
    return flips_axis(plan, axis) ? side - first - shape->axes[axis].read_count : first;
}

wpx_status picture_resize(const read_request *request, const wpx_source *source, picture *plan,
                          resizing *resize, wpx_error *error)
{
    const geometry *shape = &resize->shape;
    *resize = (resizing){.planes = 1,
                         .channels = plan->shape.channels,
                         .dtype = WPX_UINT8,
                         .to_dtype = (wpx_dtype)plan->shape.dtype,
                         .bits = 8};
    TRY(geometry_plan(request, source, (int64_t[]){plan->shape.height, plan->shape.width}, false,
                      &resize->shape, error));
    /* Elsewhere it is opaque. */
    resize->alpha = request->options.mode == WPX_MODE_RGBA && shape->filled;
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

void picture_widen(picture *plan, const jpeg_header *header)
{
    /* Smoothing an incomplete progressive file looks two units to either side. */
    uint32_t mcu = 8 * header->most_across;
    uint32_t margin = (header->process == JPEG_PROGRESSIVE ? 3 : 1) * mcu;
    uint32_t right = (uint32_t)min_size(plan->left + plan->width + margin, header->width);
    plan->left = plan->left > margin ? (plan->left - margin) / mcu * mcu : 0;
    plan->width = right - plan->left;
}

plane_place picture_read_place(const picture *plan, const jpeg_header *header,
                               const geometry *shape)
{
    const pixel_target *box = &plan->target;
    plane_place place = {.address = box->address, .channel_stride = 1};
    for (int axis = 0; axis < 2; axis++) {
        bool down = axis == (plan->orientation >= 5);
        int64_t stride = down ? box->row_stride : box->column_stride;
        uint32_t first = lowest_read(plan, shape, axis, down ? header->height : header->width) -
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
