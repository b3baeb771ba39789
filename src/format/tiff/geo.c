/* GeoTIFF's place on the Earth (OGC 19-008r4), as GDAL reads it. */
#include <math.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/geo_keys.h"
#include "format/tiff/metadata.h"
#include "format/tiff/tags.h"

/* Reads a tag's real numbers. `found` says whether the tag has that many values. */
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
    geo_keys keys;
    TRY(geo_keys_read(record, &keys, error));
    bool only_points;
    TRY(read_transform(record, metadata, &only_points, error));
    /* The keys are then about the ground control points, not about the pixels. */
    if (only_points)
        return WPX_OK;
    double *to = metadata->transform;
    if (geo_keys_code(&keys, KEY_RASTER) == PIXEL_IS_POINT) {
        to[2] -= (to[0] + to[1]) / 2;
        to[5] -= (to[3] + to[4]) / 2;
    }
    metadata->epsg = geo_keys_epsg(&keys);
    return WPX_OK;
}
