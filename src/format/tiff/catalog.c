/* Picks the convention that a file follows, and deals with files that were cut short. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/beside.h"
#include "format/tiff/series.h"

static wpx_status set_warning(tiff_catalog *catalog, const char *text, wpx_error *error)
{
    catalog->warning = file_arena_text(catalog->file->arena, text, strlen(text));
    return catalog->warning ? WPX_OK : FAIL_MEMORY(error);
}

/* Walks the chain, and counts its pages without the incomplete ones at its end. The first page
 * counts in any case: its chunks may be worth salvaging. `damage` names the earliest fault. */
static wpx_status count_complete_pages(tiff_file *file, uint64_t *count, wpx_error *damage,
                                       wpx_error *error)
{
    wpx_error fault = {0};
    if (tiff_walk(file, UINT64_MAX, damage) != WPX_OK && damage->status != WPX_ERROR_CORRUPT)
        return error_copy(error, damage);
    if (file->bad_link)
        error_set(damage, WPX_ERROR_CORRUPT, "%s", file->bad_link);
    for (*count = file->link_count; *count > 1; --*count) {
        page_record *last;
        bool complete = false;
        wpx_status status = record_at(file, *count - 1, &last, &fault);
        if (status == WPX_OK)
            status = record_is_complete(last, &complete, &fault);
        if (status != WPX_OK && status != WPX_ERROR_CORRUPT)
            return error_copy(error, &fault);
        if (complete || (status == WPX_OK && !record_has_image(last) && damage->status == WPX_OK))
            break;
        error_set(damage, WPX_ERROR_CORRUPT,
                  "page %" PRIu64 " is incomplete: the file is truncated or damaged", *count - 1);
    }
    return WPX_OK;
}

wpx_status chain_is_cut_short(tiff_file *file, bool *cut, wpx_error *error)
{
    uint64_t count = 0;
    wpx_error damage = {0};
    TRY(count_complete_pages(file, &count, &damage, error));
    *cut = damage.status != WPX_OK;
    return WPX_OK;
}

static wpx_status drop_incomplete_pages(tiff_catalog *catalog, wpx_error *error)
{
    tiff_file *file = catalog->file;
    uint64_t count = 0;
    wpx_error damage = {0};
    TRY(count_complete_pages(file, &count, &damage, error));
    if (damage.status == WPX_OK)
        return WPX_OK;
    /* What remains is a sound chain, and the catalog's warning names the damage. */
    file->link_count = count;
    file->next = 0;
    file->bad_link = NULL;
    char text[400];
    (void)snprintf(text, sizeof text, "%.300s; only the pages before it are read", damage.message);
    return set_warning(catalog, text, error);
}

wpx_status catalog_open(tiff_catalog *catalog, wpx_error *error)
{
    tiff_file *file = catalog->file;
    page_record *first;
    TRY(record_at(file, 0, &first, error));
    if (catalog->salvage)
        TRY(drop_incomplete_pages(catalog, error));
    return file->lsm && file->source->size > UINT32_MAX ? lsm_unwrap_offsets(file, error) : WPX_OK;
}

static wpx_status find_first_series(tiff_catalog *catalog, wpx_error *error)
{
    /* The conventions are tried in tifffile's order. */
    static wpx_status (*const conventions[])(tiff_catalog *, page_record *, wpx_error *) = {
        find_shaped, find_lsm, find_mmstack, find_ome,  find_imagej, find_ndtiff,  find_stk,
        find_svs,    find_scn, find_qpi,     find_ndpi, find_eer,    find_philips, find_scanimage};
    page_record *first;
    TRY(record_at(catalog->file, 0, &first, error));
    TRY(record_read_texts(first, error));
    for (size_t i = 0; i < COUNT_OF(conventions) && catalog->count == 0; i++)
        if (record_has_image(first))
            TRY(conventions[i](catalog, first, error));
    if (catalog->count == 0)
        TRY(find_generic(catalog, error));
    if (catalog->count == 0)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page 0: ImageWidth or ImageLength is 0 or missing, and no other page holds "
                    "an image");
    const char *failure = catalog->ome ? ome_failure(catalog->ome) : NULL;
    if (failure) {
        catalog->series[0]->warning = failure;
        catalog->series[0]->doubtful = true;
    }
    return WPX_OK;
}

wpx_status catalog_fill(tiff_catalog *catalog, size_t count, wpx_error *error)
{
    if (!catalog->started) {
        wpx_status status = find_first_series(catalog, error);
        if (status != WPX_OK) {
            catalog_close(catalog);
            return status;
        }
        catalog->started = true;
    }
    if (catalog->ome)
        TRY(ome_continue(catalog, count, error));
    return catalog->count < count ? add_unlisted_pages(catalog, error) : WPX_OK;
}

void catalog_close(tiff_catalog *catalog)
{
    if (catalog->ome)
        ome_close(catalog->ome);
    catalog->ome = NULL;
    while (catalog->other_count > 0)
        source_close(catalog->others[--catalog->other_count]->source);
    catalog->count = 0;
    catalog->complete = false;
}

wpx_status catalog_add(tiff_catalog *catalog, const char *kind, const char *name,
                       const tiff_level *level, wpx_error *error)
{
    file_arena *arena = catalog->file->arena;
    tiff_series *series = file_arena_take(arena, 1, sizeof *series);
    tiff_series **all =
        file_arena_grow(arena, catalog->series, catalog->count, sizeof(tiff_series *));
    if (!series || !all)
        return FAIL_MEMORY(error);
    *series = (tiff_series){.kind = kind, .name = name, .base = *level};
    catalog->series = all;
    all[catalog->count++] = series;
    return WPX_OK;
}

wpx_status catalog_open_other(tiff_catalog *catalog, const char *name, tiff_file **file,
                              wpx_error *error)
{
    bool is_linked;
    TRY(open_tiff_beside(catalog->file, name, file, &is_linked, error));
    if (!*file)
        return WPX_OK;
    tiff_file **all = (tiff_file **)file_arena_grow(catalog->file->arena, (void *)catalog->others,
                                                    catalog->other_count, sizeof(tiff_file *));
    if (all && !is_linked) {
        catalog->others = all;
        all[catalog->other_count++] = *file;
        return WPX_OK;
    }
    source_close((*file)->source);
    *file = NULL;
    return all ? WPX_OK : FAIL_MEMORY(error);
}

wpx_status level_cut_short(tiff_catalog *catalog, tiff_level *level, uint64_t present,
                           wpx_error *error)
{
    char text[200];
    (void)snprintf(text, sizeof text,
                   "page %" PRIu64 " is incomplete or missing: the file is truncated after %" PRIu64
                   " of its series' %" PRId64 " pages",
                   level->key->page.number + present, present, level->page_count);
    if (!catalog->salvage)
        return FAIL(error, WPX_ERROR_CORRUPT, "%s; salvage reads those", text);
    level->present = (int64_t)max_size(present, 1);
    for (int i = 0; i < level->ndim; i++) {
        array_axis *axis = &level->axes[i];
        if (axis->role != AXIS_PAGE)
            continue;
        axis->length = (int64_t)divide_up((size_t)level->present, (size_t)axis->page_stride);
        level->page_count = axis->length * axis->page_stride;
        break;
    }
    return set_warning(catalog, text, error);
}

/* Whether the page after `key` can be parsed, and does not have its samples at `offset`. */
static wpx_status second_is_elsewhere(const page_record *key, uint64_t offset, bool *elsewhere,
                                      wpx_error *error)
{
    page_record *second;
    byte_range range = {offset, 0};
    wpx_error fault;
    wpx_status status = record_at(key->file, key->page.number + 1, &second, &fault);
    if (status == WPX_OK && second && record_has_image(second))
        status = record_chunks(second, 0, 1, &range, &fault);
    *elsewhere = range.offset != offset;
    return status == WPX_OK || status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
}

wpx_status level_try_packed(tiff_catalog *catalog, tiff_level *level, bool certain, bool *packed,
                            wpx_error *error)
{
    enum { PADDING = 16 };
    const page_record *key = level->key;
    *packed = false;
    if (level->page_count == 1 || key->sub_pages.count > 0)
        return WPX_OK;
    byte_range plane;
    TRY(record_plain_range(key, &plane, error));
    if (plane.size == 0)
        return WPX_OK;
    uint64_t bytes = plane.size * (uint64_t)level->page_count;
    uint64_t room = key->file->source->size - plane.offset;
    bool directory_first = key->directory < plane.offset;
    if ((key->next != 0 && key->next < plane.offset + bytes) ||
        (!directory_first && key->directory < plane.offset + bytes))
        return WPX_OK;
    if (!certain) {
        bool elsewhere;
        TRY(second_is_elsewhere(key, plane.offset + plane.size, &elsewhere, error));
        if (elsewhere)
            return WPX_OK;
    }
    /* Else it is one page that was copied out of a stack, description and all. */
    bool cut = certain || key->next != 0 || (directory_first && room > plane.size + PADDING);
    if (room < bytes && !cut)
        return WPX_OK;
    *packed = true;
    level->order = PAGES_PACKED;
    level->step = plane.size;
    return room < bytes ? level_cut_short(catalog, level, room / plane.size, error) : WPX_OK;
}
