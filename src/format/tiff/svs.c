/* Aperio SVS: the slide, its thumbnail, the smaller levels, and then a label and a macro image. */
#include "base/error.h"
#include "format/tiff/groups.h"
#include "format/tiff/series.h"
#include "format/tiff/text.h"

#define MACRO_SUBFILE 9

/* Pages of one size are the focal planes of a level. Two sizes that share a hash are told apart
 * when their pixels are asked for. */
static wpx_status add_plane(page_groups *levels, page_record *record, wpx_error *error)
{
    const file_page *page = &record->page;
    uint64_t size[] = {page->width, page->height, page_values(page)};
    return page_groups_add(levels, hash_bytes(size, sizeof size), record, error);
}

static wpx_status add_pyramid(tiff_catalog *catalog, const page_group *largest, wpx_error *error)
{
    size_t planes = largest->count;
    for (const page_group *group = largest; group; group = group->next)
        if (group->count != planes)
            planes = 1;
    tiff_level *last = NULL;
    for (const page_group *group = largest; group; group = group->next) {
        tiff_level level = {.order = PAGES_LISTED, .list = group->pages};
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
    page_groups found = {0};
    page_record *thumbnail, *record;
    TRY(add_plane(&found, first, error));
    TRY(record_at(catalog->file, 1, &thumbnail, error));
    TRY(record_at(catalog->file, 2, &record, error));
    while (record && record->page.tiled && !(record->subfile_type & SUBFILE_REDUCED)) {
        TRY(add_plane(&found, record, error));
        TRY(record_at(catalog->file, record->page.number + 1, &record, error));
    }
    TRY(add_pyramid(catalog, found.first, error));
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
