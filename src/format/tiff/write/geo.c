/* GeoTIFF's tags (OGC 19-008r4), and GDAL's for nodata and the names of bands. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/exact.h"
#include "base/sizes.h"
#include "format/tiff/epsg.h"
#include "format/tiff/geo_keys.h"
#include "format/tiff/tags.h"
#include "format/tiff/write/tag_set.h"

enum { FIRST_CODE = 1024, LAST_CODE = 32766 };

wpx_status model_tags_make(const double transform[6], model_heights heights, model_tags *model,
                           wpx_error *error)
{
    const double *t = transform;
    for (int i = 0; i < 6; i++)
        if (!isfinite(t[i]))
            return FAIL(error, WPX_ERROR_ARGUMENT, "the transform must be finite, but has %g",
                        t[i]);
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

wpx_status add_geo_tags(const wpx_metadata *metadata, tag_set *set, wpx_error *error)
{
    model_tags model = {0};
    if (metadata->has_transform)
        TRY(model_tags_make(metadata->transform, (model_heights){0}, &model, error));
    for (const wpx_tag_value *tag = model.tags; tag < model.tags + model.count; tag++)
        tag_set_add(set, ON_FULL_SIZE_PAGES, tag->code, tag->type, tag->count, tag->values);
    if (metadata->has_nodata) {
        draft text = {0};
        long double nodata = exact_number(metadata->nodata, metadata->nodata_bits);
        /* For 64-bit integers, GDAL reads the text only up to a point or an exponent. */
        if (nodata == truncl(nodata) && fabsl(nodata) <= 0x1p64L)
            draft_print(&text, "%.0Lf", nodata);
        else
            draft_real(&text, metadata->nodata);
        tag_set_take(set, ON_EVERY_PAGE, TAG_NODATA, FIELD_ASCII, &text);
    }
    int code = metadata->epsg;
    if (code == 0)
        return WPX_OK;
    if (code < FIRST_CODE || code > LAST_CODE)
        return FAIL(error, WPX_ERROR_ARGUMENT, "GeoTIFF holds EPSG codes from %d to %d, not %d",
                    FIRST_CODE, LAST_CODE, code);
    bool geographic = epsg_find_geographic(code) != NULL;
    uint16_t keys[][4] = {{1, 1, 0, 3},
                          {KEY_MODEL, 0, 1, geographic ? MODEL_GEOGRAPHIC : MODEL_PROJECTED},
                          {KEY_RASTER, 0, 1, PIXEL_IS_AREA},
                          {geographic ? KEY_GEOGRAPHIC : KEY_PROJECTED, 0, 1, (uint16_t)code}};
    tag_set_add(set, ON_FULL_SIZE_PAGES, TAG_GEO_KEYS, FIELD_SHORT, 4 * COUNT_OF(keys), keys);
    return WPX_OK;
}

void add_band_names(const tiff_plan *plan, const wpx_metadata *metadata,
                    const wpx_write_options *options, tag_set *set)
{
    bool map = plan->kind == WPX_TIFF_COG || metadata->has_transform || metadata->epsg;
    if (!map || plan->pages > 1 ||
        metadata->channel_name_count != (size_t)plan->planes * plan->samples)
        return;
    for (size_t i = 0; i < options->tag_count; i++)
        if (options->tags[i].code == TAG_GDAL_METADATA)
            return;
    draft xml = {0};
    draft_text(&xml, "<GDALMetadata>");
    for (size_t i = 0; i < metadata->channel_name_count; i++) {
        /* GDAL unescapes an item's text once more after parsing. */
        draft once = {0};
        draft_xml(&once, metadata->channel_names[i] ? metadata->channel_names[i] : "");
        draft_number(&once, 0, 1);
        draft_print(&xml, "<Item name=\"DESCRIPTION\" sample=\"%zu\" role=\"description\">", i);
        draft_xml(&xml, once.failed ? "" : (const char *)once.bytes);
        draft_text(&xml, "</Item>");
        xml.failed |= once.failed;
        free(once.bytes);
    }
    draft_text(&xml, "</GDALMetadata>");
    tag_set_take(set, ON_FIRST_PAGE, TAG_GDAL_METADATA, FIELD_ASCII, &xml);
}
