/* Aperio SVS: the slide, its thumbnail, the smaller levels, and then a label and a macro image. */
#include "base/error.h"
#include "format/jpeg_2000/setup.h"
#include "format/tiff/slide.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

#define MACRO_SUBFILE 9
#define YCBCR_JPEG_2000 33003

/* Other writers, such as Bio-Formats, give RGB the same number. */
wpx_status svs_set_up_colours(page_record *record, wpx_error *error)
{
    static const j2k_setup ycbcr = {.ycbcr = true};
    tiff_file *file = record->file;
    if (record->compression != YCBCR_JPEG_2000)
        return WPX_OK;
    const page_record *first = file->links[0].record ? file->links[0].record : record;
    if (!file->writer_known)
        TRY(record_text_starts(first, TAG_DESCRIPTION, "Aperio", &file->by_aperio, error));
    file->writer_known = true;
    record->page.setup = file->by_aperio ? &ycbcr : NULL;
    return WPX_OK;
}

static wpx_status add_pyramid(tiff_catalog *catalog, const page_group *largest, wpx_error *error)
{
    size_t planes = largest->count;
    for (const page_group *group = largest; group; group = group->next)
        if (group->count != planes)
            planes = 1;
    slide_builder slide = {catalog, "svs", "Baseline"};
    shape_add(&slide.leading, 'Z', (int64_t)planes);
    for (const page_group *group = largest; group; group = group->next)
        TRY(slide_add_level(&slide, group->pages, error));
    return WPX_OK;
}

wpx_status find_svs(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    if (!text_starts(first->descriptions[0], "Aperio "))
        return WPX_OK;
    page_groups found = {0};
    page_record *thumbnail, *record;
    TRY(group_by_size(&found, first, error));
    TRY(record_at(catalog->file, 1, &thumbnail, error));
    TRY(record_at(catalog->file, 2, &record, error));
    while (record && record->page.tiled && !(record->subfile_type & SUBFILE_REDUCED)) {
        TRY(group_by_size(&found, record, error));
        TRY(record_at(catalog->file, record->page.number + 1, &record, error));
    }
    TRY(add_pyramid(catalog, found.first, error));
    if (catalog->count == 0)
        return WPX_OK;
    axis_step step = {.unit = "µm"}, *steps = catalog->series[0]->facts.steps;
    if (text_real(text_setting(first->descriptions[0], '|', "MPP"), &step.size))
        steps[STEP_X] = steps[STEP_Y] = step;
    if (thumbnail)
        TRY(add_picture(catalog, "svs", "Thumbnail", thumbnail, error));
    for (int i = 0; i < 2 && record; i++) {
        TRY(add_picture(catalog, "svs", record->subfile_type == MACRO_SUBFILE ? "Macro" : "Label",
                        record, error));
        TRY(record_at(catalog->file, record->page.number + 1, &record, error));
    }
    return WPX_OK;
}
