#include "format/tiff/metadata.h"

#include <math.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/map.h"
#include "format/tiff/tags.h"

wpx_status record_real(const page_record *record, uint16_t code, double *value, wpx_error *error)
{
    tiff_entry entry;
    TRY(record_find(record, code, &entry, error));
    return entry_reals(record->file, &entry, min_size(entry.count, 1), value, error);
}

wpx_status resolution_steps(const page_record *record, const char *unit, series_facts *facts,
                            wpx_error *error)
{
    double across = 0, down = 0, code = 2;
    TRY(record_real(record, TAG_X_RESOLUTION, &across, error));
    TRY(record_real(record, TAG_Y_RESOLUTION, &down, error));
    TRY(record_real(record, TAG_RESOLUTION_UNIT, &code, error));
    /* The last two are not in TIFF 6.0, but tifffile writes them. */
    static const char *const units[] = {"inch", "cm", "mm", "µm"};
    if (!unit && code >= 2 && code <= 5)
        unit = units[(int)code - 2];
    if (unit && across > 0)
        facts->steps[STEP_X] = (axis_step){1 / across, unit};
    if (unit && down > 0)
        facts->steps[STEP_Y] = (axis_step){1 / down, unit};
    return WPX_OK;
}

static int64_t length_of(const tiff_level *level, char letter)
{
    for (int i = 0; i < level->ndim; i++)
        if (level->axes[i].letter == letter)
            return level->axes[i].length;
    return 0;
}

static void give_steps(const series_facts *facts, const tiff_level *base, const tiff_level *level,
                       wpx_metadata *metadata)
{
    size_t count = 0;
    for (size_t i = 0; i < STEP_COUNT; i++) {
        axis_step step = facts->steps[i];
        int64_t full = length_of(base, STEP_AXES[i]), own = length_of(level, STEP_AXES[i]);
        if (!(step.size > 0) || !isfinite(step.size) || (i < STEP_Y && full <= 1))
            continue;
        metadata->size_axes[count] = STEP_AXES[i];
        double ratio = own > 0 ? (double)full / (double)own : 1;
        metadata->pixel_size[count] =
            step.size * (i >= STEP_Y && level->downsample > 0 ? level->downsample : ratio);
        metadata->units[count++] = step.unit;
    }
}

static wpx_status give_profile(page_record *record, wpx_metadata *metadata, wpx_error *error)
{
    tiff_entry entry;
    TRY(record_find(record, TAG_ICC_PROFILE, &entry, error));
    if (!record->icc_profile)
        TRY(entry_keep(record->file, &entry, record->page.number, &record->icc_profile, error));
    metadata->icc_profile = record->icc_profile;
    metadata->icc_profile_size = entry_bytes(&entry);
    return WPX_OK;
}

wpx_status level_pixel_sizes(tiff_series *series, const tiff_level *level, wpx_metadata *metadata,
                             wpx_error *error)
{
    const tiff_level *base = series ? &series->base : level;
    page_record *key = base->key;
    if (series && series->read_facts) {
        TRY(series->read_facts(series, error));
        series->read_facts = NULL;
    }
    series_facts facts = series ? series->facts : (series_facts){0};
    if (facts.steps[STEP_X].size == 0 && facts.steps[STEP_Y].size == 0)
        TRY(electron_steps(key, &facts, error));
    if (facts.steps[STEP_X].size == 0 && facts.steps[STEP_Y].size == 0)
        TRY(resolution_steps(key, NULL, &facts, error));
    give_steps(&facts, base, level, metadata);
    return WPX_OK;
}

static wpx_status keep_map(page_record *record, const wpx_metadata *found,
                           const wpx_metadata **kept, wpx_error *error)
{
    wpx_metadata *copy = file_arena_take(record->file->arena, 1, sizeof *copy);
    if (!copy)
        return FAIL_MEMORY(error);
    *copy = *found;
    *kept = copy;
    return WPX_OK;
}

/* Sets all of `metadata` to what the key's tags say of the map, at the size of the page `own`. */
static wpx_status give_map(page_record *key, page_record *own, wpx_metadata *metadata,
                           wpx_error *error)
{
    if (!key->own_map) {
        TRY(geo_metadata(key, metadata, error));
        TRY(gdal_metadata(key, metadata, error));
        if (!metadata_is_map(metadata) && !metadata->band_count && !metadata->item_count &&
            !metadata->channel_name_count)
            return WPX_OK;
        TRY(keep_map(key, metadata, &key->own_map, error));
    }
    *metadata = own != key && own->level_map ? *own->level_map : *key->own_map;
    if (own == key || own->level_map)
        return WPX_OK;
    pixel_move move = {{0, (double)key->page.height / own->page.height},
                       {0, (double)key->page.width / own->page.width}};
    move_transform(&move, key->own_map->transform, metadata->transform);
    TRY(move_ties(&move, key->file->arena, metadata, error));
    return keep_map(own, metadata, &own->level_map, error);
}

wpx_status level_metadata(tiff_series *series, const tiff_level *level, wpx_metadata *metadata,
                          wpx_error *error)
{
    page_record *key = series ? series->base.key : level->key, *mask = NULL;
    TRY(give_map(key, level->key, metadata, error));
    TRY(level_pixel_sizes(series, level, metadata, error));
    if (series && series->facts.channel_count) {
        metadata->channel_name_count = series->facts.channel_count;
        metadata->channel_names = series->facts.channel_names;
    }
    TRY(record_read_texts(key, error));
    metadata->description = key->descriptions[0][0] ? key->descriptions[0] : NULL;
    if (series && series->facts.description)
        metadata->description = series->facts.description;
    TRY(give_profile(key, metadata, error));
    if (metadata_is_map(metadata))
        TRY(find_mask_band(series, level, &mask, error));
    metadata->has_mask_band = mask != NULL;
    return record_nodata(key, metadata, error);
}
