/* A source's metadata, as it holds for the part that is read. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "convert/conversion.h"
#include "format/tiff/file.h"

static line_map map_of(const conversion *c, int place)
{
    const slice *plan = &c->plan;
    const slice_axis *axis = &plan->axes[place];
    line_map map = {-(double)axis->before, 1};
    if (plan->resized && (place == plan->row_axis || place == plan->column_axis)) {
        const geometry_axis *side = &plan->resize.shape.axes[place == plan->column_axis];
        map.scale = (double)side->length / side->resized;
        map.origin = (double)(side->start - side->read_first) +
                     ((double)side->kept.first - side->before) * map.scale;
        if (place == plan->column_axis && plan->resize.shape.flip)
            map = (line_map){map.origin + side->total * map.scale, -map.scale};
    }
    double step = (double)axis->chosen.step;
    return (line_map){(double)axis->chosen.first + 0.5 + (map.origin - 0.5) * step,
                      map.scale * step};
}

static bool is_transposed(const conversion *c)
{
    return c->reading.orient && c->plan.array.key->orientation >= 5;
}

bool keeps_a_grid(const conversion *c)
{
    /* A region that misses the image has lost its place in the plan. */
    const selection *rows = &c->plan.axes[c->plan.row_axis].chosen,
                    *columns = &c->plan.axes[c->plan.column_axis].chosen;
    return rows->count && columns->count && !rows->list && !columns->list;
}

pixel_move move_of(const conversion *c)
{
    return (pixel_move){map_of(c, c->plan.row_axis), map_of(c, c->plan.column_axis),
                        is_transposed(c)};
}

bool keeps_places(const conversion *c)
{
    line_map down = map_of(c, c->plan.row_axis), across = map_of(c, c->plan.column_axis);
    return down.origin == 0 && down.scale == 1 && across.origin == 0 && across.scale == 1 &&
           !is_transposed(c) && keeps_a_grid(c);
}

bool keeps_samples(const conversion *c)
{
    for (const slice_axis *axis = c->plan.axes; axis < c->plan.axes + c->plan.axis_count; axis++)
        if ((axis->source.role == AXIS_SAMPLE || axis->source.role == AXIS_PLANE) &&
            !selection_is_all(&axis->chosen, axis->source.length))
            return false;
    return !c->reading.mode;
}

bool keeps_values(const conversion *c)
{
    wpx_dtype from = c->plan.array.key->dtype, to = c->whole.dtype;
    bool wider = wpx_dtype_size(to) > wpx_dtype_size(from) &&
                 (to == WPX_FLOAT32 || to == WPX_FLOAT64 || from == WPX_UINT8);
    return !c->request.arithmetic && !c->reading.mode && (to == from || wider);
}

static int place_of(const conversion *c, char letter)
{
    for (int i = 0; i < c->plan.axis_count; i++)
        if (c->plan.axes[i].source.letter == letter)
            return i;
    return -1;
}

static void keep_sizes(const conversion *c, const wpx_metadata *from, wpx_metadata *to)
{
    for (size_t i = 0, count = 0; from->size_axes[i]; i++) {
        char letter = from->size_axes[i];
        int place = place_of(c, letter);
        if (place < 0 ? !strchr("TZ", letter)
                      : c->plan.axes[place].dropped || c->plan.axes[place].chosen.list)
            continue;
        if (is_transposed(c) && (letter == 'X' || letter == 'Y'))
            letter = letter == 'X' ? 'Y' : 'X';
        to->size_axes[count] = letter;
        to->pixel_size[count] =
            from->pixel_size[i] * (place < 0 ? 1 : fabs(map_of(c, place).scale));
        to->units[count++] = from->units[i];
    }
}

static void keep_density(conversion *c)
{
    if (c->writing.format != WPX_FORMAT_TIFF) {
        if (fabs(c->density[0] / c->density[1] - 1) > 0.01)
            conversion_lose(c, "the pixels' aspect ratio is left out");
        return;
    }
    for (int i = 0; i < 2; i++) {
        double scale = fabs(map_of(c, i ? c->plan.row_axis : c->plan.column_axis).scale);
        c->writing.resolution[i] = fmin(c->density[i ^ is_transposed(c)] / scale, UINT32_MAX);
    }
    c->writing.resolution_unit = 1; /* none */
}

static wpx_status keep_names(conversion *c, const wpx_metadata *from, wpx_error *error)
{
    int place = place_of(c, 'C');
    if (place < 0 && from->channel_name_count > 1)
        place = c->reading.mode ? -1 : place_of(c, 'S');
    if (place < 0 && from->channel_name_count != 1) {
        if (!c->reading.mode)
            conversion_lose(c, "channel names are left out: they need an axis C");
        return WPX_OK;
    }
    selection chosen = place < 0 ? (selection){0, 1, 1} : c->plan.axes[place].chosen;
    const char **names = file_arena_take(&c->arena, (size_t)chosen.count, sizeof *names);
    if (!names)
        return FAIL_MEMORY(error);
    for (int64_t i = 0; i < chosen.count; i++) {
        size_t at = (size_t)selection_at(&chosen, i);
        names[i] = at < from->channel_name_count ? from->channel_names[at] : "";
    }
    c->metadata.channel_names = names;
    c->metadata.channel_name_count = (size_t)chosen.count;
    return WPX_OK;
}

/* A profile's header names the colour space that it is for (ICC.1, 7.2.6). */
static bool profile_fits(const conversion *c, const wpx_metadata *from)
{
    enum { SPACE_AT = 16 };
    if (keeps_samples(c))
        return true;
    int channel = c->plan.channel_axis;
    int64_t count = channel < 0 ? 1 : c->plan.axes[channel].length;
    if (count > 1 && !c->reading.mode && !selection_is_all(&c->plan.axes[channel].chosen, 3))
        return false;
    return from->icc_profile_size >= SPACE_AT + 4 &&
           memcmp((const char *)from->icc_profile + SPACE_AT, count > 1 ? "RGB " : "GRAY", 4) == 0;
}

/* Completes `from` with what only the source's own format can tell. */
static wpx_status keep_format_extras(conversion *c, wpx_metadata *from, wpx_error *error)
{
    const image_header *image = c->plan.array.key->image;
    if (tiff_state_of(c->source.file)) {
        TRY(keep_calibration(c, from, error));
        return keep_description(c, &from->description, error);
    }
    if (!image)
        return WPX_OK;
    if (image->facts.codec == CODEC_JPEG)
        return keep_segments(c, from, error);
    c->has_more_pictures = image->facts.has_more_frames;
    if (image->facts.has_exif_or_xmp)
        conversion_lose(c, "of the EXIF and XMP, only the orientation is kept");
    if (image->facts.has_notes)
        conversion_lose(c, "the file's text and resolution are left out");
    if (image->facts.varies_with & PARSE_ALPHA && !image->facts.has_alpha)
        conversion_lose(c, "the transparency is left out; the mode RGBA keeps it in a PNG or TIFF");
    return WPX_OK;
}

wpx_status keep_metadata(conversion *c, wpx_error *error)
{
    wpx_metadata from = WPX_INIT(wpx_metadata), *to = &c->metadata;
    TRY(take_metadata(c->writing.metadata, to, error));
    if (c->writing.description)
        to->description = c->writing.description;
    c->own_names = to->channel_name_count != 0;
    c->own_sizes =
        to->size_axes[0] || c->writing.resolution[0] != 0 || c->writing.resolution[1] != 0;
    c->writing.metadata = to;
    TRY(wpx_get_metadata(&c->source, &from, error));
    TRY(keep_format_extras(c, &from, error));

    if (!c->own_sizes)
        keep_sizes(c, &from, to);
    if (!c->own_sizes && c->density[0] > 0)
        keep_density(c);
    if (!to->channel_name_count && from.channel_name_count)
        TRY(keep_names(c, &from, error));
    if (!to->description)
        to->description = from.description;
    if (!to->icc_profile && from.icc_profile && profile_fits(c, &from)) {
        to->icc_profile = from.icc_profile;
        to->icc_profile_size = from.icc_profile_size;
    } else if (!to->icc_profile && from.icc_profile) {
        conversion_warn(c, "the ICC profile is left out, as it is for other channels");
    }
    TRY(keep_map(c, &from, error));
    if (!to->has_nodata && from.has_nodata) {
        to->has_nodata = keeps_values(c);
        to->nodata = from.nodata;
        to->nodata_bits = from.nodata_bits;
        if (!to->has_nodata)
            conversion_warn(c, "nodata is left out, as the values change");
    }
    return WPX_OK;
}
