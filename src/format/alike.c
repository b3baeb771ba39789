#include "format/alike.h"

#include <math.h>
#include <string.h>

#include "base/error.h"

static bool same_bytes(const void *a, size_t a_size, const void *b, size_t b_size)
{
    return a_size == b_size && (a_size == 0 || memcmp(a, b, a_size) == 0);
}

static bool same_colours(const file_page *a, const file_page *b)
{
    return a->palette || b->palette ? pages_share_colours(a, b)
                                    : page_colours(a) == page_colours(b);
}

static bool same_system(const wpx_metadata *a, const wpx_metadata *b)
{
    if (a->epsg || b->epsg)
        return a->epsg == b->epsg;
    return same_bytes(a->geo_keys, a->geo_key_count * sizeof *a->geo_keys, b->geo_keys,
                      b->geo_key_count * sizeof *b->geo_keys) &&
           same_bytes(a->geo_doubles, a->geo_double_count * sizeof(double), b->geo_doubles,
                      b->geo_double_count * sizeof(double)) &&
           same_bytes(a->geo_text, a->geo_text_size, b->geo_text, b->geo_text_size);
}

/* Transforms may differ by their rounding, which is far less than a pixel. */
static bool same_place(const wpx_metadata *a, const wpx_metadata *b)
{
    bool same = a->has_transform == b->has_transform && same_system(a, b);
    double pixel = hypot(a->transform[0], a->transform[3]);
    for (int i = 0; same && a->has_transform && i < 6; i++)
        same = fabs(a->transform[i] - b->transform[i]) <= pixel * (i % 3 == 2 ? 1e-5 : 1e-10);
    return same &&
           same_bytes(a->control_points, a->control_point_count * sizeof *a->control_points,
                      b->control_points, b->control_point_count * sizeof *b->control_points);
}

static bool same_step(const wpx_metadata *a, const wpx_metadata *b, char letter)
{
    const char *in_a = strchr(a->size_axes, letter), *in_b = strchr(b->size_axes, letter);
    if (!in_a || !in_b)
        return !in_a && !in_b;
    size_t i = (size_t)(in_a - a->size_axes), j = (size_t)(in_b - b->size_axes);
    return fabs(a->pixel_size[i] - b->pixel_size[j]) <= 1e-6 * a->pixel_size[i] &&
           strcmp(a->units[i] ? a->units[i] : "", b->units[j] ? b->units[j] : "") == 0;
}

static bool same_values(const wpx_metadata *a, const wpx_metadata *b)
{
    size_t a_size = a->band_count * sizeof(double), b_size = b->band_count * sizeof(double);
    return a->has_nodata == b->has_nodata &&
           (!a->has_nodata || a->nodata == b->nodata || (isnan(a->nodata) && isnan(b->nodata))) &&
           same_bytes(a->scales, a->scales ? a_size : 0, b->scales, b->scales ? b_size : 0) &&
           same_bytes(a->offsets, a->offsets ? a_size : 0, b->offsets, b->offsets ? b_size : 0);
}

static wpx_status differs(const char *fact, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_ARGUMENT,
                "its %s differs from the first file's, which would be taken for all; open it by "
                "itself",
                fact);
}

wpx_status check_alike(const file_array *own, const file_array *first, const wpx_source *part,
                       unsigned facts, wpx_error *error)
{
    const file_page *page = own->key, *model = first->key;
    if (facts & ALIKE_ORIENTATION && page->orientation != model->orientation &&
        (page->orientation > 1 || model->orientation > 1))
        return differs("orientation", error);
    if (facts & ALIKE_COLOURS && !same_colours(page, model))
        return differs("palette or colour model", error);
    if (!(facts & (ALIKE_PLACE | ALIKE_PIXEL_SIZE | ALIKE_VALUES)))
        return WPX_OK;
    wpx_metadata a, b;
    TRY(file_metadata(first->file, part, &a, error));
    TRY(file_metadata(own->file, part, &b, error));
    if (facts & ALIKE_PLACE && !same_place(&a, &b))
        return differs("transform or coordinate system", error);
    if (facts & ALIKE_PIXEL_SIZE && !(same_step(&a, &b, 'X') && same_step(&a, &b, 'Y')))
        return differs("pixel size", error);
    if (facts & ALIKE_VALUES && !same_values(&a, &b))
        return differs("nodata, scale or offset", error);
    return WPX_OK;
}
