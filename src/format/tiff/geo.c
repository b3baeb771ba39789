/* GeoTIFF's place on the Earth (OGC 19-008r4), as GDAL reads it. */
#include <math.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/metadata.h"
#include "format/tiff/tags.h"

enum { KEY_MODEL = 1024, KEY_RASTER = 1025, KEY_GEOGRAPHIC = 2048, KEY_PROJECTED = 3072 };
enum { MODEL_PROJECTED = 1, PIXEL_IS_POINT = 2, USER_DEFINED = 32767 };

/* The standard defines fewer than 60. */
#define MOST_KEYS 128

typedef struct geo_keys {
    uint64_t model, raster, geographic, projected;
} geo_keys;

static wpx_status read_keys(const page_record *record, geo_keys *keys, wpx_error *error)
{
    tiff_entry entry;
    uint64_t values[4 + 4 * MOST_KEYS];
    TRY(record_find(record, TAG_GEO_KEYS, &entry, error));
    size_t count = min_size(entry.count, COUNT_OF(values));
    TRY(entry_integers(record->file, &entry, 0, count, values, error));
    /* After a header, each key is: its number, the tag with its value or 0, a count, the value. */
    for (size_t at = 4; at + 4 <= count; at += 4) {
        uint64_t key = values[at + 1] == 0 ? values[at] : 0, value = values[at + 3];
        if (key == KEY_MODEL)
            keys->model = value;
        else if (key == KEY_RASTER)
            keys->raster = value;
        else if (key == KEY_GEOGRAPHIC)
            keys->geographic = value;
        else if (key == KEY_PROJECTED)
            keys->projected = value;
    }
    return WPX_OK;
}

/* `found` says whether the tag has that many values. */
static wpx_status read_reals(const page_record *record, uint16_t code, size_t count, double *values,
                             bool *found, wpx_error *error)
{
    tiff_entry entry;
    TRY(record_find(record, code, &entry, error));
    *found = entry.count >= count;
    return *found ? entry_reals(record->file, &entry, count, values, error) : WPX_OK;
}

static wpx_status read_transform(const page_record *record, wpx_metadata *metadata,
                                 bool *only_points, wpx_error *error)
{
    double scale[2], tie[6], matrix[16], *to = metadata->transform;
    bool has_scale, has_tie, has_matrix;
    TRY(read_reals(record, TAG_MODEL_SCALE, COUNT_OF(scale), scale, &has_scale, error));
    TRY(read_reals(record, TAG_MODEL_TIEPOINTS, COUNT_OF(tie), tie, &has_tie, error));
    TRY(read_reals(record, TAG_MODEL_MATRIX, COUNT_OF(matrix), matrix, &has_matrix, error));
    if (has_scale && has_tie && scale[0] != 0 && scale[1] != 0) {
        /* GDAL takes a negative scale for a writer's mistake. */
        to[0] = scale[0];
        to[4] = -fabs(scale[1]);
        to[2] = tie[3] - tie[0] * to[0];
        to[5] = tie[4] - tie[1] * to[4];
        metadata->has_transform = true;
    } else if (has_matrix) {
        double rows[6] = {matrix[0], matrix[1], matrix[3], matrix[4], matrix[5], matrix[7]};
        memcpy(to, rows, sizeof rows);
        metadata->has_transform = true;
    }
    *only_points = has_tie && !metadata->has_transform;
    return WPX_OK;
}

wpx_status geo_metadata(const page_record *record, wpx_metadata *metadata, wpx_error *error)
{
    geo_keys keys = {0};
    TRY(read_keys(record, &keys, error));
    bool only_points;
    TRY(read_transform(record, metadata, &only_points, error));
    /* The keys are then about the ground control points, not about the pixels. */
    if (only_points)
        return WPX_OK;
    double *to = metadata->transform;
    if (keys.raster == PIXEL_IS_POINT) {
        to[2] -= (to[0] + to[1]) / 2;
        to[5] -= (to[3] + to[4]) / 2;
    }
    /* A projection of the writer's own also names the system that it starts from. */
    bool projected =
        keys.projected != 0 || keys.model == MODEL_PROJECTED || keys.model == USER_DEFINED;
    uint64_t code = projected ? keys.projected : keys.geographic;
    metadata->epsg = code < USER_DEFINED ? (int)code : 0;
    return WPX_OK;
}
