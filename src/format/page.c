#include "format/page.h"

#include <string.h>

uint16_t page_colours(const file_page *page)
{
    if (page->photometric == PHOTOMETRIC_YCBCR && page->samples * page->planes == 1)
        return PHOTOMETRIC_BLACK_IS_ZERO;
    if (page->photometric == PHOTOMETRIC_YCBCR && page_gives_samples(page))
        return PHOTOMETRIC_RGB;
    if (page->photometric == PHOTOMETRIC_PALETTE && !page->palette)
        return PHOTOMETRIC_BLACK_IS_ZERO;
    return page->photometric;
}

bool pages_share_colours(const file_page *a, const file_page *b)
{
    if (a->value_bits != b->value_bits || page_colours(a) != page_colours(b) ||
        a->extra_samples != b->extra_samples || a->alpha != b->alpha)
        return false;
    return a->palette == b->palette ||
           (a->palette && b->palette &&
            memcmp(a->palette, b->palette, (3 * sizeof *a->palette) << a->value_bits) == 0);
}

byte_range page_strip_in_block(const file_page *page, uint64_t strip)
{
    uint64_t down = divide_up(page->height, page->chunk_height), row = page_row_bytes(page);
    uint64_t top = strip % down * page->chunk_height;
    return (byte_range){page->block_offset + (strip / down * page->height + top) * row,
                        min_size(page->chunk_height, page->height - top) * row};
}
