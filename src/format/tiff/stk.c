/* MetaMorph STK: one directory for all planes, and a tag with a record for each. */
#include "base/error.h"
#include "format/tiff/series.h"
#include "format/tiff/tags.h"

/* A plane's distance as a fraction, and the day and time of its creation and of its last change. */
#define PLANE_RECORD 24

static wpx_status find_letter(tiff_file *file, const tiff_entry *planes, char *letter,
                              wpx_error *error)
{
    bool distances = true, times = true;
    uint32_t last_time = 0;
    for (uint64_t i = 0; i < planes->count; i++) {
        reader from = tiff_reader(file, NULL, 0);
        TRY(source_peek(file->source, planes->offset + i * PLANE_RECORD, PLANE_RECORD, &from.at,
                        &from.left, error));
        distances &= read_number(&from, 4) != 0;
        read_bytes(&from, 8);
        uint32_t time = read_number(&from, 4);
        times &= i == 0 || time != last_time;
        last_time = time;
    }
    *letter = *(distances ? "Z" : times ? "T" : "I");
    return WPX_OK;
}

wpx_status find_stk(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    tiff_entry planes;
    TRY(record_find(first, TAG_STK_PLANES, &planes, error));
    if (planes.count < 2 || planes.inside)
        return WPX_OK;
    char letter;
    TRY(find_letter(catalog->file, &planes, &letter, error));
    named_shape shape = {0};
    tiff_level level = {0};
    shape_add(&shape, letter, (int64_t)planes.count);
    shape_add_page(&shape, &first->page);
    bool packed = false;
    if (level_shape(&level, &shape, first))
        TRY(level_try_packed(catalog, &level, true, &packed, error));
    return packed ? catalog_add(catalog, "stk", "", &level, error) : WPX_OK;
}
