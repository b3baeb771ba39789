/* GeoTIFF's tags (OGC 19-008r4), and GDAL's for nodata and the names of bands. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/tags.h"
#include "format/tiff/write/tag_set.h"

enum { KEY_MODEL = 1024, KEY_RASTER = 1025, KEY_GEOGRAPHIC = 2048, KEY_PROJECTED = 3072 };
enum { MODEL_PROJECTED = 1, MODEL_GEOGRAPHIC = 2, PIXEL_IS_AREA = 1 };
enum { FIRST_CODE = 1024, LAST_CODE = 32766 };

/* A code's number does not tell its kind. These ranges of the EPSG dataset hold all its geographic
 * systems and no projected one. */
static bool is_geographic(int code)
{
    static const uint16_t ranges[][2] = {
        {3819, 3824},   {3888, 3889},   {3906, 3906},   {4001, 4025},   {4027, 4036},
        {4040, 4047},   {4052, 4055},   {4074, 4081},   {4120, 4216},   {4218, 4388},
        {4463, 4466},   {4469, 4470},   {4472, 4472},   {4475, 4483},   {4490, 4490},
        {4555, 4558},   {4600, 4646},   {4657, 4765},   {4801, 4811},   {4813, 4821},
        {4823, 4824},   {4883, 5013},   {5132, 5132},   {5228, 5233},   {5245, 5246},
        {5251, 5252},   {5263, 5264},   {5323, 5324},   {5340, 5342},   {5353, 5354},
        {5359, 5360},   {5364, 5365},   {5370, 5381},   {5392, 5393},   {5451, 5451},
        {5464, 5464},   {5467, 5467},   {5488, 5489},   {5524, 5527},   {5545, 5546},
        {5560, 5561},   {5592, 5593},   {5681, 5681},   {5830, 5830},   {5885, 5886},
        {6134, 6135},   {6207, 6207},   {6310, 6311},   {6318, 6325},   {6364, 6365},
        {6667, 6668},   {6705, 6706},   {6782, 6783},   {6881, 6883},   {6892, 6894},
        {6979, 6983},   {6986, 6990},   {7034, 7042},   {7072, 7073},   {7084, 7088},
        {7133, 7139},   {7372, 7373},   {7657, 7686},   {7797, 7798},   {7816, 7816},
        {7843, 7844},   {7880, 7881},   {7885, 7886},   {7900, 7931},   {8042, 8043},
        {8085, 8086},   {8231, 8255},   {8351, 8351},   {8399, 8431},   {8449, 8449},
        {8542, 8545},   {8684, 8685},   {8694, 8818},   {8860, 8902},   {8906, 8907},
        {8916, 8949},   {8972, 9019},   {9053, 9140},   {9147, 9148},   {9152, 9153},
        {9183, 9184},   {9248, 9248},   {9251, 9251},   {9253, 9253},   {9267, 9267},
        {9293, 9294},   {9299, 9299},   {9308, 9309},   {9332, 9333},   {9364, 9364},
        {9372, 9372},   {9379, 9384},   {9403, 9403},   {9453, 9453},   {9469, 9470},
        {9474, 9475},   {9546, 9547},   {9695, 9696},   {9701, 9702},   {9739, 9739},
        {9754, 9758},   {9763, 9763},   {9776, 9784},   {9866, 9866},   {9871, 9871},
        {9893, 9893},   {9939, 9939},   {9964, 9964},   {9969, 9969},   {9974, 9974},
        {9989, 10158},  {10175, 10178}, {10185, 10185}, {10191, 10191}, {10196, 10196},
        {10204, 10204}, {10209, 10209}, {10214, 10214}, {10219, 10219}, {10224, 10224},
        {10229, 10229}, {10237, 10237}, {10249, 10249}, {10252, 10252}, {10256, 10256},
        {10260, 10260}, {10265, 10265}, {10268, 10268}, {10272, 10272}, {10277, 10277},
        {10283, 10284}, {10298, 10305}, {10307, 10312}, {10327, 10328}, {10345, 10414},
        {10468, 10468}, {10474, 10475}, {10570, 10571}, {10605, 10606}, {10623, 10623},
        {10628, 10628}, {10635, 10639}, {10670, 10673}, {10689, 10690}, {10724, 10725},
        {10735, 10739}, {10758, 10758}, {10761, 10762}, {10780, 10785}, {10790, 10791},
        {10799, 10800}, {10806, 10807}, {10830, 10831}, {10849, 10849}, {10860, 10860},
        {10874, 10898}, {10909, 10910}, {10940, 10941}, {10951, 10968}, {11042, 11043},
        {20033, 20041}, {20045, 20046}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    return false;
}

static wpx_status add_transform(const double t[6], tag_set *set, wpx_error *error)
{
    for (int i = 0; i < 6; i++)
        if (!isfinite(t[i]))
            return FAIL(error, WPX_ERROR_ARGUMENT, "the transform must be finite, but has %g",
                        t[i]);
    if (t[1] == 0 && t[3] == 0 && t[0] > 0 && t[4] < 0) {
        double scale[] = {t[0], -t[4], 0}, tie[] = {0, 0, 0, t[2], t[5], 0};
        tag_set_add(set, ON_FULL_SIZE_PAGES, TAG_MODEL_SCALE, FIELD_DOUBLE, COUNT_OF(scale), scale);
        tag_set_add(set, ON_FULL_SIZE_PAGES, TAG_MODEL_TIEPOINTS, FIELD_DOUBLE, COUNT_OF(tie), tie);
    } else {
        double matrix[16] = {t[0], t[1], 0, t[2], t[3], t[4], 0, t[5], [15] = 1};
        tag_set_add(set, ON_FULL_SIZE_PAGES, TAG_MODEL_MATRIX, FIELD_DOUBLE, 16, matrix);
    }
    return WPX_OK;
}

wpx_status add_geo_tags(const wpx_metadata *metadata, tag_set *set, wpx_error *error)
{
    if (metadata->has_transform)
        TRY(add_transform(metadata->transform, set, error));
    if (metadata->has_nodata) {
        draft text = {0};
        draft_real(&text, metadata->nodata);
        tag_set_take(set, ON_EVERY_PAGE, TAG_NODATA, FIELD_ASCII, &text);
    }
    int code = metadata->epsg;
    if (code == 0)
        return WPX_OK;
    if (code < FIRST_CODE || code > LAST_CODE)
        return FAIL(error, WPX_ERROR_ARGUMENT, "GeoTIFF holds EPSG codes from %d to %d, not %d",
                    FIRST_CODE, LAST_CODE, code);
    bool geographic = is_geographic(code);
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
    enum { TAG_GDAL_METADATA = 42112 };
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
