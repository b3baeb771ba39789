/* Which axes are pages, planes, rows, columns and samples. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "format/map.h"
#include "format/tiff/write/plan.h"

static bool is_colour(int64_t length)
{
    return length == 3 || length == 4;
}

/* GDAL sees only a file's first page, so the first of a map's three axes is bands. */
static bool is_map(const tiff_plan *plan, const wpx_metadata *metadata)
{
    return plan->kind == WPX_TIFF_COG ||
           (!is_hyperstack(plan) && plan->ndim == 3 && !plan->grows && metadata_is_map(metadata));
}

/* Guesses the layout of three or more axes. The default means that there are no samples. */
static wpx_layout guess_layout(const tiff_plan *plan, const wpx_write_options *options)
{
    const int64_t *last = plan->shape + plan->ndim - 3;
    int64_t bands = options->metadata ? (int64_t)options->metadata->band_count : 0;
    if (bands > 1 && is_map(plan, options->metadata) && (last[0] == bands) != (last[2] == bands))
        return last[0] == bands ? WPX_LAYOUT_CHW : WPX_LAYOUT_HWC;
    bool colour =
        options->photometric == WPX_PHOTOMETRIC_RGB || options->photometric == WPX_PHOTOMETRIC_CMYK;
    if (colour)
        return is_colour(last[0]) && !is_colour(last[2]) ? WPX_LAYOUT_CHW : WPX_LAYOUT_HWC;
    bool grey = options->photometric || options->colormap || plan->dtype == WPX_BOOL;
    bool samples = options->alpha || last[2] == 1 || (!grey && is_colour(last[2]));
    return samples ? WPX_LAYOUT_HWC : WPX_LAYOUT_DEFAULT;
}

static void guess_axes(tiff_plan *plan, const wpx_write_options *options)
{
    int ndim = plan->ndim;
    const char *last = "YX";
    size_t names = options->metadata ? options->metadata->channel_name_count : 0;
    wpx_layout layout = ndim < 3 || options->layout ? options->layout : guess_layout(plan, options);
    if (ndim >= 3 && layout == WPX_LAYOUT_CHW) {
        bool rgb = plan->kind == WPX_TIFF_OME && is_colour(plan->shape[ndim - 3]) && !names;
        last = is_hyperstack(plan) && !rgb ? "CYX" : "SYX";
    } else if (ndim >= 3 && layout == WPX_LAYOUT_HWC) {
        last = "YXS";
    } else if (ndim >= 3 && (is_hyperstack(plan) || names == (size_t)plan->shape[ndim - 3])) {
        last = "CYX";
    }
    memset(plan->axes, 'Q', (size_t)ndim);
    for (int i = (int)strlen(last) - 1, axis = ndim - 1; i >= 0 && axis >= 0; i--, axis--)
        plan->axes[axis] = last[i];
    /* What grows is time. */
    if (plan->grows && ndim >= 3 && strchr("QC", plan->axes[0]))
        plan->axes[0] = is_hyperstack(plan) ? 'T' : 'Q';
}

static wpx_status take_axes(tiff_plan *plan, const char *axes, wpx_error *error)
{
    if (strlen(axes) != (size_t)plan->ndim)
        return FAIL(error, WPX_ERROR_ARGUMENT, "axes \"%.40s\" must have %d letters, one an axis",
                    axes, plan->ndim);
    for (int i = 0; i < plan->ndim; i++) {
        plan->axes[i] = (char)(axes[i] >= 'a' && axes[i] <= 'z' ? axes[i] - 'a' + 'A' : axes[i]);
        if (plan->axes[i] < 'A' || plan->axes[i] > 'Z')
            return FAIL(error, WPX_ERROR_ARGUMENT, "axes \"%s\" must be letters", axes);
    }
    return WPX_OK;
}

/* Axes that mean nothing in particular, Q and I, take the letters that are free. */
static wpx_status fit_hyperstack(tiff_plan *plan, wpx_error *error)
{
    char *axes = plan->axes, given[WPX_MAX_DIMS + 1];
    memcpy(given, axes, sizeof given);
    int unnamed = 0;
    for (int i = 0; i < plan->page_axes; i++)
        unnamed += axes[i] == 'Q' || axes[i] == 'I';
    bool imagej = plan->kind == WPX_TIFF_IMAGEJ;
    bool fits = plan->row_axis >= 0 && strncmp(axes + plan->row_axis, "YX", 2) == 0 &&
                !(imagej && plan->has_planes);
    const char *order = "TZC";
    for (int i = 0; fits && i < plan->page_axes; i++) {
        for (const char *spare = unnamed > 1 ? "TZC" : "ZTC"; *spare; spare++)
            if ((axes[i] == 'Q' || axes[i] == 'I') && !memchr(axes, *spare, plan->page_axes))
                axes[i] = *spare;
        const char *found = strchr(order, axes[i]);
        fits = found && !memchr(axes, axes[i], (size_t)i);
        order = imagej ? found : order;
    }
    if (fits)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_ARGUMENT, "%s cannot hold axes \"%s\": it has %s",
                imagej ? "an ImageJ file" : "OME-TIFF", given,
                imagej ? "TZCYXS, in that order" : "T, Z and C in any order, then YX, YXS or SYX");
}

wpx_status plan_axes(tiff_plan *plan, const wpx_write_options *options, wpx_error *error)
{
    int ndim = plan->ndim;
    if (options->axes)
        TRY(take_axes(plan, options->axes, error));
    else
        guess_axes(plan, options);
    if (ndim >= 3) {
        const char *last = plan->axes + ndim - 3;
        plan->has_samples = last[2] == 'S' || strncmp(last, "YX", 2) == 0;
        bool bands = is_map(plan, options->metadata) || options->layout == WPX_LAYOUT_CHW;
        plan->has_planes =
            !plan->has_samples && (last[0] == 'S' || (bands && !is_hyperstack(plan)));
        if (options->layout == (plan->has_samples ? WPX_LAYOUT_CHW : WPX_LAYOUT_HWC))
            return FAIL(error, WPX_ERROR_ARGUMENT, "the layout contradicts axes \"%s\"",
                        plan->axes);
    }
    plan->row_axis = ndim - 2 - plan->has_samples;
    plan->page_axes = plan->row_axis > 0 ? plan->row_axis - plan->has_planes : 0;
    int64_t planes = plan->has_planes ? plan->shape[plan->page_axes] : 1,
            samples = ndim >= 3 && plan->has_samples ? plan->shape[ndim - 1] : 1;
    if (planes * samples > UINT16_MAX)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a TIFF cannot hold %" PRId64 " samples a pixel; the most is 65535",
                    planes * samples);
    plan->planes = (uint32_t)planes;
    plan->samples = (uint32_t)samples;
    plan->pages = 1;
    for (int i = 0; i < plan->page_axes; i++)
        plan->pages *= (size_t)plan->shape[i];
    if (plan->kind == WPX_TIFF_COG && plan->pages > 1)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a COG holds one image with its bands, but axes \"%s\" make %zu pages",
                    plan->axes, plan->pages);
    return is_hyperstack(plan) ? fit_hyperstack(plan, error) : WPX_OK;
}

int64_t plan_length(const tiff_plan *plan, char letter)
{
    const char *found = memchr(plan->axes, letter, (size_t)plan->page_axes);
    return found ? plan->shape[found - plan->axes] : 1;
}
