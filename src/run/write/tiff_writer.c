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
    view.ndim -= plan->grows;
    memcpy(view.shape, plan->shape + plan->grows, (size_t)view.ndim * sizeof *view.shape);
    return view;
}

/* Prepares a writer that has its plan. */
static wpx_status follow_plan(tiff_writer *writer, const wpx_write_options *options,
                              wpx_error *error)
{
    const tiff_plan *plan = &writer->file.plan;
    wpx_dtype dtype = plan->dtype;
    TRY(tag_set_make(plan, options, &writer->file.tags, error));
    writer->options = (wpx_write_options){.struct_size = sizeof *options,
                                          .format = WPX_FORMAT_TIFF,
                                          .device = options->device,
                                          .stream = options->stream,
                                          .no_fallback = options->no_fallback,
                                          .compression = plan->compression,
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
    writer->reduction = reduce_rule_for(dtype, nearest, options->metadata);
    wpx_view series = series_view(plan);
    writer->total_bytes = plan->grows ? 0 : view_bytes(&series);
    return WPX_OK;
}

static wpx_status prepare_mask(tiff_writer *writer, const wpx_write_options *options,
                               wpx_error *error)
{
    tiff_writer *mask = writer->mask = calloc(1, sizeof *mask);
    if (!mask)
        return FAIL_MEMORY(error);
    writer->file.mask = &mask->file;
    mask->file.image = &writer->file;
    TRY(tiff_plan_mask(&writer->file.plan, &mask->file.plan, error));
    wpx_metadata none = {0};
    wpx_write_options own = {.device = options->device,
                             .stream = options->stream,
                             .no_fallback = options->no_fallback,
                             .metadata = &none};
    return follow_plan(mask, &own, error);
}

wpx_status tiff_writer_prepare(tiff_writer *writer, int ndim, const int64_t *shape, wpx_dtype dtype,
                               const wpx_write_options *theirs, const char *path, wpx_error *error)
{
    wpx_metadata metadata;
    wpx_write_options options = *theirs;
    options.metadata = &metadata;
    error_clear(options.warning); /* the files of a batch would each add the same */
    TRY(take_metadata(theirs->metadata, &metadata, error));
    TRY(tiff_make_plan(ndim, shape, dtype, &options, path, &writer->file.plan, error));
    TRY(follow_plan(writer, &options, error));
    writer->file.is_live = options.keep_partial;
    if (options.mask || options.mask_follows)
        return prepare_mask(writer, &options, error);
    if (metadata.has_mask_band)
        warning_add(options.warning, "the mask band is left out, as no mask was given");
    return WPX_OK;
}

wpx_status tiff_writer_start(tiff_writer *writer, const wpx_write_options *options,
                             const char *path, wpx_error *error)
{
    const wpx_view *mask = options->mask;
    const plan_level *full = writer->file.plan.levels;
    if (mask)
        TRY(view_check(mask, "the mask", error));
    if (mask &&
        (mask->ndim != 2 || mask->shape[0] != full->height || mask->shape[1] != full->width))
        return FAIL(error, WPX_ERROR_ARGUMENT, "the mask has the shape %s, but the image %u x %u",
                    view_shape_text(mask).text, full->height, full->width);
    TRY(tiff_output_start(&writer->file, path, error));
    return mask ? tiff_writer_append_mask(writer, mask, error) : WPX_OK;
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
                    "a block of shape %s is neither planes nor rows of %s %s",
                    view_shape_text(block).text, plan->grows ? "frames of shape" : "shape",
                    view_shape_text(&series).text);
    size_t pages = plan->grows ? multiply_saturating(INT32_MAX, plan->step_pages) : plan->pages;
    size_t planes_left = multiply_saturating(pages, plan->planes) - cursor->plane;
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

static size_t complete_steps(const tiff_writer *writer)
{
    const tiff_plan *plan = &writer->file.plan;
    return writer->cursors[0].plane / (plan->step_pages * plan->planes);
}

static wpx_status store_stack(tiff_writer *writer, const plane_stack *stack, wpx_error *error)
{
    tiff_output *file = &writer->file;
    size_t planes = writer->cursors[0].plane + stack->count;
    TRY(tiff_output_reserve(file, divide_up(planes, file->plan.planes), error));
    TRY(tiff_feed(writer, 0, stack, error));
    return file->is_live && complete_steps(writer) > file->live.steps
               ? live_commit(file, complete_steps(writer), error)
               : WPX_OK;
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
    fault.status = store_stack(writer, &stack, &fault);
    if (fault.status == WPX_OK)
        return WPX_OK;
    writer->failure = fault;
    return error_copy(error, &fault);
}

wpx_status tiff_writer_append_mask(tiff_writer *writer, const wpx_view *rows, wpx_error *error)
{
    if (!writer->mask)
        return FAIL(error, WPX_ERROR_ARGUMENT, "the writer was opened without a mask");
    if (!rows || (rows->dtype != WPX_BOOL && rows->dtype != WPX_UINT8))
        return FAIL(error, WPX_ERROR_ARGUMENT, "a mask must be an array of bool or uint8");
    wpx_view bits = *rows;
    bits.dtype = WPX_BOOL;
    wpx_status status = tiff_writer_append(writer->mask, &bits, error);
    if (status != WPX_OK)
        error_prefix(error, "the mask");
    return status;
}

static wpx_status check_complete(const tiff_writer *writer, wpx_error *error)
{
    const tiff_plan *plan = &writer->file.plan;
    const level_cursor *cursor = writer->cursors;
    if (writer->failure.status != WPX_OK)
        return error_copy(error, &writer->failure);
    if (cursor->plane < plan->pages * plan->planes)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "the %s is incomplete: it got %zu of %zu planes, and %u of the next one's %u "
                    "rows",
                    plan->is_mask ? "mask" : "file", cursor->plane, plan->pages * plan->planes,
                    cursor->row + cursor->held, plan->levels[0].height);
    return WPX_OK;
}

wpx_status tiff_writer_complete(tiff_writer *writer, wpx_error *error)
{
    tiff_plan *plan = &writer->file.plan;
    const level_cursor *cursor = writer->cursors;
    /* A step that has been begun must be complete, and so must the first. */
    size_t begun = cursor->plane + (cursor->row + cursor->held > 0);
    if (plan->grows)
        plan_set_length(plan, divide_up(max_size(begun, 1), plan->step_pages * plan->planes));
    for (const tiff_writer *part = writer; part; part = part->mask)
        TRY(check_complete(part, error));
    return tiff_output_complete(&writer->file, error);
}

void tiff_writer_keep_partial(tiff_writer *writer)
{
    tiff_output *file = &writer->file;
    if (!file->is_live || !file->live.steps)
        return;
    plan_set_length(&file->plan, file->live.steps);
    tiff_output_complete(file, NULL);
}

static void free_part(tiff_writer *writer)
{
    tiff_output_free(&writer->file);
    for (int i = 0; i < MOST_LEVELS; i++)
        wpx_array_release(writer->cursors[i].carry);
}

void tiff_writer_free(tiff_writer *writer)
{
    if (writer->mask)
        free_part(writer->mask);
    free(writer->mask);
    free_part(writer);
}

wpx_status tiff_write_array(const wpx_view *image, const wpx_write_options *options,
                            const char *path, output *to, wpx_route *route, wpx_error *error)
{
    tiff_writer writer = {.file.to = to};
    if (options->keep_partial)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "keep_partial is for a file that is written in blocks");
    wpx_status status =
        tiff_writer_prepare(&writer, image->ndim, image->shape, image->dtype, options, path, error);
    if (status == WPX_OK)
        status = tiff_writer_start(&writer, options, path, error);
    if (status == WPX_OK)
        status = tiff_writer_append(&writer, image, error);
    if (status == WPX_OK)
        status = tiff_writer_complete(&writer, error);
    if (route)
        *route = writer.route;
    tiff_writer_free(&writer);
    return status;
}
