/* wpx_convert: plans a conversion, runs it, and collects its warnings. */
#include "convert/conversion.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"
#include "base/watch.h"
#include "format/sequence.h"
#include "format/tiff/file.h"
#include "plan/transform.h"
#include "run/write/setup.h"
#include "source/source.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)

void conversion_warn_of_damage(conversion *c, const wpx_error *warning)
{
    const char *name = file_name(c->source.file), *cause = warning->message;
    size_t length = strlen(name);
    if (strncmp(cause, name, length) == 0 && strncmp(cause + length, ": ", 2) == 0)
        cause += length + 2;
    wpx_error before = c->warning;
    error_set(&c->warning, WPX_ERROR_CORRUPT, "%s", cause);
    if (before.status)
        conversion_warn(c, "%s", before.message);
}

static void name_axes(conversion *c)
{
    const slice *plan = &c->plan;
    bool after_columns = false;
    for (int place = 0, axis = 0; place < plan->axis_count; place++) {
        if (plan->axes[place].dropped)
            continue;
        char letter = plan->axes[place].source.letter;
        if (place == plan->channel_axis && after_columns && (c->reading.layout || !letter))
            letter = 'S';
        after_columns |= place == plan->column_axis;
        c->axes[axis] = letter ? letter : place == plan->channel_axis ? 'C' : 'Q';
        if (!letter && place == plan->channel_axis && plan->axes[place].length > 1)
            c->axes[axis] = 'S';
        c->planned[axis++] = place;
    }
}

/* A TIFF or PNG gets all bits of the samples, unless the options ask for other values anyway. */
static wpx_status keep_depth(conversion *c, wpx_error *error)
{
    wpx_read_options *reading = &c->reading;
    file_array *array = &c->plan.array;
    reading->full_depth |= write_has_range(&c->writing);
    reading->full_depth |=
        c->writing.format != WPX_FORMAT_JPEG && !reading->mode && reading->dtype != WPX_UINT8;
    if (!reading->full_depth || !array->key->image)
        return WPX_OK;
    TRY(file_choose_samples(array, PARSE_FULL_DEPTH, error));
    c->described.shape[array->ndim - 1] = array->axes[array->ndim - 1].length;
    return WPX_OK;
}

/* The rest of a conversion sees only the level that is read, its region and the new size. */
static wpx_status resolve_units(conversion *c, wpx_error *error)
{
    wpx_source plain;
    TRY(slice_resolve_units(&c->request, c->source.file, &c->source, &c->plan, &plain, error));
    c->source = plain;
    c->alike = c->plan.array.alike;
    return wpx_describe(&c->source, &c->described, error);
}

static wpx_status plan_result(conversion *c, wpx_error *error)
{
    wpx_read_options *reading = &c->reading;
    if (reading->out || reading->stack)
        return WRONG(error, "a conversion takes neither out nor stack");
    if (transform_wanted(&c->source))
        return WRONG(
            error, "a conversion takes no ops, pad or chosen size; read the image, and write that");
    reading->mode = request_mode(reading);
    reading->allocate = NULL;
    reading->progress = NULL;
    if (reading->device.kind == WPX_DEVICE_AUTO)
        reading->device = c->writing.device;
    if (c->writing.device.kind == WPX_DEVICE_CUDA)
        c->writing.device.kind = WPX_DEVICE_AUTO;
    TRY(file_select(c->source.file, &c->source, &c->plan.array, error));
    TRY(keep_depth(c, error));
    if (c->writing.format != WPX_FORMAT_TIFF && !reading->mode)
        reading->mode = mode_for_single(c);
    TRY(request_make(reading, 1, true, &c->request, error));
    if (slice_has_units(&c->source))
        TRY(resolve_units(c, error));
    /* The default limit is then on each block. */
    if (!reading->max_pixels && c->writing.format == WPX_FORMAT_TIFF &&
        !geometry_wanted(&c->source))
        c->request.options.max_pixels = UINT64_MAX;
    TRY(slice_plan(&c->request, c->source.file, &c->source, &c->plan, error));
    if (c->plan.row_axis < 0 || c->plan.column_axis < 0)
        return WRONG(error, "an image needs the axes Y and X, and index drops one; a slice such as "
                            "5:6 keeps it");
    slice_view(&c->plan, &c->whole);
    if (view_bytes(&c->whole) == 0)
        return WRONG(error, "there are no pixels in the shape %s", view_shape_text(&c->whole).text);
    name_axes(c);
    return WPX_OK;
}

wpx_status conversion_plan(conversion *c, wpx_error *error)
{
    TRY(wpx_describe(&c->source, &c->described, error));
    wpx_status status = plan_result(c, error);
    if (status != WPX_OK)
        error_prefix(error, file_name(c->source.file));
    return status;
}

static bool is_at(const char *path, const struct stat *file)
{
    struct stat found;
    return stat(path, &found) == 0 && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

static bool is_own_file(const conversion *c, const char *path)
{
    /* Of a file object, only the name is known. */
    const char *own = file_source(c->source.file)->path;
    own = own ? own : file_name(c->source.file);
    struct stat to;
    if (stat(path, &to) != 0)
        return false;
    if (!c->source.file->sequence)
        return is_at(own, &to);
    for (size_t i = 0; (own = sequence_member_path(c->source.file, i)); i++)
        if (is_at(own, &to))
            return true;
    return false;
}

/* Refuses a conversion after which the other files of a data set would point to the wrong pages. */
static wpx_status check_companions(const conversion *c, wpx_error *error)
{
    if (!c->in_place || !c->plan.array.level || !tiff_state_of(c->source.file) ||
        (!is_ome_kind(c) && strcmp(c->described.kind, "ndtiff") != 0))
        return WPX_OK;
    const file_array *array = &c->plan.array;
    int64_t pages = 1;
    for (int i = 0; i < array->ndim; i++)
        pages *= array->axes[i].role == AXIS_PAGE ? array->axes[i].length : 1;
    for (int64_t place = 0; place < pages; place++) {
        page_place found;
        TRY(file_page_at(array, place, &found, error));
        if (found.page && found.page->source != file_source(c->source.file))
            return WRONG(error, "%s: its planes lie in several files, so write to another name",
                         file_name(c->source.file));
    }
    return WPX_OK;
}

wpx_status conversion_check_losses(const conversion *c, wpx_error *error)
{
    if (!c->in_place || !c->loses)
        return WPX_OK;
    return WRONG(error, "%s: replacing it would lose data, so write to another name: %s",
                 file_name(c->source.file), c->warning.message);
}

static wpx_status convert(conversion *c, const char *path, wpx_route *route, wpx_error *error)
{
    c->in_place = c->writing.replaces_source || is_own_file(c, path);
    if (c->in_place && c->source.file->sequence)
        return WRONG(error, "%s: the new file would replace one of them, so write to another name",
                     file_name(c->source.file));
    /* What the damage hides would be lost for good. */
    c->reading.strict |= c->in_place;
    TRY(conversion_plan(c, error));
    TRY(check_companions(c, error));
    TRY(keep_metadata(c, error));
    check_sidecars(c);
    TRY(check_members(c, error));
    if (c->writing.format != WPX_FORMAT_TIFF)
        return convert_to_single(c, path, route, error);
    TRY(plan_mask(c, error));
    TRY(check_pages(c, error));
    TRY(keep_tags(c, error));
    return convert_to_tiff(c, path, route, error);
}

static wpx_status take_arguments(conversion *c, const wpx_source *source,
                                 const wpx_read_options *reading, const char *path,
                                 const wpx_write_options *writing, wpx_error *error)
{
    if (!source || !path)
        return WRONG(error, "%s is NULL", source ? "path" : "source");
    TRY(copy_tagged(&c->source, sizeof c->source, source, "wpx_source", error));
    if (reading)
        TRY(copy_tagged(&c->reading, sizeof c->reading, reading, "wpx_read_options", error));
    TRY(write_take_options(writing, path, &c->writing, error));
    c->source.struct_size = sizeof c->source;
    c->reading.struct_size = sizeof c->reading;
    c->writing.struct_size = sizeof c->writing;
    c->writing.warning = NULL;
    c->writing.keep_partial = false;
    c->described.struct_size = sizeof c->described;
    c->source.strict |= c->reading.strict;
    return wpx_open(&c->source, c->reading.salvage, &c->source.file, error);
}

static void conversion_free(conversion *c)
{
    file_arena_free(&c->arena);
    free(c->mask);
    free(c);
}

wpx_status wpx_convert(const wpx_source *source, const wpx_read_options *reading, const char *path,
                       const wpx_write_options *writing, wpx_route *route, wpx_error *error)
{
    conversion *c = calloc(1, sizeof *c);
    if (!c)
        return FAIL_MEMORY(error);
    watch waiting, *outer = watch_begin_query(&waiting);
    wpx_status status = take_arguments(c, source, reading, path, writing, error);
    if (status == WPX_OK) {
        status = convert(c, path, route, error);
        if (status == WPX_OK && c->warning.status)
            error_prefix(&c->warning, file_name(c->source.file));
        if (status == WPX_OK)
            error_copy(error, &c->warning);
        wpx_file_release(c->source.file);
    }
    watch_swap(outer);
    conversion_free(c);
    return status;
}

/* Takes the ops and the pad out of a source, and returns a source that has only those. */
static wpx_source take_late_steps(wpx_source *source)
{
    wpx_source steps = {.struct_size = sizeof steps,
                        .ops = source->ops,
                        .op_count = source->op_count,
                        .pad_height = source->pad_height,
                        .pad_width = source->pad_width,
                        .pad_at_top_left = source->pad_at_top_left};
    source->op_count = 0;
    source->pad_height = source->pad_width = 0;
    return steps;
}

/* Moves the transform `t` of the conversion's pixels through the ops and the pad. */
static wpx_status follow_late_steps(const conversion *c, const wpx_source *steps, double t[6],
                                    wpx_error *error)
{
    result_facts facts = c->plan.facts;
    facts.map = point_map_of(c->whole.shape[facts.axes.rows], c->whole.shape[facts.axes.columns]);
    transform plan;
    TRY(transform_check_source(steps, error));
    TRY(transform_plan(&c->request, steps, &c->whole, &facts, &plan, error));
    const double *y = plan.facts.map.matrix[0], *x = plan.facts.map.matrix[1];
    double determinant = y[0] * x[1] - y[1] * x[0];
    if (!isnormal(determinant))
        return WRONG(error, "an affine step that has no inverse leaves no transform");
    for (double *line = t; line < t + 6; line += 3) {
        double per_column = (line[0] * y[0] - line[1] * y[1]) / determinant;
        double per_row = (line[1] * x[1] - line[0] * x[0]) / determinant;
        line[0] = per_column;
        line[1] = per_row;
        line[2] -= per_column * x[2] + per_row * y[2];
    }
    return WPX_OK;
}

static wpx_status find_transform(conversion *c, double transform[6], wpx_error *error)
{
    wpx_metadata from = WPX_INIT(wpx_metadata);
    if (c->source.size_is_chosen)
        return WRONG(error, "a transform needs the size itself, not a function that chooses it");
    wpx_source steps = take_late_steps(&c->source);
    TRY(conversion_plan(c, error));
    TRY(wpx_get_metadata(&c->source, &from, error));
    if (!from.has_transform || !keeps_a_grid(c))
        return WRONG(error, "%s: %s", file_name(c->source.file),
                     from.has_transform ? "these pixels have no transform" : "it has no transform");
    pixel_move move = move_of(c);
    move_transform(&move, from.transform, transform);
    return transform_wanted(&steps) ? follow_late_steps(c, &steps, transform, error) : WPX_OK;
}

wpx_status wpx_get_transform(const wpx_source *source, const wpx_read_options *options,
                             double transform[6], wpx_error *error)
{
    if (!transform)
        return WRONG(error, "transform is NULL");
    conversion *c = calloc(1, sizeof *c);
    if (!c)
        return FAIL_MEMORY(error);
    watch waiting, *outer = watch_begin_query(&waiting);
    /* It is the transform that a conversion to a TIFF would write. */
    wpx_status status = take_arguments(c, source, options, "a.tif", NULL, error);
    if (status == WPX_OK) {
        c->reading.out = NULL;
        c->reading.stack = false;
        c->reading.max_pixels = UINT64_MAX;
        status = find_transform(c, transform, error);
        wpx_file_release(c->source.file);
    }
    watch_swap(outer);
    conversion_free(c);
    return status;
}
