/* GeoTIFF's tags (OGC 19-008r4), and those for nodata and RPCs. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/exact.h"
#include "base/sizes.h"
#include "format/tiff/gdal.h"
#include "format/tiff/geo_keys.h"
#include "format/tiff/tags.h"
#include "format/tiff/write/tag_set.h"

enum { FIRST_CODE = 1024, LAST_CODE = 32766 };

/* Whether the metadata's own keys are written, and not those of its EPSG code. */
static bool takes_own_keys(const wpx_metadata *metadata, geo_keys *keys)
{
    geo_keys_parse(metadata, keys);
    return metadata->geo_key_count && (!metadata->epsg || geo_keys_epsg(keys) == metadata->epsg);
}

/* Whether the model's tags count from the middle of the first pixel. Only a key can say so. */
static bool is_pixel_a_point(const wpx_metadata *metadata)
{
    geo_keys keys;
    bool own = takes_own_keys(metadata, &keys);
    if (own ? geo_keys_code(&keys, KEY_RASTER) == 0 : metadata->epsg == 0)
        return false;
    for (size_t i = 0; i < metadata->item_count; i++) {
        const wpx_metadata_item *item = &metadata->items[i];
        if (!item->band && !item->domain && strcmp(item->name, AREA_OR_POINT) == 0)
            return strcasecmp(item->value, "Point") == 0;
    }
    return own && geo_keys_code(&keys, KEY_RASTER) == PIXEL_IS_POINT;
}

wpx_status model_tags_make(const wpx_metadata *metadata, model_heights heights, model_tags *model,
                           wpx_error *error)
{
    double t[6];
    memcpy(t, metadata->transform, sizeof t);
    for (int i = 0; i < 6; i++)
        if (!isfinite(t[i]))
            return FAIL(error, WPX_ERROR_ARGUMENT, "the transform must be finite, but has %g",
                        t[i]);
    if (is_pixel_a_point(metadata)) {
        t[2] += (t[0] + t[1]) / 2;
        t[5] += (t[3] + t[4]) / 2;
    }
    if (t[1] == 0 && t[3] == 0 && t[0] > 0 && t[4] < 0) {
        *model = (model_tags){2,
                              {{TAG_MODEL_SCALE, FIELD_DOUBLE, 3, model->values},
                               {TAG_MODEL_TIEPOINTS, FIELD_DOUBLE, 6, model->values + 3}},
                              {t[0], -t[4], heights.scale, 0, 0, 0, t[2], t[5], heights.offset}};
    } else {
        *model = (model_tags){1,
                              {{TAG_MODEL_MATRIX, FIELD_DOUBLE, 16, model->values}},
                              {t[0], t[1], 0, t[2], t[3], t[4], 0, t[5], 0, 0, heights.scale,
                               heights.offset, 0, 0, 0, 1}};
    }
    return WPX_OK;
}

static void add_points(const wpx_metadata *metadata, tag_set *set)
{
    double shift = is_pixel_a_point(metadata) ? 0.5 : 0;
    draft ties = {0};
    for (size_t i = 0; i < metadata->control_point_count; i++) {
        wpx_control_point point = metadata->control_points[i];
        const double tie[6] = {
            point.column - shift, point.row - shift, 0, point.x, point.y, point.z};
        draft_add(&ties, tie, sizeof tie);
    }
    tag_set_take(set, ON_FULL_SIZE_PAGES, TAG_MODEL_TIEPOINTS, FIELD_DOUBLE, &ties);
}

static void add_nodata(const wpx_metadata *metadata, tag_set *set)
{
    draft text = {0};
    long double nodata = exact_number(metadata->nodata, metadata->nodata_bits);
    /* For 64-bit integers, GDAL reads the text only up to a point or an exponent. */
    if (nodata == truncl(nodata) && fabsl(nodata) <= 0x1p64L)
        draft_print(&text, "%.0Lf", nodata);
    else
        draft_real(&text, metadata->nodata);
    tag_set_take(set, ON_EVERY_PAGE, TAG_NODATA, FIELD_ASCII, &text);
}

static void add_directory(const uint16_t *numbers, size_t count, bool is_point, tag_set *set)
{
    draft copy = {0};
    for (size_t i = 0; i < count; i++) {
        bool is_raster = i > 4 && i % 4 == 3 && i / 4 <= numbers[3] &&
                         numbers[i - 3] == KEY_RASTER && numbers[i - 2] == 0;
        draft_number(&copy, !is_raster ? numbers[i] : is_point ? PIXEL_IS_POINT : PIXEL_IS_AREA, 2);
    }
    tag_set_take(set, ON_FULL_SIZE_PAGES, TAG_GEO_KEYS, FIELD_SHORT, &copy);
}

static wpx_status add_keys(const wpx_metadata *metadata, tag_set *set, wpx_error *error)
{
    geo_keys keys;
    bool is_point = is_pixel_a_point(metadata);
    int code = metadata->epsg;
    if (takes_own_keys(metadata, &keys)) {
        add_directory(metadata->geo_keys, metadata->geo_key_count, is_point, set);
        if (metadata->geo_double_count)
            tag_set_add(set, ON_FULL_SIZE_PAGES, TAG_GEO_DOUBLES, FIELD_DOUBLE,
                        metadata->geo_double_count, metadata->geo_doubles);
        if (metadata->geo_text_size)
            tag_set_add(set, ON_FULL_SIZE_PAGES, TAG_GEO_TEXT, FIELD_ASCII, metadata->geo_text_size,
                        metadata->geo_text);
    } else if (code != 0) {
        if (code < FIRST_CODE || code > LAST_CODE)
            return FAIL(error, WPX_ERROR_ARGUMENT, "GeoTIFF holds EPSG codes from %d to %d, not %d",
                        FIRST_CODE, LAST_CODE, code);
        uint16_t plain[PLAIN_KEY_NUMBERS];
        geo_keys_for_code(code, plain);
        add_directory(plain, COUNT_OF(plain), is_point, set);
    }
    return WPX_OK;
}

wpx_status add_geo_tags(const wpx_metadata *metadata, const wpx_write_options *options,
                        tag_set *set, wpx_error *error)
{
    model_tags model = {0};
    if (metadata->has_transform)
        TRY(model_tags_make(metadata, (model_heights){0}, &model, error));
    for (const wpx_tag_value *tag = model.tags; tag < model.tags + model.count; tag++)
        tag_set_add(set, ON_FULL_SIZE_PAGES, tag->code, tag->type, tag->count, tag->values);
    if (metadata->control_point_count && metadata->has_transform)
        warning_add(options->warning, "the ground control points are left out, as a GeoTIFF holds "
                                      "either those or a transform");
    else if (metadata->control_point_count && !has_custom_tag(options, TAG_MODEL_TIEPOINTS))
        add_points(metadata, set);
    if (metadata->rpc && !has_custom_tag(options, TAG_RPC))
        tag_set_add(set, ON_FULL_SIZE_PAGES, TAG_RPC, FIELD_DOUBLE, WPX_RPC_COUNT, metadata->rpc);
    if (metadata->has_nodata)
        add_nodata(metadata, set);
    return !metadata->epsg && has_custom_tag(options, TAG_GEO_KEYS)
               ? WPX_OK
               : add_keys(metadata, set, error);
}
