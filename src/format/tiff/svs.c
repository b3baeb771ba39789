/* Aperio SVS: the slide, its thumbnail, the smaller levels, and then a label and a macro image. */
#include "base/error.h"
#include "format/tiff/series.h"
#include "format/tiff/text.h"

#define MOST_LEVELS 64
#define MACRO_SUBFILE 9

/* Pages of one size are the focal planes of a level. */
typedef struct slide {
    struct {
        page_record **pages;
        size_t count;
    } levels[MOST_LEVELS];
    size_t level_count;
} slide;

static bool same_shape(const tiff_page *a, const tiff_page *b)
{
    return a->width == b->width && a->height == b->height && page_values(a) == page_values(b);
}

static wpx_status add_plane(slide *found, page_record *record, wpx_error *error)
{
    size_t i = 0;
    while (i < found->level_count && !same_shape(&found->levels[i].pages[0]->page, &record->page))
        i++;
    if (i == MOST_LEVELS)
        return FAIL(error, WPX_ERROR_CORRUPT, "the slide has more than %d levels", MOST_LEVELS);
    page_record **pages = store_grow(record->file->store, found->levels[i].pages,
                                     found->levels[i].count, sizeof(page_record *));
    if (!pages)
        return FAIL_MEMORY(error);
    found->level_count += i == found->level_count;
    found->levels[i].pages = pages;
    pages[found->levels[i].count++] = record;
    return WPX_OK;
}

static wpx_status add_pyramid(tiff_catalog *catalog, const slide *found, wpx_error *error)
{
    size_t planes = found->levels[0].count;
    for (size_t i = 0; i < found->level_count; i++)
        if (found->levels[i].count != planes)
            planes = 1;
    tiff_level *last = NULL;
    for (size_t i = 0; i < found->level_count; i++) {
        tiff_level level = {.order = PAGES_LISTED, .list = found->levels[i].pages};
        named_shape shape = {0};
        shape_add(&shape, 'Z', (int64_t)planes);
        shape_add_page(&shape, &level.list[0]->page);
        if (!level_shape(&level, &shape, level.list[0]))
            break;
        if (last) {
            TRY(level_append(&last, &level, error));
        } else {
            TRY(catalog_add(catalog, "svs", "Baseline", &level, error));
            last = &catalog->series[0]->base;
        }
    }
    return WPX_OK;
}

static wpx_status add_picture(tiff_catalog *catalog, page_record *record, const char *name,
                              wpx_error *error)
{
    named_shape shape = {0};
    tiff_level level = {.order = PAGES_LISTED};
    shape_add_page(&shape, &record->page);
    return level_shape(&level, &shape, record) ? catalog_add(catalog, "svs", name, &level, error)
                                               : WPX_OK;
}

wpx_status find_svs(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    if (!text_starts(first->descriptions[0], "Aperio "))
        return WPX_OK;
    slide found = {0};
    page_record *thumbnail, *record;
    TRY(add_plane(&found, first, error));
    TRY(record_at(catalog->file, 1, &thumbnail, error));
    TRY(record_at(catalog->file, 2, &record, error));
    while (record && record->page.tiled && !(record->subfile_type & SUBFILE_REDUCED)) {
        TRY(add_plane(&found, record, error));
        TRY(record_at(catalog->file, record->page.number + 1, &record, error));
    }
    TRY(add_pyramid(catalog, &found, error));
    if (catalog->count == 0)
        return WPX_OK;
    axis_step step = {.unit = "µm"}, *steps = catalog->series[0]->facts.steps;
    if (text_real(text_setting(first->descriptions[0], '|', "MPP"), &step.size))
        steps[STEP_X] = steps[STEP_Y] = step;
    if (thumbnail)
        TRY(add_picture(catalog, thumbnail, "Thumbnail", error));
    for (int i = 0; i < 2 && record; i++) {
        TRY(add_picture(catalog, record, record->subfile_type == MACRO_SUBFILE ? "Macro" : "Label",
                        error));
        TRY(record_at(catalog->file, record->page.number + 1, &record, error));
    }
    return WPX_OK;
}
