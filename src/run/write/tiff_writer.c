/* Plans a TIFF, checks each block of pixels against the plan, and completes the file. */
#include "run/write/tiff_writer.h"

#include <stdlib.h>

#include "array/array.h"
#include "base/error.h"
#include "base/view.h"
#include "format/page.h"
#include "plan/request.h"
#include "run/write/setup.h"
#include "run/write/tiff.h"

static wpx_view series_view(const tiff_plan *plan)
{
    wpx_view view = {.dtype = plan->dtype, .ndim = plan->ndim};
    memcpy(view.shape, plan->shape, sizeof view.shape);
    return view;
}

wpx_status tiff_writer_prepare(tiff_writer *writer, int ndim, const int64_t *shape, wpx_dtype dtype,
                               const wpx_write_options *options, const char *path, wpx_error *error)
{
    tiff_plan *plan = &writer->file.plan;
    TRY(tiff_make_plan(ndim, shape, dtype, options, path, plan, error));
    TRY(tag_set_make(plan, options, &writer->file.tags, error));
    writer->options = (wpx_write_options){.struct_size = sizeof *options,
                                          .format = WPX_FORMAT_TIFF,
                                          .device = options->device,
                                          .stream = options->stream,
                                          .no_fallback = options->no_fallback,
                                          .compression = options->compression,
                                          .progress = options->progress,
                                          .user = options->user};
    writer->rule = (encode_rule){.compression = plan->compression,
                                 .cut = {(uint8_t)dtype_size(dtype), (uint8_t)plan->predictor},
                                 .level = options->compression_level,
                                 .jpeg = write_chunk_settings(options)};
    /* libtiff takes no subsampled chunk that is not YCbCr. */
    if (plan->photometric != PHOTOMETRIC_YCBCR)
        writer->rule.jpeg.subsampling = WPX_SUBSAMPLING_444;
    /* Without this segment, tifffile takes each plane's stream for one of three colours. */
    static const uint8_t jfif[] = {0xff, 0xe0, 0, 16, 'J', 'F', 'I', 'F', 0,
                                   1,    1,    0, 0,  1,   0,   1,   0,   0};
    if (plan->planes > 1 && plan->photometric == PHOTOMETRIC_RGB) {
        writer->rule.jpeg.preamble = jfif;
        writer->rule.jpeg.preamble_size = sizeof jfif;
    }
    bool nearest = options->reduction == WPX_REDUCE_NEAREST ||
                   plan->photometric == PHOTOMETRIC_PALETTE || dtype == WPX_BOOL;
    wpx_metadata metadata = {0};
    if (options->metadata)
        TRY(copy_tagged(&metadata, sizeof metadata, options->metadata, "wpx_metadata", error));
    writer->reduction = reduce_rule_for(dtype, nearest, &metadata);
    wpx_view series = series_view(plan);
    writer->total_bytes = view_bytes(&series);
    return WPX_OK;
}

/* Lines the block's axes up with the series' last ones. Only the first that is longer than 1 may
 * differ, and not if it is columns or samples. */
static bool arrange(const tiff_plan *plan, const wpx_view *block, plane_stack *stack)
{
    const plan_level *level = plan->levels;
    wpx_view *first = &stack->first;
    *first = (wpx_view){.data = block->data,
                        .device = block->device,
                        .dtype = block->dtype,
                        .ndim = 4,
                        .shape = {1, 1, 1, 1}};
    int64_t size = (int64_t)dtype_size(block->dtype);
    first->strides[3] = size;
    first->strides[2] = size * plan->samples;
    first->strides[0] = first->strides[1] = first->strides[2] * level->width;
    stack->count = 1;
    for (int i = 0; i < block->ndim; i++) {
        int axis = i + plan->ndim - block->ndim;
        int64_t length = block->shape[i];
        if (stack->ndim > 0 && (axis < 0 || length != plan->shape[axis]))
            return false;
        if (length == 1)
            continue;
        if (axis >= plan->row_axis) {
            first->shape[1 + axis - plan->row_axis] = length;
            first->strides[1 + axis - plan->row_axis] = block->strides[i];
        } else {
            stack->count *= (size_t)length;
            stack->shape[stack->ndim] = length;
            stack->strides[stack->ndim++] = block->strides[i];
        }
    }
    if (stack->ndim == 0)
        stack->shape[stack->ndim++] = 1;
    return first->shape[2] == level->width && first->shape[3] == plan->samples;
}

static wpx_status check_block(const tiff_writer *writer, const wpx_view *block, plane_stack *stack,
                              wpx_error *error)
{
    const tiff_plan *plan = &writer->file.plan;
    const level_cursor *cursor = writer->cursors;
    wpx_view series = series_view(plan);
    if (block->dtype != plan->dtype)
        return FAIL(error, WPX_ERROR_ARGUMENT, "the block is %s, but the file holds %s",
                    dtype_name(block->dtype), dtype_name(plan->dtype));
    if (!arrange(plan, block, stack))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a block of shape %s is neither planes nor rows of shape %s",
                    view_shape_text(block).text, view_shape_text(&series).text);
    size_t planes_left = plan->pages * plan->planes - cursor->plane;
    size_t rows = (size_t)stack->first.shape[1];
    size_t rows_left = plan->levels[0].height - cursor->row - cursor->held;
    if (rows > 0 && stack->count > planes_left)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a block of shape %s is too much: shape %s lacks only %zu planes",
                    view_shape_text(block).text, view_shape_text(&series).text, planes_left);
    if (stack->count > 0 && rows > rows_left)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a block of shape %s is too much: this plane of shape %s lacks only %zu rows",
                    view_shape_text(block).text, view_shape_text(&series).text, rows_left);
    return WPX_OK;
}

wpx_status tiff_writer_append(tiff_writer *writer, const wpx_view *block, wpx_error *error)
{
    if (writer->failure.status != WPX_OK)
        return error_copy(error, &writer->failure);
    encode_task where = {0};
    TRY(write_take_array(&writer->options, block, &where, error));
    plane_stack stack = {.holder = where.holder, .gpu = where.gpu};
    TRY(check_block(writer, block, &stack, error));
    if (view_bytes(block) == 0)
        return WPX_OK;
    stack.first.device = device_of(where.holder);
    wpx_error fault = {0};
    fault.status = tiff_feed(writer, 0, &stack, &fault);
    if (fault.status == WPX_OK)
        return WPX_OK;
    writer->failure = fault;
    return error_copy(error, &fault);
}

wpx_status tiff_writer_complete(tiff_writer *writer, wpx_error *error)
{
    const tiff_plan *plan = &writer->file.plan;
    const level_cursor *cursor = writer->cursors;
    if (writer->failure.status != WPX_OK)
        return error_copy(error, &writer->failure);
    if (cursor->plane < plan->pages * plan->planes)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "the file is incomplete: it got %zu of %zu planes, and %u of the next one's %u "
                    "rows",
                    cursor->plane, plan->pages * plan->planes, cursor->row + cursor->held,
                    plan->levels[0].height);
    return tiff_output_complete(&writer->file, error);
}

void tiff_writer_free(tiff_writer *writer)
{
    tiff_output_free(&writer->file);
    for (int i = 0; i < MOST_LEVELS; i++)
        wpx_array_release(writer->cursors[i].carry);
}

wpx_status tiff_write_array(const wpx_view *image, const wpx_write_options *options,
                            const char *path, output *to, wpx_route *route, wpx_error *error)
{
    tiff_writer writer = {.file.to = to};
    wpx_status status =
        tiff_writer_prepare(&writer, image->ndim, image->shape, image->dtype, options, path, error);
    if (status == WPX_OK)
        status = tiff_output_start(&writer.file, path, error);
    if (status == WPX_OK)
        status = tiff_writer_append(&writer, image, error);
    if (status == WPX_OK)
        status = tiff_writer_complete(&writer, error);
    if (route)
        *route = writer.route;
    tiff_writer_free(&writer);
    return status;
}
