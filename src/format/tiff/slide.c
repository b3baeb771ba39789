#include "format/tiff/slide.h"

#include "base/error.h"
#include "format/tiff/metadata.h"

wpx_status slide_add_level(slide_builder *slide, page_record **pages, wpx_error *error)
{
    tiff_catalog *catalog = slide->catalog;
    tiff_level level = {.order = PAGES_LISTED, .list = pages};
    named_shape shape = slide->leading;
    shape_add_page(&shape, &pages[0]->page);
    if (!level_shape(&level, &shape, pages[0]))
        return WPX_OK;
    if (slide->series)
        return level_append(&slide->last, &level, error);
    TRY(catalog_add(catalog, slide->kind, slide->name, &level, error));
    slide->series = catalog->series[catalog->count - 1];
    slide->series->is_slide = true;
    slide->last = &slide->series->base;
    return WPX_OK;
}

bool is_smaller_level(const file_page *large, const file_page *page)
{
    return page->width > 0 && page->width <= large->width && page->height <= large->height &&
           page_values(page) < page_values(large) && page->depth == large->depth &&
           page->samples == large->samples && page->planes == large->planes &&
           page->dtype == large->dtype;
}

wpx_status add_picture(tiff_catalog *catalog, const char *kind, const char *name,
                       page_record *record, wpx_error *error)
{
    named_shape shape = {0};
    tiff_level level = {.order = PAGES_LISTED};
    shape_add_page(&shape, &record->page);
    return level_shape(&level, &shape, record) ? catalog_add(catalog, kind, name, &level, error)
                                               : WPX_OK;
}

/* Two sizes that share a hash are told apart when their pixels are asked for. */
wpx_status group_by_size(page_groups *groups, page_record *record, wpx_error *error)
{
    const file_page *page = &record->page;
    uint64_t size[] = {page->width, page->height, page_values(page)};
    return page_groups_add(groups, hash_bytes(size, sizeof size), record, error);
}

wpx_status microns_from_tags(tiff_series *series, wpx_error *error)
{
    series_facts tags = {0};
    TRY(resolution_steps(series->base.key, NULL, &tags, error));
    for (size_t i = STEP_Y; i <= STEP_X; i++)
        if (tags.steps[i].unit && strcmp(tags.steps[i].unit, "cm") == 0)
            series->facts.steps[i] = (axis_step){tags.steps[i].size * 1e4, "µm"};
    return WPX_OK;
}
