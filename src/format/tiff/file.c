#include "format/tiff/file.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "format/tiff/gdal.h"
#include "format/tiff/metadata.h"
#include "format/tiff/tags.h"

static wpx_status open_tiff(wpx_file *file, wpx_error *error)
{
    tiff_state *state = file->state = file_arena_take(&file->arena, 1, sizeof *state);
    if (!state)
        return FAIL_MEMORY(error);
    state->tiff = (tiff_file){.source = &file->source,
                              .arena = &file->arena,
                              .limits = file->limits,
                              .count_rows = file->count_rows,
                              .strict = file->strict && !file->salvage};
    state->catalog = (tiff_catalog){.file = &state->tiff, .salvage = file->salvage};
    bool is_tiff;
    TRY(tiff_start(&state->tiff, &is_tiff, error));
    return is_tiff ? catalog_open(&state->catalog, error) : source_fail_changed(error);
}

static void close_tiff(wpx_file *file)
{
    tiff_state *state = file->state;
    catalog_close(&state->catalog);
    free(state->tags.entries);
}

static wpx_status count_pages(wpx_file *file, uint64_t *count, wpx_error *error)
{
    tiff_state *state = file->state;
    wpx_status status = tiff_walk(&state->tiff, UINT64_MAX, error);
    *count = state->tiff.link_count;
    return status;
}

wpx_status tiff_find_series(tiff_state *state, size_t count, wpx_error *error)
{
    if (state->series_error)
        return error_copy(error, state->series_error);
    wpx_error fault;
    if (catalog_fill(&state->catalog, count, &fault) == WPX_OK)
        return WPX_OK;
    /* Another search would only end in the same way, and keep more memory. */
    if (!state->catalog.started &&
        (fault.status == WPX_ERROR_CORRUPT || fault.status == WPX_ERROR_LIMIT)) {
        state->series_error = file_arena_take(state->tiff.arena, 1, sizeof fault);
        error_copy(state->series_error, &fault);
    }
    return error_copy(error, &fault);
}

static wpx_status count_series(wpx_file *file, size_t *count, wpx_error *error)
{
    tiff_state *state = file->state;
    wpx_status status = tiff_find_series(state, SIZE_MAX, error);
    *count = state->catalog.count;
    return status;
}

static wpx_status find_page(tiff_file *tiff, int64_t page, uint64_t *number, wpx_error *error)
{
    TRY(tiff_walk(tiff, page < 0 ? UINT64_MAX : (uint64_t)page + 1, error));
    return file_page_number(page, tiff->link_count, number, error);
}

static wpx_status find_lone_page(tiff_file *tiff, int64_t page, tiff_part *part, wpx_error *error)
{
    uint64_t number;
    page_record *record;
    TRY(find_page(tiff, page, &number, error));
    TRY(record_at(tiff, number, &record, error));
    named_shape shape = {0};
    shape_add_page(&shape, &record->page);
    *part = (tiff_part){.level = &part->page, .page.order = PAGES_LISTED};
    if (!level_shape(&part->page, &shape, record))
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 ": ImageWidth or ImageLength is 0 or missing", number);
    return WPX_OK;
}

wpx_status tiff_find_part(tiff_state *state, const wpx_source *spec, tiff_part *part,
                          wpx_error *error)
{
    if (spec->by_page)
        return find_lone_page(&state->tiff, spec->page, part, error);
    TRY(tiff_find_series(state, spec->series == SIZE_MAX ? SIZE_MAX : spec->series + 1, error));
    TRY(file_check_series(spec, state->catalog.count, error));
    part->series = state->catalog.series[spec->series];
    TRY(series_level(part->series, spec->level, &part->level, error));
    return file_check_level(spec, 1 + part->series->below_count, error);
}

static wpx_status select_part(wpx_file *file, const wpx_source *spec, file_array *array,
                              wpx_error *error)
{
    tiff_state *state = file->state;
    tiff_part part;
    TRY(tiff_find_part(state, spec, &part, error));
    const tiff_level *level = part.level;
    tiff_series *series = part.series;
    bool reaches_end = series || level->key->page.number + 1 == state->tiff.link_count;
    *array = (file_array){.key = &level->key->page,
                          .warning = state->catalog.warning,
                          .salvaged = state->catalog.warning != NULL,
                          .bad_link = reaches_end ? state->tiff.bad_link : NULL,
                          .kind = series ? series->kind : "page",
                          .name = series ? series->name : "",
                          .level_count = 1 + (series ? series->below_count : 0),
                          .full_width = tiff_part_first(&part)->page.width,
                          .downsample = level->downsample,
                          .is_slide = series && series->is_slide,
                          .file = file,
                          .series = series,
                          .level = series ? level : NULL};
    if (series) {
        array->stack_checked = series->checked;
        array->stack_warning = series->warning;
        if (series->doubtful && !array->warning)
            array->warning = series->warning;
    }
    bool keep = spec->keep_axes || !series || series->keeps_axes;
    for (int i = 0; i < level->ndim; i++) {
        const array_axis *axis = &level->axes[i];
        /* An axis that salvage has cut down to one step is still AXIS_PAGE, and stays. */
        if (keep || axis->length > 1 || axis->role == AXIS_PAGE || axis->letter == 'Y' ||
            axis->letter == 'X')
            array->axes[array->ndim++] = *axis;
    }
    return WPX_OK;
}

static wpx_status check_stack(file_array *array, wpx_error *error)
{
    tiff_state *state = array->file->state;
    tiff_series *series = array->series;
    wpx_status status = warn_of_unlisted_frames(&state->catalog, series, error);
    series->checked = status == WPX_OK;
    array->warning = series->warning;
    array->bad_link = state->tiff.bad_link;
    return status;
}

static wpx_status needs_salvage(const file_array *array, bool *needs, wpx_error *error)
{
    tiff_state *state = array->file->state;
    const tiff_series *series = array->series;
    if (!state->end_checked)
        TRY(chain_is_cut_short(&state->tiff, &state->cut_short, error));
    state->end_checked = true;
    *needs = state->cut_short || (series->base.image && ome_may_lack_planes(series->base.image));
    return WPX_OK;
}

static wpx_status page_at(const file_array *array, int64_t place, page_place *found,
                          wpx_error *error)
{
    return level_page_at(array->level, place, found, error);
}

static wpx_status read_metadata(wpx_file *file, const wpx_source *spec, wpx_metadata *metadata,
                                wpx_error *error)
{
    tiff_part part;
    TRY(tiff_find_part(file->state, spec, &part, error));
    return level_metadata(part.series, part.level, metadata, error);
}

static wpx_status find_mask(wpx_file *file, const wpx_source *spec, const file_page **band,
                            int64_t *alpha, wpx_error *error)
{
    tiff_part part;
    page_record *mask;
    wpx_metadata metadata = {0};
    TRY(tiff_find_part(file->state, spec, &part, error));
    TRY(find_mask_band(part.series, part.level, &mask, error));
    if (mask) {
        *band = &mask->page;
        return WPX_OK;
    }
    TRY(level_metadata(part.series, part.level, &metadata, error));
    for (size_t i = 0; metadata.band_meanings && i < metadata.band_count; i++)
        if (alpha_of_meaning(metadata.band_meanings[i]))
            *alpha = (int64_t)i;
    return WPX_OK;
}

static wpx_status read_pixel_sizes(wpx_file *file, const wpx_source *spec, wpx_metadata *metadata,
                                   wpx_error *error)
{
    tiff_part part;
    TRY(tiff_find_part(file->state, spec, &part, error));
    return level_pixel_sizes(part.series, part.level, metadata, error);
}

static wpx_status list_tags(tiff_state *state, uint64_t page, wpx_error *error)
{
    tiff_directory directory;
    TRY(directory_read(&state->tiff, state->tiff.links[page].offset, page, &directory, error));
    tag_listing tags = {page, calloc(directory.count + 1, sizeof(tiff_entry))};
    if (!tags.entries)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < directory.count; i++) {
        tags.entries[tags.count] = directory_entry(&directory, i);
        tags.count += tags.entries[tags.count].readable;
    }
    free(state->tags.entries);
    state->tags = tags;
    return WPX_OK;
}

static wpx_status count_tags(wpx_file *file, int64_t page, size_t *count, wpx_error *error)
{
    tiff_state *state = file->state;
    uint64_t number;
    TRY(find_page(&state->tiff, page, &number, error));
    if (!state->tags.entries || state->tags.page != number)
        TRY(list_tags(state, number, error));
    *count = state->tags.count;
    return WPX_OK;
}

static wpx_status tag_at(wpx_file *file, size_t position, wpx_tag *tag, void *values,
                         wpx_error *error)
{
    const tiff_state *state = file->state;
    const tiff_entry *entry = &state->tags.entries[position];
    *tag = (wpx_tag){.code = entry->code,
                     .type = entry->type,
                     .name = tag_name(entry->code),
                     .count = entry->count,
                     .bytes = entry_bytes(entry)};
    return values ? entry_read_native(&state->tiff, entry, values, error) : WPX_OK;
}

const format_methods tiff_methods = {.open = open_tiff,
                                     .close = close_tiff,
                                     .count_pages = count_pages,
                                     .count_series = count_series,
                                     .select = select_part,
                                     .check_stack = check_stack,
                                     .needs_salvage = needs_salvage,
                                     .page_at = page_at,
                                     .find_mask = find_mask,
                                     .metadata = read_metadata,
                                     .pixel_sizes = read_pixel_sizes,
                                     .count_tags = count_tags,
                                     .tag_at = tag_at};
