/* The sizes and heights that a TIFF states, but that wpx_get_metadata does not report. */
#include <math.h>

#include "base/error.h"
#include "base/sizes.h"
#include "convert/conversion.h"
#include "format/tiff/file.h"
#include "format/tiff/metadata.h"
#include "format/tiff/tags.h"

/* A single plane may still state its thickness and its duration. */
static void add_steps_of_one_plane(const series_facts *facts, wpx_metadata *from)
{
    for (size_t i = STEP_T; i <= STEP_Z; i++) {
        axis_step step = facts->steps[i];
        if (!(step.size > 0) || !isfinite(step.size) || strchr(from->size_axes, STEP_AXES[i]))
            continue;
        size_t count = strlen(from->size_axes);
        from->size_axes[count] = STEP_AXES[i];
        from->pixel_size[count] = step.size;
        from->units[count] = step.unit;
    }
}

static double in_metres(axis_step step)
{
    double metres;
    length_unit(step.unit, &metres);
    return step.size * metres;
}

/* The new resolution tags follow the pixel size, so the old ones must say the same. */
static wpx_status check_resolution(conversion *c, const tiff_series *series, wpx_error *error)
{
    series_facts tags = {0};
    /* ImageJ's pixel size comes from these tags. */
    if (strcmp(series->kind, "imagej") != 0)
        TRY(resolution_steps(series->base.key, NULL, &tags, error));
    bool differ = false;
    for (size_t i = STEP_Y; i <= STEP_X; i++) {
        axis_step step = series->facts.steps[i];
        differ |= isnan(step.size) || (step.size > 0 && tags.steps[i].size > 0 &&
                                       fabs(in_metres(step) / in_metres(tags.steps[i]) - 1) > 1e-3);
    }
    if (differ)
        conversion_lose(c, "resolution tags that contradict the description are left out");
    return WPX_OK;
}

static wpx_status find_density(conversion *c, const tiff_part *part, wpx_error *error)
{
    const page_record *first = tiff_part_first(part);
    const file_page *level = &part->level->key->page;
    double across = 0, down = 0;
    TRY(record_real(first, TAG_X_RESOLUTION, &across, error));
    TRY(record_real(first, TAG_Y_RESOLUTION, &down, error));
    if (across > 0 && down > 0 && (across != 1 || down != 1)) {
        c->density[0] = across * level->width / first->page.width;
        c->density[1] = down * level->height / first->page.height;
    }
    return WPX_OK;
}

static wpx_status keep_locked(conversion *c, wpx_metadata *from, wpx_error *error)
{
    tiff_part part;
    TRY(tiff_find_part(tiff_state_of(c->source.file), &c->source, &part, error));
    const series_facts *facts = part.series ? &part.series->facts : &(series_facts){0};
    add_steps_of_one_plane(facts, from);
    if (c->own_sizes)
        return WPX_OK;
    if (part.series)
        TRY(check_resolution(c, part.series, error));
    bool has_size = strpbrk(from->size_axes, "XY") || isnan(facts->steps[STEP_X].size);
    return has_size ? WPX_OK : find_density(c, &part, error);
}

wpx_status keep_calibration(conversion *c, wpx_metadata *from, wpx_error *error)
{
    TRY(file_lock(c->source.file, error));
    wpx_status status = keep_locked(c, from, error);
    file_unlock(c->source.file);
    return status;
}

/* Reads the first `most` numbers of a tag, and gives how many it has. */
static wpx_status read_numbers(const page_record *record, uint16_t code, double *values,
                               size_t most, uint64_t *count, wpx_error *error)
{
    tiff_entry entry;
    TRY(record_find(record, code, &entry, error));
    *count = entry.count;
    return entry_reals(record->file, &entry, min_size(entry.count, most), values, error);
}

wpx_status keep_heights(conversion *c, const page_record *record, wpx_error *error)
{
    if (!c->metadata.has_transform)
        return WPX_OK;
    double scale[3] = {0}, tie[6] = {0}, matrix[16] = {0};
    uint64_t scales, ties, cells;
    TRY(read_numbers(record, TAG_MODEL_SCALE, scale, COUNT_OF(scale), &scales, error));
    TRY(read_numbers(record, TAG_MODEL_TIEPOINTS, tie, COUNT_OF(tie), &ties, error));
    TRY(read_numbers(record, TAG_MODEL_MATRIX, matrix, COUNT_OF(matrix), &cells, error));
    bool is_tilted = matrix[2] != 0 || matrix[6] != 0 || matrix[8] != 0 || matrix[9] != 0;
    if (!c->own_transform && (ties > COUNT_OF(tie) || (cells && (scales || ties)) || is_tilted))
        conversion_lose(c, "of the tie points and the model matrix, only one transform is kept");
    model_heights heights = cells ? (model_heights){matrix[10], matrix[11]}
                                  : (model_heights){scale[2], tie[5] - tie[2] * scale[2]};
    if (heights.scale == 0 && heights.offset == 0)
        return WPX_OK;
    if (keeps_values(c))
        return model_tags_make(&c->metadata, heights, &c->model, error);
    conversion_lose(c, "the scale of heights is left out, as the values change");
    return WPX_OK;
}
