/* Converts to a file of one image: a JPEG or a PNG. */
#include "base/error.h"
#include "base/view.h"
#include "convert/conversion.h"
#include "format/format.h"
#include "run/write/setup.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)
#define LONGEST_JPEG_COMMENT 65533

static bool is_png(const conversion *c)
{
    return c->writing.format == WPX_FORMAT_PNG;
}

static wpx_mode mode_for_colours(const file_page *page)
{
    if (page->photometric == PHOTOMETRIC_PALETTE || page->photometric == PHOTOMETRIC_CMYK)
        return WPX_MODE_RGB;
    bool grey = page->photometric == PHOTOMETRIC_WHITE_IS_ZERO || page->value_bits < 8;
    if (grey || (page->photometric > PHOTOMETRIC_RGB && !page_gives_samples(page)))
        return page->samples * page->planes == 1 ? WPX_MODE_L : WPX_MODE_RGB;
    return WPX_MODE_DEFAULT;
}

wpx_mode mode_for_single(const conversion *c)
{
    const file_page *page = c->plan.array.key;
    wpx_mode mode = mode_for_colours(page);
    if (!is_png(c))
        return mode;
    bool indices = page->photometric == PHOTOMETRIC_PALETTE && page->dtype == WPX_UINT8;
    bool bits = page->photometric == PHOTOMETRIC_BLACK_IS_ZERO && page->dtype == WPX_BOOL;
    if ((indices || bits) && page->samples * page->planes == 1 && !write_has_range(&c->writing))
        return WPX_MODE_DEFAULT;
    bool alpha = page->extra_samples && page->alpha != ALPHA_UNSPECIFIED;
    return alpha && (mode || page->alpha == ALPHA_PREMULTIPLIED) ? WPX_MODE_RGBA : mode;
}

static void keep_resolution(conversion *c)
{
    double found[2] = {0, 0};
    for (size_t i = 0; c->metadata.size_axes[i]; i++) {
        char letter = c->metadata.size_axes[i];
        const char *unit = c->metadata.units[i] ? c->metadata.units[i] : "";
        double inch = strcmp(unit, "inch") == 0 ? 1 : strcmp(unit, "cm") == 0 ? 2.54 : 0;
        double dots = inch / c->metadata.pixel_size[i];
        if ((letter == 'X' || letter == 'Y') && dots >= 1 && dots <= UINT16_MAX)
            found[letter == 'Y'] = dots;
    }
    if (found[0] > 0 && found[1] > 0)
        memcpy(c->writing.resolution, found, sizeof found);
}

static void keep_notes(conversion *c)
{
    const wpx_metadata *kept = &c->metadata;
    const char *title = format_title(c->writing.format);
    if (c->writing.resolution[0] == 0)
        keep_resolution(c);
    if (strpbrk(kept->size_axes, "TZ") || (kept->size_axes[0] && c->writing.resolution[0] == 0))
        conversion_lose(c, "a %s does not hold the pixel size", title);
    if (metadata_is_map(kept))
        conversion_lose(c, "a %s does not hold the georeferencing", title);
    if (c->writing.comment || !kept->description)
        return;
    if (!is_png(c) && strlen(kept->description) > LONGEST_JPEG_COMMENT) {
        conversion_lose(c, "the description is too long for a JPEG");
        return;
    }
    c->writing.comment = kept->description;
    c->writing.comment_size = strlen(kept->description);
}

/* Keeps the palette, and warns where a PNG's samples mean something else than the source's. */
static wpx_status keep_png_meaning(conversion *c, wpx_error *error)
{
    const file_page *page = c->plan.array.key;
    int channel = c->plan.channel_axis;
    int64_t channels = channel < 0 ? 1 : c->plan.axes[channel].length;
    bool alpha = keeps_samples(c) && page->extra_samples && page->alpha == ALPHA_STRAIGHT;
    if ((channels == 2 || channels == 4) && !alpha && !c->reading.mode)
        conversion_warn(c, "the last channel becomes alpha");
    if (c->metadata.has_nodata)
        conversion_lose(c, "a PNG does not hold the nodata value");
    if (c->reading.mode || c->writing.colormap || write_has_range(&c->writing))
        return WPX_OK;
    TRY(keep_palette(c, page, error));
    warn_of_widened_samples(c, page);
    return WPX_OK;
}

static wpx_status write_plane(conversion *c, const char *path, wpx_route *route, wpx_error *error)
{
    char axes[WPX_MAX_DIMS + 1] = "";
    int kept[WPX_MAX_DIMS], count = 0;
    for (int i = 0; i < c->whole.ndim; i++) {
        int place = c->planned[i];
        bool is_side = place == c->plan.row_axis || place == c->plan.column_axis;
        if (!is_side && c->whole.shape[i] == 1)
            continue;
        if (!is_side && c->axes[i] != 'S')
            return WRONG(error,
                         "%s: a %s holds one plane, not the shape %s (%s); choose one with "
                         "index or page",
                         file_name(c->source.file), format_title(c->writing.format),
                         view_shape_text(&c->whole).text, c->axes);
        axes[count] = !is_side ? 'S' : place == c->plan.row_axis ? 'Y' : 'X';
        kept[count++] = i;
    }
    TRY(conversion_check_losses(c, error));
    TRY(keep_orientation(c, error));
    wpx_array *array;
    wpx_error outcome;
    if (wpx_read(&c->source, &c->reading, &array, &outcome) != WPX_OK)
        return error_copy(error, &outcome);
    if (outcome.status)
        conversion_warn_of_damage(c, &outcome);
    wpx_view view = *wpx_array_view(array);
    for (view.ndim = 0; view.ndim < count; view.ndim++) {
        view.shape[view.ndim] = view.shape[kept[view.ndim]];
        view.strides[view.ndim] = view.strides[kept[view.ndim]];
    }
    wpx_write_options writing = c->writing;
    writing.axes = axes;
    writing.layout = WPX_LAYOUT_DEFAULT;
    wpx_status status = wpx_write(path, &view, &writing, route, error);
    wpx_array_release(array);
    return status;
}

wpx_status convert_to_single(conversion *c, const char *path, wpx_route *route, wpx_error *error)
{
    keep_notes(c);
    if (is_png(c))
        TRY(keep_png_meaning(c, error));
    TRY(check_pages(c, error));
    return write_plane(c, path, route, error);
}
