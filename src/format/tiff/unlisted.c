/* The pages that a file holds beyond those that its convention declares. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/series.h"

void mark_pages(int64_t *changes, uint64_t count, uint64_t first, uint64_t length)
{
    if (first >= count)
        return;
    changes[first]++;
    changes[first + min_size(length, count - first)]--;
}

wpx_status has_own_directory(const tiff_level *level, uint64_t place, bool *has, wpx_error *error)
{
    page_record *record;
    byte_range first, own = {0};
    wpx_error fault;
    TRY(record_chunks(level->key, 0, 1, &first, error));
    wpx_status status =
        record_at(level->key->file, level->key->page.number + place, &record, &fault);
    if (status == WPX_OK && record && record_has_image(record))
        status = record_chunks(record, 0, 1, &own, &fault);
    *has = own.offset == first.offset + place * level->step;
    return status == WPX_OK || status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
}

static wpx_status mark_level(const tiff_level *level, int64_t *changes, uint64_t count,
                             wpx_error *error)
{
    uint64_t pages = (uint64_t)level->present;
    if (level->order == PAGES_OME) {
        ome_mark_pages(level->image, changes, count);
    } else if (level->order == PAGES_PACKED) {
        bool all;
        TRY(has_own_directory(level, 1, &all, error));
        mark_pages(changes, count, level->key->page.number, all ? pages : 1);
    } else if (level->order == PAGES_CHAINED) {
        for (uint64_t i = 0; i < pages && level->first + i * level->step < count; i++)
            mark_pages(changes, count, level->first + i * level->step, 1);
    } else if (level->order == PAGES_LISTED) {
        for (uint64_t i = 0; i < pages; i++)
            mark_pages(changes, count, (level->list ? level->list[i] : level->key)->page.number, 1);
    }
    return WPX_OK;
}

static wpx_status add_unmarked(tiff_catalog *catalog, int64_t *changes, uint8_t *taken,
                               uint64_t count, wpx_error *error)
{
    for (size_t i = 0; i < catalog->count; i++)
        for (const tiff_level *level = &catalog->series[i]->base; level; level = level->smaller)
            TRY(mark_level(level, changes, count, error));
    int64_t marks = 0;
    for (uint64_t i = 0; i < count; i++) {
        marks += changes[i];
        taken[i] = marks > 0;
    }
    return add_generic_series(catalog, taken, error);
}

wpx_status add_unlisted_pages(tiff_catalog *catalog, wpx_error *error)
{
    if (catalog->complete)
        return WPX_OK;
    /* A broken chain is reported when its pages are read. */
    wpx_error fault;
    wpx_status walked = tiff_walk(catalog->file, UINT64_MAX, &fault);
    if (walked != WPX_OK && walked != WPX_ERROR_CORRUPT)
        return error_copy(error, &fault);
    catalog->has_unreadable_pages = walked != WPX_OK;
    uint64_t count = catalog->file->link_count;
    size_t declared = catalog->count;
    int64_t *changes = calloc(count + 1, sizeof *changes);
    uint8_t *taken = calloc(count + 1, 1);
    wpx_status status =
        changes && taken ? add_unmarked(catalog, changes, taken, count, error) : FAIL_MEMORY(error);
    free(changes);
    free(taken);
    /* Series that a caller may have seen keep their levels. */
    if (status == WPX_OK)
        link_pyramids(catalog, catalog->started ? declared : 0, true);
    else
        catalog->count = declared;
    return status;
}

wpx_status has_room_for_frame(const page_record *key, uint64_t frames, bool *has, wpx_error *error)
{
    const file_page *page = &key->page;
    uint64_t size = key->file->source->size;
    uint64_t plane = multiply_saturating(page_values(page), page->bits) / 8;
    *has = true;
    if (frames < 2 || !record_is_raw(key) || plane > size / frames || key->next == 0)
        return WPX_OK;
    /* The first directory has more tags than the others. */
    tiff_directory second;
    wpx_error fault;
    wpx_status status = directory_read(key->file, key->next, page->number + 1, &second, &fault);
    if (status != WPX_OK)
        return status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
    /* A further frame may have fewer samples or bits. */
    uint64_t least = min_size(plane, (uint64_t)page->width * page->height);
    uint64_t spare = size - frames * plane, listed = multiply_saturating(frames, second.bytes);
    *has = spare < listed || spare - listed >= least;
    return WPX_OK;
}

/* Finds the number of the page after the last that the header declares; 0 unless the series ends
 * there. */
static wpx_status find_end(const tiff_catalog *catalog, const tiff_series *series, uint64_t *end,
                           wpx_error *error)
{
    const tiff_level *base = &series->base;
    *end = 0;
    if (base->order == PAGES_OME) {
        page_record *last;
        wpx_error fault; /* The read itself reports this fault. */
        if (ome_page_at(base->image, base->page_count - 1, &last, &fault) == WPX_OK && last &&
            last->file == catalog->file && last->page.number + 1 == ome_listed_end(catalog->ome))
            *end = last->page.number + 1;
    } else if (strcmp(series->kind, "imagej") == 0 || strcmp(series->kind, "stk") == 0 ||
               (strcmp(series->kind, "lsm") == 0 && series == catalog->series[0])) {
        bool chained = base->order == PAGES_CHAINED, all = true;
        if (!chained)
            TRY(has_own_directory(base, 1, &all, error));
        bool room = true;
        if (!chained && all)
            TRY(has_room_for_frame(base->key, (uint64_t)base->page_count, &room, error));
        if (room)
            *end = all ? (uint64_t)base->page_count * (chained ? base->step : 1) : 1;
    }
    return WPX_OK;
}

wpx_status warn_of_unlisted_frames(tiff_catalog *catalog, tiff_series *series, wpx_error *error)
{
    uint64_t end = 0;
    if (!series->warning && series->base.key->file == catalog->file)
        TRY(find_end(catalog, series, &end, error));
    /* A damaged link is an error here only if the file is strict. */
    TRY(tiff_walk(catalog->file, end + 1, error));
    page_record *next = NULL;
    wpx_error fault;
    if (end > 0 && record_at(catalog->file, end, &next, &fault) != WPX_OK)
        return fault.status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
    if (!next || !could_be_frame(series->base.key, next))
        return WPX_OK;
    char text[160];
    (void)snprintf(text, sizeof text,
                   "its header does not list the frames from page %" PRIu64
                   " on; they are a series of their own",
                   end);
    series->warning = file_arena_text(catalog->file->arena, text, strlen(text));
    return series->warning ? WPX_OK : FAIL_MEMORY(error);
}
