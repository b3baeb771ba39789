/* Series of pages that are stored alike, and pyramids of such series. */
#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/groups.h"
#include "format/tiff/series.h"

/* Pyramids are looked for among this many series, since each is compared with all later ones. */
#define MOST_PYRAMID_SERIES 1024
/* After so many pages the rest of the chain is walked before it is parsed. That reads those
 * directories twice, but refuses a chain above the limit in a fraction of the time and memory. */
#define PARSED_UNCOUNTED (1 << 17)

typedef struct grouping {
    page_groups alike;
    number_map taken;
} grouping;

/* Two pages that differ but share this hash are told apart when their pixels are asked for. */
static uint64_t likeness(const page_record *record)
{
    const tiff_page *page = &record->page;
    uint32_t fields[] = {page->width,         page->height,         page->depth,
                         page->planes,        page->samples,        page->tiled,
                         page->chunk_width,   page->chunk_height,   page->chunk_depth,
                         page->value_bits,    page->compression,    page->predictor,
                         page->reversed_bits, page->photometric,    page->extra_samples,
                         page->alpha,         record->sample_format};
    return hash_bytes(fields, sizeof fields);
}

static wpx_status add_page(grouping *groups, page_record *record, wpx_error *error)
{
    if (!record || !record_has_image(record))
        return WPX_OK;
    /* A SubIFD may also be a top-level page, or belong to several. */
    void **taken = map_place(record->file->store, &groups->taken, record->page.directory);
    if (!taken)
        return FAIL_MEMORY(error);
    if (*taken)
        return WPX_OK;
    *taken = record;
    return page_groups_add(&groups->alike, likeness(record), record, error);
}

/* As in tifffile, a SubIFD that cannot be parsed does not spoil its page. */
static wpx_status add_sub_pages(grouping *groups, const page_record *parent, wpx_error *error)
{
    for (uint64_t i = 0; i < parent->sub_pages.count; i++) {
        page_record *record;
        wpx_error fault;
        wpx_status status = record_below(parent, i, &record, &fault);
        if (status != WPX_OK && status != WPX_ERROR_CORRUPT)
            return error_copy(error, &fault);
        /* A failure has cost a read. */
        TRY(tiff_spend(parent->file, status == WPX_OK ? 4 : 4 * KIB, parent->page.number, error));
        if (status == WPX_OK)
            TRY(add_page(groups, record, error));
    }
    return WPX_OK;
}

wpx_status find_generic(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    grouping groups = {0};
    for (page_record *record = first; record;) {
        if (record->page.number == PARSED_UNCOUNTED)
            TRY(tiff_walk(catalog->file, UINT64_MAX, error));
        TRY(add_page(&groups, record, error));
        TRY(add_sub_pages(&groups, record, error));
        TRY(record_at(catalog->file, record->page.number + 1, &record, error));
    }
    for (const page_group *group = groups.alike.first; group; group = group->next) {
        named_shape shape = {0};
        if (group->count > 1)
            shape_add(&shape, 'I', (int64_t)group->count);
        shape_add_page(&shape, &group->pages[0]->page);
        tiff_level level = {.order = PAGES_LISTED, .list = group->pages};
        if (level_shape(&level, &shape, group->pages[0]))
            TRY(catalog_add(catalog, "generic", "", &level, error));
    }
    link_pyramids(catalog, false);
    return WPX_OK;
}

static bool is_reduction(const tiff_level *large, const tiff_level *small, int64_t factor)
{
    if (large->ndim != small->ndim || large->key->page.dtype != small->key->page.dtype ||
        (large->key->subfile_type ^ small->key->subfile_type) & SUBFILE_MASK)
        return false;
    bool spatial = false;
    for (int i = 0; i < large->ndim; i++) {
        char letter = large->axes[i].letter;
        int64_t from = large->axes[i].length, to = small->axes[i].length;
        if (letter != small->axes[i].letter)
            return false;
        if (letter == 'X' || letter == 'Y' || letter == 'Z') {
            if (from < factor || (to != from / factor && to != (from + factor - 1) / factor))
                return false;
            spatial = true;
        } else if (from != to) {
            return false;
        }
    }
    return spatial;
}

static void gather_levels(tiff_series **series, size_t count, bool only_reduced)
{
    tiff_level *last = &series[0]->base;
    int64_t least = 2, most = 4;
    for (size_t i = 1; i < count; i++) {
        if (!series[i] || (only_reduced && !(series[i]->base.key->subfile_type & SUBFILE_REDUCED)))
            continue;
        for (int64_t factor = least; factor <= most; factor++)
            if (is_reduction(last, &series[i]->base, factor)) {
                last = last->smaller = &series[i]->base;
                series[i] = NULL;
                least = most = factor;
                break;
            }
    }
}

void link_pyramids(tiff_catalog *catalog, bool only_reduced)
{
    tiff_series **series = catalog->series;
    size_t searched = min_size(catalog->count, MOST_PYRAMID_SERIES), kept = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        if (!series[i])
            continue;
        if (i < searched && !series[i]->base.key->is_sub_page)
            gather_levels(series + i, searched - i, only_reduced);
        series[kept++] = series[i];
    }
    catalog->count = kept;
}
