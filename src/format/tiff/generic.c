/* Series of pages that are stored alike. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/groups.h"
#include "format/tiff/series.h"

/* After so many pages the rest of the chain is walked before it is parsed. That reads those
 * directories twice, but refuses a chain above the limit in a fraction of the time and memory. */
#define PARSED_UNCOUNTED (1 << 17)

typedef struct grouping {
    page_record **pages; /* in the file's order */
    size_t count;
    page_groups outlines;
    number_map taken;
} grouping;

/* Hashes how a page is stored. Two pages that differ but share this hash are told apart when their
 * pixels are asked for. */
static uint64_t likeness(const page_record *record)
{
    const file_page *page = &record->page;
    uint32_t fields[] = {page->width,         page->height,         page->depth,
                         page->planes,        page->samples,        page->tiled,
                         page->chunk_width,   page->chunk_height,   page->chunk_depth,
                         page->value_bits,    record->compression,  page->predictor,
                         page->reversed_bits, page->photometric,    page->extra_samples,
                         page->alpha,         record->sample_format};
    return hash_bytes(fields, sizeof fields);
}

/* Hashes what the pages of one array must share. */
static uint64_t outline(const page_record *record)
{
    const file_page *page = &record->page;
    uint32_t fields[] = {page->width,
                         page->height,
                         page->depth,
                         page->planes,
                         page->samples,
                         page->dtype,
                         record->subfile_type & (SUBFILE_REDUCED | SUBFILE_MASK),
                         page->photometric == PHOTOMETRIC_MASK,
                         page->subsampled,
                         record->is_sub_page};
    return hash_bytes(fields, sizeof fields);
}

static wpx_status add_page(grouping *groups, page_record *record, wpx_error *error)
{
    if (!record || !record_has_image(record))
        return WPX_OK;
    /* A SubIFD may also be a top-level page, or belong to several. */
    file_arena *arena = record->file->arena;
    void **taken = map_place(arena, &groups->taken, record->directory);
    if (!taken)
        return FAIL_MEMORY(error);
    if (*taken)
        return WPX_OK;
    *taken = record;
    groups->pages = file_arena_grow(arena, groups->pages, groups->count, sizeof(page_record *));
    if (!groups->pages)
        return FAIL_MEMORY(error);
    groups->pages[groups->count++] = record;
    return page_groups_add(&groups->outlines, outline(record), record, error);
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

/* Pages of one outline are one stack if most are stored alike, or if the four are that tifffile
 * samples. Gives a page that is stored in that way, or else NULL. */
static page_record *usual_page(const page_group *group)
{
    page_record **pages = group->pages, *usual = pages[0];
    if (group->count == 1)
        return usual;
    uint64_t first = likeness(usual), leader = first;
    if (group->count > 7 && likeness(pages[1]) == first && likeness(pages[7]) == first &&
        likeness(pages[group->count - 1]) == first)
        return usual;
    /* Boyer and Moore's vote finds the only one that can have a majority. */
    size_t lead = 0, votes = 0;
    for (size_t i = 0; i < group->count; i++) {
        if (lead == 0)
            leader = likeness(usual = pages[i]);
        lead = likeness(pages[i]) == leader ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < group->count; i++)
        votes += likeness(pages[i]) == leader;
    return 2 * votes > group->count ? usual : NULL;
}

/* Pages that differ only in how they are stored are one stack even without a majority. In a file
 * with pages of other outlines they stay apart, so that its series have tifffile's numbers. */
static page_record *model_page(const grouping *groups, const page_group *group)
{
    page_record *usual = usual_page(group);
    if (usual || group->count < groups->count)
        return usual;
    for (size_t i = 1; i < group->count; i++)
        if (!pages_share_colours(&group->pages[0]->page, &group->pages[i]->page))
            return NULL;
    return group->pages[0];
}

static wpx_status form_stacks(file_arena *arena, const grouping *groups, page_groups *stacks,
                              wpx_error *error)
{
    number_map usual = {0};
    for (const page_group *group = groups->outlines.first; group; group = group->next) {
        void **place = map_place(arena, &usual, outline(group->pages[0]));
        if (!place)
            return FAIL_MEMORY(error);
        *place = model_page(groups, group);
    }
    for (size_t i = 0; i < groups->count; i++) {
        page_record *record = groups->pages[i];
        const page_record *model = map_find(&usual, outline(record));
        TRY(page_groups_add(stacks, likeness(model ? model : record), record, error));
    }
    return WPX_OK;
}

static wpx_status warn_of_page(tiff_series *series, uint64_t number, wpx_error *error)
{
    char text[160];
    (void)snprintf(text, sizeof text,
                   "page %" PRIu64 " differs from page %" PRIu64
                   ", and is not part of its series; read it with page or series",
                   number, series->base.key->page.number);
    series->warning = file_arena_text(series->base.key->file->arena, text, strlen(text));
    return series->warning ? WPX_OK : FAIL_MEMORY(error);
}

/* A few pages of another shape or dtype in the midst of a stack are frames that it lacks. Many are
 * a series of their own, such as thumbnails. */
static wpx_status warn_of_gaps(tiff_series *series, const page_group *stack, wpx_error *error)
{
    const page_record *key = stack->pages[0];
    uint64_t span = stack->pages[stack->count - 1]->page.number - key->page.number + 1;
    if (key->is_sub_page || span <= stack->count || 2 * (span - stack->count) >= stack->count)
        return WPX_OK;
    for (size_t i = 1; i < stack->count; i++) {
        uint64_t number = stack->pages[i - 1]->page.number + 1;
        const page_record *odd =
            number < stack->pages[i]->page.number ? key->file->links[number].record : NULL;
        if (odd && !(odd->subfile_type & (SUBFILE_REDUCED | SUBFILE_MASK)))
            return warn_of_page(series, number, error);
    }
    return WPX_OK;
}

static wpx_status gather_pages(tiff_catalog *catalog, const uint8_t *taken, grouping *groups,
                               wpx_error *error)
{
    tiff_file *file = catalog->file;
    for (uint64_t number = 0; !taken || number < file->link_count; number++) {
        if (taken && taken[number])
            continue;
        page_record *record;
        wpx_error fault;
        wpx_status status = record_at(file, number, &record, &fault);
        /* Damage outside the declared series does not spoil those. */
        if (taken && status == WPX_ERROR_CORRUPT) {
            catalog->has_unreadable_pages = true;
            continue;
        }
        if (status != WPX_OK)
            return error_copy(error, &fault);
        if (!record)
            break;
        if (!taken && number == PARSED_UNCOUNTED)
            TRY(tiff_walk(file, UINT64_MAX, error));
        TRY(add_page(groups, record, error));
        TRY(add_sub_pages(groups, record, error));
    }
    return WPX_OK;
}

wpx_status add_generic_series(tiff_catalog *catalog, const uint8_t *taken, wpx_error *error)
{
    grouping groups = {0};
    page_groups stacks = {0};
    TRY(gather_pages(catalog, taken, &groups, error));
    TRY(form_stacks(catalog->file->arena, &groups, &stacks, error));
    for (const page_group *group = stacks.first; group; group = group->next) {
        named_shape shape = {0};
        if (group->count > 1)
            shape_add(&shape, 'I', (int64_t)group->count);
        shape_add_page(&shape, &group->pages[0]->page);
        tiff_level level = {.order = PAGES_LISTED, .list = group->pages};
        if (!level_shape(&level, &shape, group->pages[0]))
            continue;
        TRY(catalog_add(catalog, "generic", "", &level, error));
        TRY(warn_of_gaps(catalog->series[catalog->count - 1], group, error));
    }
    catalog->complete = true;
    return WPX_OK;
}

wpx_status find_generic(tiff_catalog *catalog, wpx_error *error)
{
    TRY(add_generic_series(catalog, NULL, error));
    link_pyramids(catalog, 0, false);
    /* A plain read gives the first series, which must not pass for all frames. */
    for (size_t i = 1; i < catalog->count && !catalog->series[0]->warning; i++) {
        const page_record *other = catalog->series[i]->base.key;
        if (!other->is_sub_page && could_be_frame(catalog->series[0]->base.key, other))
            TRY(warn_of_page(catalog->series[0], other->page.number, error));
    }
    return WPX_OK;
}
