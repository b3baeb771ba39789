/* The height of a page's strips, where RowsPerStrip is wrong or absent. */
#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/record.h"

/* Whether the strips follow each other without a gap, and hold just the page's samples. */
static wpx_status is_one_block(const page_record *record, bool *is, wpx_error *error)
{
    const file_page *page = &record->page;
    uint64_t offsets[256], sizes[COUNT_OF(offsets)], start = 0, end = 0;
    *is = false;
    for (uint64_t first = 0; first < record->offsets.count; first += COUNT_OF(offsets)) {
        size_t count = min_size(record->offsets.count - first, COUNT_OF(offsets));
        TRY(tiff_spend(record->file, count, page->number, error));
        TRY(entry_integers(record->file, &record->offsets, first, count, offsets, error));
        TRY(entry_integers(record->file, &record->sizes, first, count, sizes, error));
        if (first == 0)
            start = end = offsets[0];
        for (size_t i = 0; i < count; end += sizes[i++])
            if (offsets[i] != end)
                return WPX_OK;
    }
    *is = end - start == page_row_bytes(page) * page->height * page->depth * page->planes;
    return WPX_OK;
}

/* Without compression, a strip's size tells its rows. `listed` is the strips of one plane. */
static wpx_status measure_strips(page_record *record, uint64_t listed, wpx_error *error)
{
    file_page *page = &record->page;
    uint64_t row = page_row_bytes(page), first, last;
    TRY(entry_integers(record->file, &record->sizes, 0, 1, &first, error));
    if (first == row * page->chunk_height)
        return WPX_OK;
    TRY(entry_integers(record->file, &record->sizes, listed - 1, 1, &last, error));
    uint64_t rows = first / row;
    bool miscounted = listed != divide_up(page->height, page->chunk_height);
    if (rows > 0 && rows <= page->height && first % row == 0 &&
        divide_up(page->height, rows) == listed &&
        (last == (page->height - (listed - 1) * rows) * row || (miscounted && last == first))) {
        page->chunk_height = (uint32_t)rows;
        return WPX_OK;
    }
    bool one_block = false;
    if (miscounted)
        TRY(is_one_block(record, &one_block, error));
    if (one_block) {
        page->chunk_height = page->height;
        record->offsets.count = record->sizes.count = 1;
    }
    return WPX_OK;
}

/* Of compressed strips only the number is known. A wrong guess could shift rows unnoticed, so the
 * height is changed only where just one gives that number. */
static wpx_status count_strips(page_record *record, uint64_t listed, wpx_error *error)
{
    file_page *page = &record->page;
    uint64_t rows = divide_up(page->height, listed), last;
    if (page->chunk_height != page->height || divide_up(page->height, rows) != listed ||
        divide_up(page->height, rows + 1) == listed)
        return WPX_OK;
    TRY(entry_integers(record->file, &record->sizes, listed - 1, 1, &last, error));
    if (last > 0)
        page->chunk_height = (uint32_t)rows;
    return WPX_OK;
}

wpx_status repair_strips(page_record *record, wpx_error *error)
{
    file_page *page = &record->page;
    uint64_t layers = (uint64_t)page->planes * page->depth, count = record->offsets.count;
    if (page->tiled || page->codec == CODEC_OLD_JPEG || count == 0 || count % layers != 0 ||
        record->sizes.count != count)
        return WPX_OK;
    if (record_is_raw(record))
        return count > 1 ? measure_strips(record, count / layers, error) : WPX_OK;
    if (count > layers)
        return count_strips(record, count / layers, error);
    /* If a lone strip does not hold all rows after all, its stream proves too short. */
    page->chunk_height = page->height;
    return WPX_OK;
}
