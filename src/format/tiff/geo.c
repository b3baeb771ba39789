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

/* Keeps all of a tag's numbers with the file. */
static wpx_status keep_reals(const page_record *record, uint16_t code, double **values,
                             size_t *count, wpx_error *error)
{
    tiff_entry entry;
    *count = 0;
    TRY(record_find(record, code, &entry, error));
    if (entry.count == 0)
        return WPX_OK;
    TRY(tiff_check_metadata(record->file, code, entry.count * sizeof **values, error));
    TRY(tiff_spend(record->file, entry_bytes(&entry), record->page.number, error));
    *values = file_arena_take(record->file->arena, entry.count, sizeof **values);
    if (!*values)
        return FAIL_MEMORY(error);
    *count = entry.count;
    return entry_reals(record->file, &entry, entry.count, *values, error);
}

static wpx_status read_keys(const page_record *record, wpx_metadata *metadata, wpx_error *error)
{
    double *numbers = NULL, *doubles = NULL;
    size_t count;
    TRY(keep_reals(record, TAG_GEO_KEYS, &numbers, &count, error));
    if (count < 4)
        return WPX_OK;
    uint16_t *shorts = file_arena_take(record->file->arena, count, sizeof *shorts);
    if (!shorts)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        shorts[i] = numbers[i] >= 0 && numbers[i] < UINT16_MAX ? (uint16_t)numbers[i] : UINT16_MAX;
    metadata->geo_keys = shorts;
    metadata->geo_key_count = count;
    TRY(keep_reals(record, TAG_GEO_DOUBLES, &doubles, &metadata->geo_double_count, error));
    metadata->geo_doubles = doubles;
    tiff_entry text;
    TRY(record_find(record, TAG_GEO_TEXT, &text, error));
    if (text.count == 0 || entry_bytes(&text) != text.count)
        return WPX_OK;
    TRY(entry_keep(record->file, &text, record->page.number, &metadata->geo_text, error));
    metadata->geo_text_size = text.count - (metadata->geo_text[text.count - 1] == '\0');
    return WPX_OK;
}

/* Leaves out keys that say no more than the EPSG code does. */
static void drop_plain_keys(wpx_metadata *metadata)
{
    uint16_t plain[PLAIN_KEY_NUMBERS];
    geo_keys_for_code(metadata->epsg, plain);
    if (metadata->geo_key_count == COUNT_OF(plain) &&
        memcmp(metadata->geo_keys, plain, sizeof plain) == 0 && metadata->epsg) {
        metadata->geo_keys = NULL;
        metadata->geo_key_count = metadata->geo_double_count = metadata->geo_text_size = 0;
    }
}

static wpx_status read_transform(const page_record *record, wpx_metadata *metadata,
                                 wpx_error *error)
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
    return WPX_OK;
}

/* `shift` moves the points to where the first pixel's corner is 0. */
static wpx_status read_points(const page_record *record, double shift, wpx_metadata *metadata,
                              wpx_error *error)
{
    double *tie = NULL;
    size_t count;
    TRY(keep_reals(record, TAG_MODEL_TIEPOINTS, &tie, &count, error));
    if ((count /= 6) == 0)
        return WPX_OK;
    wpx_control_point *points = file_arena_take(record->file->arena, count, sizeof *points);
    if (!points)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++, tie += 6)
        points[i] = (wpx_control_point){tie[1] + shift, tie[0] + shift, tie[3], tie[4], tie[5]};
    metadata->control_points = points;
    metadata->control_point_count = count;
    return WPX_OK;
}

/* A lone band of heights may have its scale and offset in the model's third dimension. */
static wpx_status read_heights(const page_record *record, wpx_metadata *metadata, wpx_error *error)
{
    double scale[3], tie[6];
    bool has_scale, has_tie;
    TRY(read_reals(record, TAG_MODEL_SCALE, COUNT_OF(scale), scale, &has_scale, error));
    TRY(read_reals(record, TAG_MODEL_TIEPOINTS, COUNT_OF(tie), tie, &has_tie, error));
    if (!has_scale || !has_tie || scale[2] == 0 || (scale[2] == 1 && tie[5] == tie[2]))
        return WPX_OK;
    double *both = file_arena_take(record->file->arena, 2, sizeof *both);
    if (!both)
        return FAIL_MEMORY(error);
    both[0] = scale[2];
    both[1] = tie[5] - tie[2] * scale[2];
    metadata->band_count = 1;
    metadata->scales = both;
    metadata->offsets = both + 1;
    return WPX_OK;
}

wpx_status geo_metadata(const page_record *record, wpx_metadata *metadata, wpx_error *error)
{
    geo_keys keys;
    double *rpc = NULL, *to = metadata->transform;
    size_t count;
    TRY(keep_reals(record, TAG_RPC, &rpc, &count, error));
    metadata->rpc = count == WPX_RPC_COUNT ? rpc : NULL;
    TRY(read_keys(record, metadata, error));
    geo_keys_parse(metadata, &keys);
    TRY(read_transform(record, metadata, error));
    bool is_point = geo_keys_code(&keys, KEY_RASTER) == PIXEL_IS_POINT;
    if (!metadata->has_transform)
        TRY(read_points(record, is_point ? 0.5 : 0, metadata, error));
    /* The keys are then about the ground control points, not about the pixels. */
    if (metadata->control_point_count)
        return WPX_OK;
    if (is_point) {
        to[2] -= (to[0] + to[1]) / 2;
        to[5] -= (to[3] + to[4]) / 2;
    }
    metadata->epsg = geo_keys_epsg(&keys);
    drop_plain_keys(metadata);
    return geo_keys_code(&keys, KEY_VERTICAL) && record->page.planes * record->page.samples == 1
               ? read_heights(record, metadata, error)
               : WPX_OK;
}
