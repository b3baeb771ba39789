/* Pixel sizes and the resolution tags. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/map.h"
#include "format/tiff/tags.h"
#include "format/tiff/write/tag_set.h"

enum { UNIT_NONE = 1, UNIT_INCH = 2, UNIT_CENTIMETRE = 3 };

double metadata_step(const wpx_metadata *metadata, char axis, const char **unit)
{
    const char *found = strchr(metadata->size_axes, axis);
    *unit = found ? metadata->units[found - metadata->size_axes] : NULL;
    if (*unit && !**unit)
        *unit = NULL;
    return found ? metadata->pixel_size[found - metadata->size_axes] : 0;
}

/* Gives the last convergent of the continued fraction that fits. */
static void to_rational(double value, uint32_t fraction[2])
{
    value = fmin(fmax(value, 1.0 / INT32_MAX), UINT32_MAX);
    double above = 1, below = 0, earlier_above = 0, earlier_below = 1, rest = value;
    do {
        double whole = floor(rest);
        double next_above = whole * above + earlier_above,
               next_below = whole * below + earlier_below;
        if (!(next_above <= UINT32_MAX && next_below <= UINT32_MAX))
            break;
        earlier_above = above;
        earlier_below = below;
        above = next_above;
        below = next_below;
        rest = rest > whole ? 1 / (rest - whole) : INFINITY;
    } while (fabs(above / below - value) > value * 1e-15);
    fraction[0] = (uint32_t)above;
    fraction[1] = (uint32_t)below;
}

/* Computes pixels to a unit, across and down, from the metadata's pixel sizes. */
static uint16_t densities_from_steps(const wpx_metadata *metadata, bool imagej, double density[2])
{
    const char *units[2];
    double steps[2] = {metadata_step(metadata, 'X', &units[0]),
                       metadata_step(metadata, 'Y', &units[1])};
    double metres[2];
    for (int i = 0; i < 2; i++) {
        int known = steps[i] > 0 ? i : 1 - i;
        length_unit(units[known], &metres[i]);
        density[i] = steps[known] > 0 ? 1 / steps[known] : 1;
    }
    /* ImageJ has its unit in the description. */
    if (imagej || metres[0] == 0 || metres[1] == 0 || (steps[0] == 0 && steps[1] == 0))
        return UNIT_NONE;
    bool inches = metres[0] == INCH;
    for (int i = 0; i < 2; i++)
        density[i] *= (inches ? INCH : 1e-2) / metres[i];
    return inches ? UNIT_INCH : UNIT_CENTIMETRE;
}

wpx_status add_resolution_tags(const tiff_plan *plan, const wpx_metadata *metadata,
                               const wpx_write_options *options, tag_set *set, wpx_error *error)
{
    const double *resolution = options->resolution;
    if ((unsigned)options->resolution_unit > UNIT_CENTIMETRE)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%d is no resolution unit",
                    options->resolution_unit);
    for (size_t i = 0; metadata->size_axes[i]; i++)
        if (!(metadata->pixel_size[i] >= 0) || !isfinite(metadata->pixel_size[i]))
            return FAIL(error, WPX_ERROR_ARGUMENT,
                        "the pixel size along %c must be positive, not %g", metadata->size_axes[i],
                        metadata->pixel_size[i]);
    bool imagej = plan->kind == WPX_TIFF_IMAGEJ, given = resolution[0] != 0 || resolution[1] != 0;
    /* GDAL would show these tags of a map as if they said something. */
    if (!given && !imagej && metadata_is_map(metadata) && !strpbrk(metadata->size_axes, "XY"))
        return WPX_OK;
    double density[2];
    uint16_t unit = densities_from_steps(metadata, imagej, density);
    if (given && imagej && strpbrk(metadata->size_axes, "XY"))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "an ImageJ file holds a resolution or a pixel size, not both");
    for (int i = 0; given && i < 2; i++) {
        density[i] = resolution[resolution[i] != 0 ? i : 1 - i];
        unit = options->resolution_unit ? (uint16_t)options->resolution_unit : UNIT_INCH;
        if (!(density[i] > 0 && density[i] <= UINT32_MAX))
            return FAIL(error, WPX_ERROR_ARGUMENT,
                        "a resolution must be positive and fit 32 bits, not %g", density[i]);
    }
    const plan_level *full = plan->levels;
    for (int i = 0; i < plan->level_count; i++) {
        uint32_t across[2], down[2];
        to_rational(density[0] * ((double)full[i].width / full->width), across);
        to_rational(density[1] * ((double)full[i].height / full->height), down);
        tag_set_add(set, (tag_scope){i, false}, TAG_X_RESOLUTION, FIELD_RATIONAL, 1, across);
        tag_set_add(set, (tag_scope){i, false}, TAG_Y_RESOLUTION, FIELD_RATIONAL, 1, down);
    }
    tag_set_add(set, ON_EVERY_PAGE, TAG_RESOLUTION_UNIT, FIELD_SHORT, 1, &unit);
    return WPX_OK;
}
