#include "plan/slice.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/exact.h"
#include "base/sizes.h"
#include "base/view.h"
#include "plan/bounds.h"
#include "plan/microns.h"
#include "plan/mode.h"
#include "plan/picture.h"

/* For max_pixels: RGBA counts once, and a cube of 200 bands 50 times. */
#define SAMPLES_IN_A_PIXEL 4

bool slice_wanted(const wpx_source *source)
{
    return source->file || source->series || source->level || (source->by_page && source->page) ||
           source->index_count || source->mpp != 0 || source->has_bounds || source->mask;
}

/* Returns the axis of the result with one of these roles, else with this letter, else -1. */
static int find_axis(const slice *plan, axis_role role, axis_role other_role, char letter)
{
    int found = -1;
    for (int i = 0; i < plan->axis_count; i++) {
        const slice_axis *axis = &plan->axes[i];
        if (!axis->dropped && (axis->source.role == role || axis->source.role == other_role))
            return i;
        if (!axis->dropped && axis->source.letter == letter)
            found = i;
    }
    return found;
}

/* A page need not store the axes Y and X as its rows and columns: tifffile leaves out last axes of
 * length 1, and takes "YXC" as pages of "XC". The names then count. */
static bool sides_go_by_name(const file_array *array)
{
    int rows = 0, columns = 0, stored = 0;
    for (const array_axis *axis = array->axes; axis < array->axes + array->ndim; axis++) {
        if (axis->letter != 'Y' && axis->letter != 'X')
            continue;
        if (axis->role == AXIS_SAMPLE || axis->role == AXIS_PLANE)
            return false;
        ++*(axis->letter == 'Y' ? &rows : &columns);
        stored += axis->role == AXIS_ROW || axis->role == AXIS_COLUMN;
    }
    return rows == 1 && columns == 1 && stored < 2;
}

static int find_side(const slice *plan, bool by_name, axis_role role, char letter)
{
    if (!by_name)
        return find_axis(plan, role, role, letter);
    for (int i = 0; i < plan->axis_count; i++)
        if (!plan->axes[i].dropped && plan->axes[i].source.letter == letter)
            return i;
    return -1;
}

static int add_axis(slice *plan, array_axis source, selection chosen, bool dropped)
{
    plan->axes[plan->axis_count] = (slice_axis){
        .source = source, .chosen = chosen, .dropped = dropped, .length = chosen.count};
    return plan->axis_count++;
}

static int add_unit_axis(slice *plan)
{
    return add_axis(plan, (array_axis){.role = AXIS_UNIT, .length = 1}, (selection){0, 1, 1},
                    false);
}

static wpx_status apply_index(slice *plan, const wpx_source *source, wpx_error *error)
{
    int64_t shape[WPX_MAX_DIMS];
    for (int i = 0; i < plan->array.ndim; i++)
        shape[i] = plan->array.axes[i].length;
    resolved_index index;
    TRY(index_resolve(shape, plan->array.ndim, source, &index, error));
    for (int i = 0; i < index.count; i++) {
        /* The axes before one that moves to the front come one place later. */
        const indexed_axis *axis = &index.axes[i > index.leading ? i : i ? i - 1 : index.leading];
        if (axis->axis == NEW_AXIS)
            add_unit_axis(plan);
        else
            add_axis(plan, plan->array.axes[axis->axis], axis->chosen, axis->dropped);
    }
    if (plan->array.alpha_axis.length)
        add_axis(plan, plan->array.alpha_axis, (selection){plan->array.alpha_sample, 1, 1}, true);
    return WPX_OK;
}

/* A mode needs colours, and the decoder may have to make those, as from a palette. The index has
 * been applied to the file's own samples; if it chose among them, they stay. */
static wpx_status choose_colours(slice *plan, const wpx_read_options *options, wpx_error *error)
{
    int place = 0;
    while (place < plan->axis_count && plan->axes[place].source.role != AXIS_SAMPLE)
        place++;
    const slice_axis *axis = &plan->axes[place];
    const file_page *before = plan->array.key;
    bool has_axis = place < plan->axis_count;
    if (has_axis && !selection_is_all(&axis->chosen, axis->source.length))
        return WPX_OK;
    TRY(file_choose_samples(&plan->array, parse_flags_for(options), error));
    int64_t samples = plan->array.key->samples;
    if (samples == before->samples)
        return WPX_OK;
    plan->axis_count += !has_axis;
    plan->axes[place] = (slice_axis){
        .source = {'S', AXIS_SAMPLE, samples}, .chosen = {0, 1, samples}, .length = samples};
    return WPX_OK;
}

static void reverse(selection *chosen)
{
    chosen->first += (chosen->count - 1) * chosen->step;
    chosen->step = -chosen->step;
}

static wpx_status apply_orientation(slice *plan, int orientation, wpx_error *error)
{
    if (orientation < 2 || orientation > 8)
        return WPX_OK;
    int row = plan->row_axis, column = plan->column_axis;
    if (row < 0 || column < 0)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "orient needs the axes Y and X, and index drops one");
    if (orientation >= 5) {
        slice_axis rows = plan->axes[row];
        plan->axes[row] = plan->axes[column];
        plan->axes[column] = rows;
    }
    if (orientation_flips_rows(orientation))
        reverse(&plan->axes[row].chosen);
    if (orientation_flips_columns(orientation))
        reverse(&plan->axes[column].chosen);
    return WPX_OK;
}

static void crop(slice_axis *axis, int64_t start, int64_t length)
{
    int64_t first = start < 0 ? 0 : start;
    int64_t end = start + length < axis->chosen.count ? start + length : axis->chosen.count;
    axis->length = length;
    axis->before = end > first ? first - start : 0;
    axis->chosen.first += end > first ? first * axis->chosen.step : 0;
    axis->chosen.count = end > first ? end - first : 0;
}

/* Whether the samples are indices, or else bits, which Pillow never blends. */
static bool is_indexed(const file_page *page, const wpx_read_options *options)
{
    return options->mode == WPX_MODE_DEFAULT &&
           (page->dtype == WPX_BOOL || (page->photometric == PHOTOMETRIC_PALETTE && page->palette));
}

/* Crops to the region, or to what resizing reads of it. */
static wpx_status apply_region(slice *plan, const read_request *request, const wpx_source *source,
                               wpx_error *error)
{
    if (plan->row_axis < 0 || plan->column_axis < 0)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%s needs the axes Y and X, and index drops one",
                    plan->resized ? "resizing, cropping or flipping" : "region");
    slice_axis *axes[2] = {&plan->axes[plan->row_axis], &plan->axes[plan->column_axis]};
    const int64_t sides[2] = {axes[0]->length, axes[1]->length};
    const geometry_axis *read = plan->resize.shape.axes;
    region bounds;
    if (plan->resized) {
        TRY(geometry_plan(request, source, sides, is_indexed(plan->array.key, &request->options),
                          &plan->resize.shape, error));
        geometry_map_points(&plan->resize.shape, &plan->facts.map);
        bounds = (region){{read[0].read_first, read[1].read_first},
                          {read[0].read_count, read[1].read_count}};
    } else {
        TRY(region_plan(request, source, sides, &bounds, error));
        for (int i = 0; i < 2; i++)
            point_map_axis(&plan->facts.map, i, 1, (double)-bounds.start[i], bounds.length[i]);
    }
    for (int i = 0; i < 2; i++) {
        crop(axes[i], bounds.start[i], bounds.length[i]);
        plan->origin[i] = bounds.start[i];
    }
    return WPX_OK;
}

/* Puts the axes in the order `last` at the end, and the others before them as they are. */
static void move_last(slice *plan, const int last[3])
{
    slice_axis moved[COUNT_OF(plan->axes)];
    int count = 0, *named[3] = {&plan->row_axis, &plan->column_axis, &plan->channel_axis};
    const int before[3] = {plan->row_axis, plan->column_axis, plan->channel_axis};
    for (int i = 0; i < plan->axis_count; i++)
        if (i != last[0] && i != last[1] && i != last[2])
            moved[count++] = plan->axes[i];
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            if (last[i] >= 0 && last[i] == before[j])
                *named[j] = count;
        if (last[i] >= 0)
            moved[count++] = plan->axes[last[i]];
    }
    memcpy(plan->axes, moved, (size_t)count * sizeof *moved);
}

/* A mode converts the samples axis. Without one, the channels may also be the axis C. */
static wpx_status apply_channels(slice *plan, const read_request *request, wpx_error *error)
{
    int row = plan->row_axis, column = plan->column_axis;
    const wpx_read_options *options = &request->options;
    bool mode = options->mode != WPX_MODE_DEFAULT, layout = options->layout != WPX_LAYOUT_DEFAULT;
    int channel = find_axis(plan, AXIS_SAMPLE, AXIS_PLANE, 'S');
    if (!mode && (channel < 0 || plan->axes[channel].source.length == 1)) {
        int named = find_axis(plan, AXIS_SAMPLE, AXIS_PLANE, 'C');
        channel = named >= 0 ? named : channel;
    }
    if (channel < 0 && (mode || layout))
        channel = add_unit_axis(plan);
    plan->channel_axis = channel;

    slice_axis *axis = channel < 0 ? NULL : &plan->axes[channel];
    selection chosen = axis ? axis->chosen : (selection){0, 1, 1};
    plan->facts.alpha = mode_gives_alpha(request, plan->array.key, chosen);
    TRY(mode_plan(request, plan->array.key, chosen, plan->resized ? &plan->resize : NULL,
                  &plan->conversion, &plan->converted, error));
    plan->dtype = plan->resized ? plan->resize.to_dtype : plan->conversion.to_dtype;
    if (!axis)
        return WPX_OK;
    axis->length = plan->conversion.to_channels;
    axis->chosen.count = plan->conversion.from_channels;
    axis->dropped = options->mode == WPX_MODE_L && !layout;
    if (options->layout == WPX_LAYOUT_CHW)
        move_last(plan, (int[]){channel, row, column});
    else if (mode || layout)
        move_last(plan, (int[]){row, column, channel});
    return WPX_OK;
}

/* Returns the steps along a role that the chunks cover, of which each has `chunk`, in a page of
 * `length`. */
static uint64_t decoded_steps(const slice *plan, axis_role role, uint64_t chunk, uint64_t length)
{
    selection chosen = {0, 1, 1};
    for (const slice_axis *axis = plan->axes; axis < plan->axes + plan->axis_count; axis++)
        if (axis->source.role == role)
            chosen = axis->chosen;
    if (chosen.count == 0)
        return 0;
    selection span = selection_span(&chosen);
    int64_t spanned =
        (span.first + span.count - 1) / (int64_t)chunk - span.first / (int64_t)chunk + 1;
    /* A list can repeat its positions without end. */
    return max_size(min_size(min_size((size_t)chosen.count, (size_t)spanned) * chunk, length),
                    (size_t)chosen.count);
}

static uint64_t decoded_pixels(const slice *plan, const file_page *page)
{
    /* Of an uncompressed chunk, only the rows that are wanted are read. */
    bool raw = page->codec == CODEC_NONE;
    uint64_t across = page->chunk_width, down = raw ? 1 : page_least_rows(page),
             deep = raw ? 1 : page->chunk_depth;
    uint64_t height = page->tiled ? round_up(page->height, down) : page->height;
    return decoded_steps(plan, AXIS_COLUMN, across, round_up(page->width, across)) *
           decoded_steps(plan, AXIS_ROW, down, height) *
           decoded_steps(plan, AXIS_DEPTH, deep, round_up(page->depth, deep));
}

/* A read that ends between the first strip and the last would not notice if they were higher than
 * the page declares. */
static wpx_status check_strips(const slice *plan, const file_page *page, wpx_error *error)
{
    uint64_t row = 0;
    for (const slice_axis *axis = plan->axes; axis < plan->axes + plan->axis_count; axis++) {
        const selection *chosen = &axis->chosen;
        if (chosen->count == 0)
            return WPX_OK;
        if (axis->source.role == AXIS_ROW) {
            selection span = selection_span(chosen);
            row = (uint64_t)(span.first + span.count - 1);
        }
    }
    uint64_t strip = row / page->chunk_height;
    return strip > 0 && strip < (page->height - 1) / page->chunk_height
               ? page->confirm_height(page, row, error)
               : WPX_OK;
}

wpx_status slice_check_page(const slice *plan, const file_page *page, wpx_error *error)
{
    if (plan->has_mode && !pages_share_colours(page, plan->array.key))
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "page %" PRIu64 " has other colours than the first of its series, and a mode "
                    "converts all pages alike; read it with page",
                    page->number);
    /* The parser has checked that these products do not overflow. */
    uint64_t pixels = decoded_pixels(plan, page);
    uint64_t samples = page->samples * decoded_steps(plan, AXIS_PLANE, 1, page->planes);
    uint64_t counted = pixels * divide_up(samples, SAMPLES_IN_A_PIXEL);
    if (counted <= plan->max_pixels)
        return page->confirm_height ? check_strips(plan, page, error) : WPX_OK;
    char weight[96] = "";
    if (counted > pixels)
        (void)snprintf(weight, sizeof weight,
                       ", whose %" PRIu64 " samples each make them count as %" PRIu64 ",", samples,
                       counted);
    return FAIL(error, WPX_ERROR_LIMIT,
                "decoding %" PRIu64 " pixels of a page of %u x %u%s is above the limit of %" PRIu64
                "; read a slice, a region or a smaller level, or raise max_pixels",
                pixels, page->height, page->width, weight, plan->max_pixels);
}

uint64_t slice_page_count(const slice *plan)
{
    uint64_t pages = 1;
    for (const slice_axis *axis = plan->axes; axis < plan->axes + plan->axis_count; axis++)
        if (axis->length == 0 || axis->source.role == AXIS_PAGE)
            pages *= (uint64_t)axis->chosen.count;
    return pages;
}

/* Metadata can declare pages that are not there, and each of those costs time too. */
static wpx_status check_page_count(const slice *plan, wpx_error *error)
{
    uint64_t pages = slice_page_count(plan), most = file_max_pages(plan->array.file);
    if (pages <= most)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_LIMIT,
                "reading %" PRIu64 " pages at once is above the limit of %" PRIu64
                "; read a slice, or raise max_pages",
                pages, most);
}

static bool reads_every_page(const slice *plan)
{
    for (const slice_axis *axis = plan->axes; axis < plan->axes + plan->axis_count; axis++)
        if (axis->source.role == AXIS_PAGE && axis->chosen.count < axis->source.length)
            return false;
    return true;
}

/* Plans all that comes before the region. */
static wpx_status plan_axes(const read_request *request, wpx_file *file, const wpx_source *source,
                            slice *plan, wpx_error *error)
{
    const wpx_read_options *options = &request->options;
    plan->axis_count = 0;
    plan->fill = request->fill;
    plan->max_pixels = options->max_pixels;
    plan->has_mode = options->mode != WPX_MODE_DEFAULT;
    plan->resized = geometry_wanted(source);
    plan->resize = (resizing){0};
    if (source->index_count > 0 && !source->index)
        return FAIL(error, WPX_ERROR_ARGUMENT, "the source has an index_count but no index");
    /* The caller chose an index or `out` for the shape that the open file reports. */
    bool keep_shape = source->index_count > 0 || request->has_out;
    TRY(file_select_for_read(file, source, options, keep_shape, &plan->array, error));
    if (plan->array.key->obstacle)
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "%s", plan->array.key->obstacle);
    if (options->full_depth)
        TRY(file_choose_samples(&plan->array, PARSE_FULL_DEPTH, error));
    if (plan->array.key->image)
        TRY(picture_check(request, &plan->array.key->image->facts, error));
    TRY(apply_index(plan, source, error));
    if (plan->has_mode && plan->array.key->image)
        TRY(choose_colours(plan, options, error));
    bool by_name = sides_go_by_name(&plan->array);
    plan->row_axis = find_side(plan, by_name, AXIS_ROW, 'Y');
    plan->column_axis = find_side(plan, by_name, AXIS_COLUMN, 'X');
    plan->array.alike = options->orient ? ALIKE_ORIENTATION : 0;
    return options->orient ? apply_orientation(plan, plan->array.key->orientation, error) : WPX_OK;
}

static bool is_whole(const slice *plan, int axis)
{
    return axis >= 0 && !plan->axes[axis].chosen.list &&
           plan->axes[axis].chosen.count == plan->axes[axis].source.length;
}

/* An index counts the pixels of one level, and `mpp` may read another. */
static wpx_status check_whole_sides(const slice *plan, wpx_error *error)
{
    if (is_whole(plan, plan->row_axis) && is_whole(plan, plan->column_axis))
        return WPX_OK;
    return FAIL(error, WPX_ERROR_ARGUMENT,
                "with mpp, index must leave the axes Y and X whole; region takes a part of them");
}

static wpx_status resolve_bounds(const read_request *request, wpx_file *file,
                                 const wpx_source *source, slice *plan, wpx_source *plain,
                                 wpx_error *error)
{
    const int places[2] = {plan->row_axis, plan->column_axis};
    int64_t sides[2];
    for (int i = 0; i < 2; i++) {
        if (!is_whole(plan, places[i]) || plan->axes[places[i]].chosen.step != 1 ||
            plan->axes[places[i]].source.role != (i ? AXIS_COLUMN : AXIS_ROW))
            return FAIL(error, WPX_ERROR_ARGUMENT,
                        "with bounds, index and orient must leave the axes Y and X as they are");
        sides[i] = plan->axes[places[i]].length;
    }
    plan->facts.map = point_map_of(sides[0], sides[1]);
    plan->array.alike |= ALIKE_PLACE;
    return bounds_plan(request, file, source, sides, plain, error);
}

wpx_status slice_resolve_units(const read_request *request, wpx_file *file,
                               const wpx_source *source, slice *plan, wpx_source *plain,
                               wpx_error *error)
{
    TRY(plan_axes(request, file, source, plan, error));
    if (source->has_bounds)
        return resolve_bounds(request, file, source, plan, plain, error);
    TRY(check_whole_sides(plan, error));
    const array_axis sides[2] = {plan->axes[plan->row_axis].source,
                                 plan->axes[plan->column_axis].source};
    TRY(microns_plan(request, source, &plan->array, sides, plain, &plan->facts.map, error));
    TRY(plan_axes(request, file, plain, plan, error));
    plan->array.alike |= ALIKE_PIXEL_SIZE;
    return check_whole_sides(plan, error);
}

/* Returns where one of the plan's axes is in the result, or -1. */
static int8_t place_in_result(const slice *plan, int axis)
{
    int place = -1;
    for (int i = 0; i <= axis && !plan->axes[axis].dropped; i++)
        place += !plan->axes[i].dropped;
    return (int8_t)place;
}

static void complete_facts(slice *plan, const read_request *request)
{
    result_facts *facts = &plan->facts;
    facts->axes = (image_axes){place_in_result(plan, plan->row_axis),
                               place_in_result(plan, plan->column_axis),
                               place_in_result(plan, plan->channel_axis)};
    facts->sample_dtype = (uint8_t)plan->conversion.mode_dtype;
    facts->sample_bits = (uint8_t)plan->conversion.mode_bits;
    facts->indexed = is_indexed(plan->array.key, &request->options);
}

/* Whether the request's table can do all that the conversion would. */
static bool suits_table(const slice *plan, const read_request *request)
{
    const convert_job *job = &plan->conversion;
    const slice_axis *channels = plan->channel_axis < 0 ? NULL : &plan->axes[plan->channel_axis];
    bool in_order =
        request->means_count == 1 ||
        (channels && channels->source.role == AXIS_SAMPLE && channels->chosen.step > 0 &&
         !channels->chosen.list && job->to_channels <= MOST_CHANNELS);
    return plan->converted && !plan->resized && job->to_floats && in_order &&
           job->from_dtype == WPX_UINT8 && job->bits == 8 &&
           job->from_channels == job->to_channels && exact_fits(plan->fill, 8, false);
}

wpx_status slice_plan(const read_request *request, wpx_file *file, const wpx_source *source,
                      slice *plan, wpx_error *error)
{
    wpx_source plain;
    if (slice_has_units(source)) {
        TRY(slice_resolve_units(request, file, source, plan, &plain, error));
        if (source->has_bounds && request->clips_regions) {
            plan->facts.of_bounds = region_given(&plain);
            plain.draw_within_region = false;
            region_clip(request, &plain, plan->facts.map.size, &plain);
        }
        source = &plain;
    } else {
        TRY(plan_axes(request, file, source, plan, error));
        if (plan->row_axis >= 0 && plan->column_axis >= 0) {
            plan->facts.map = point_map_of(plan->axes[plan->row_axis].length,
                                           plan->axes[plan->column_axis].length);
            source = region_clip(request, source, plan->facts.map.size, &plain);
        }
    }
    if (plan->array.is_slide && request->options.fill_colour_count > 0 &&
        !request->options.has_fill && !request->keeps_fractions)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a colour as fill serves only pad; a slide's absent tiles take one number");
    if (plan->resized || region_wanted(request, source))
        TRY(apply_region(plan, request, source, error));
    TRY(apply_channels(plan, request, error));
    complete_facts(plan, request);
    plan->resize.planes = plan->resized && plan->resize.channels > 0;
    for (int i = 0; i < plan->axis_count; i++)
        if (slice_axis_is_leading(plan, i))
            plan->resize.planes =
                multiply_saturating(plan->resize.planes, (size_t)plan->axes[i].length);
    /* Pieces fill only beside a page's own rows and columns. */
    bool fills_across_pages = false;
    for (const slice_axis *axis = plan->axes; axis < plan->axes + plan->axis_count; axis++)
        fills_across_pages |= axis->length != axis->chosen.count && axis->source.role != AXIS_ROW &&
                              axis->source.role != AXIS_COLUMN;
    plan->uses_table = !fills_across_pages && suits_table(plan, request);
    plan->converted = (plan->converted || fills_across_pages) && !plan->uses_table;

    int ndim = request->options.stack;
    for (int i = 0; i < plan->axis_count; i++)
        ndim += !plan->axes[i].dropped;
    if (ndim > WPX_MAX_DIMS)
        return FAIL(error, WPX_ERROR_LIMIT, "the result would have more than %d axes",
                    WPX_MAX_DIMS);
    TRY(check_page_count(plan, error));
    if (reads_every_page(plan))
        TRY(file_check_stack(&plan->array, error));
    return slice_check_page(plan, plan->array.key, error);
}
