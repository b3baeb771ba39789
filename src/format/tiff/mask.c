/* Finds the mask band of a page, as GDAL does: among the overviews and masks that follow it, or
 * among its SubIFDs. */
#include "base/error.h"
#include "format/tiff/metadata.h"

/* More than the overviews and masks of any image. */
#define MOST_SEARCHED 128

static bool is_mask_of(const page_record *record, const file_page *image)
{
    const file_page *page = &record->page;
    return record->subfile_type & SUBFILE_MASK && page->width == image->width &&
           page->height == image->height && page->depth == 1 && page->planes * page->samples == 1 &&
           (page->dtype == WPX_BOOL || page->dtype == WPX_UINT8);
}

static wpx_status search(const page_record *base, const file_page *image, page_record **mask,
                         wpx_error *error)
{
    page_record *record;
    for (uint64_t i = 0; i < min_size(base->sub_pages.count, MOST_SEARCHED) && !*mask; i++) {
        TRY(record_below(base, i, &record, error));
        *mask = record && is_mask_of(record, image) ? record : NULL;
    }
    for (uint64_t i = 1; i <= MOST_SEARCHED && !*mask && base->next && !base->is_sub_page; i++) {
        TRY(record_at(base->file, base->page.number + i, &record, error));
        if (!record || !(record->subfile_type & (SUBFILE_REDUCED | SUBFILE_MASK)))
            break;
        *mask = is_mask_of(record, image) ? record : NULL;
    }
    return WPX_OK;
}

wpx_status find_mask_band(const tiff_series *series, const tiff_level *level, page_record **mask,
                          wpx_error *error)
{
    const page_record *base = series ? series->base.key : level->key;
    wpx_error fault;
    *mask = NULL;
    if (level->page_count > 1 || base->page.depth > 1 || base->subfile_type & SUBFILE_MASK)
        return WPX_OK;
    /* Damage behind the image does not spoil its metadata. */
    wpx_status status = search(base, &level->key->page, mask, &fault);
    return status == WPX_OK || status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
}
