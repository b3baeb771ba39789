/* Hamamatsu NDPI: a page for each level and focal plane, and then a macro image and a map. */
#include <stdlib.h>

#include "base/error.h"
#include "format/tiff/metadata.h"
#include "format/tiff/slide.h"
#include "format/tiff/tags.h"

/* A level has its magnification in place of these. */
enum { LENS_MACRO = -1, LENS_MAP = -2 };
/* From this capture mode on, the levels are 16-bit grey whatever their tags say. JPEG has no such
 * samples. */
#define FIRST_GREY_MODE 6

wpx_status ndpi_correct_page(page_record *record, wpx_error *error)
{
    file_page *page = &record->page;
    if (record->file->high_halves && page->tiled)
        TRY(record_find(record, TAG_NDPI_HIGH_OFFSETS, &record->high_offsets, error));
    if (record->file->capture_mode < FIRST_GREY_MODE || page->codec == CODEC_JPEG)
        return WPX_OK;
    double lens = 1;
    TRY(record_real(record, TAG_NDPI_LENS, &lens, error));
    if (lens > 0) {
        page->photometric = PHOTOMETRIC_BLACK_IS_ZERO;
        page->samples = page->planes = record->sample_format = 1;
        page->extra_samples = page->alpha = 0;
        page->subsampled = false;
        page->palette = NULL;
        choose_samples(record, 16, page->predictor);
    }
    return WPX_OK;
}

static int compare_sizes(const void *one, const void *other)
{
    uint64_t a = page_values(&((const page_group *)one)->pages[0]->page),
             b = page_values(&((const page_group *)other)->pages[0]->page);
    return (a < b) - (a > b);
}

/* Finds a level's page in the focal plane 0, which OpenSlide reads, or else its first. */
static wpx_status find_focused(const page_group *level, page_record ***page, wpx_error *error)
{
    *page = level->pages;
    for (size_t i = level->count; i-- > 0;) {
        double plane = 0;
        TRY(record_real(level->pages[i], TAG_NDPI_FOCAL_PLANE, &plane, error));
        if (plane == 0)
            *page = &level->pages[i];
    }
    return WPX_OK;
}

static wpx_status add_levels(slide_builder *slide, const page_groups *groups, wpx_error *error)
{
    size_t count = 0, planes = groups->first->count;
    page_group *levels =
        file_arena_take(slide->catalog->file->arena, groups->by_key.count, sizeof *levels);
    if (!levels)
        return FAIL_MEMORY(error);
    for (const page_group *group = groups->first; group; group = group->next) {
        levels[count++] = *group;
        planes = group->count == planes ? planes : 1;
    }
    qsort(levels, count, sizeof *levels, compare_sizes);
    shape_add(&slide->leading, 'Z', (int64_t)planes);
    for (const page_group *level = levels; level < levels + count; level++) {
        page_record **pages = level->pages;
        if (level->count > planes)
            TRY(find_focused(level, &pages, error));
        if (!slide->last || is_smaller_level(&slide->last->key->page, &pages[0]->page))
            TRY(slide_add_level(slide, pages, error));
    }
    return WPX_OK;
}

/* Without `levels`, this adds the pictures. */
static wpx_status sort_pages(tiff_catalog *catalog, page_groups *levels, wpx_error *error)
{
    for (uint64_t number = 0;; number++) {
        page_record *record;
        TRY(record_at(catalog->file, number, &record, error));
        if (!record)
            return WPX_OK;
        double lens = 0;
        TRY(record_real(record, TAG_NDPI_LENS, &lens, error));
        if (levels && lens > 0 && record_has_image(record))
            TRY(group_by_size(levels, record, error));
        else if (!levels && (lens == LENS_MACRO || lens == LENS_MAP))
            TRY(add_picture(catalog, "ndpi", lens == LENS_MAP ? "Map" : "Macro", record, error));
    }
}

wpx_status find_ndpi(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    page_groups levels = {0};
    if (catalog->file->ndpi)
        TRY(sort_pages(catalog, &levels, error));
    if (!levels.first)
        return WPX_OK;
    tiff_entry entry;
    const char *reference;
    TRY(record_find(first, TAG_NDPI_REFERENCE, &entry, error));
    TRY(entry_keep(catalog->file, &entry, 0, &reference, error));
    slide_builder slide = {catalog, "ndpi", reference && *reference ? reference : "Baseline"};
    TRY(add_levels(&slide, &levels, error));
    if (!slide.series)
        return WPX_OK;
    slide.series->read_facts = microns_from_tags;
    return sort_pages(catalog, NULL, error);
}
