#include "run/slices/locator.h"

#include <inttypes.h>

#include "base/error.h"

_Static_assert(LONGEST_RUN <= RANGES_AT_ONCE, "a run's ranges are read at once");

/* Returns a length that no sound stream of the chunk exceeds. Without a bound, every chunk could
 * claim the whole file. */
static size_t longest_stream(const chunk *one_chunk)
{
    const file_page *page = one_chunk->place.page;
    if (page->image || page->list_ranges)
        return SIZE_MAX;
    return multiply_saturating(one_chunk->capacity, 4) +
           (page_gives_samples(page) ? 4 * MIB : 64 * KIB);
}

/* Returns how many chunks from `first` on are worth locating at once. A few patches of a slide need
 * only a small part of its table. */
static size_t count_upcoming(const chunk_locator *locator, const file_page *page, uint64_t first)
{
    size_t count = 0;
    for (const piece *next = locator->upcoming; next < locator->upcoming_end; next++) {
        if (next->place.page != page || next->chunk - first >= RANGES_AT_ONCE)
            return min_size(count, RANGES_AT_ONCE);
        count = max_size(count, next->chunk - first + piece_strips(next));
    }
    return RANGES_AT_ONCE;
}

wpx_status locate_ranges(chunk_locator *locator, const file_page *page, uint64_t first,
                         size_t count, const byte_range **ranges, wpx_error *error)
{
    if (first + count > page->listed_chunks)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "the page has %" PRIu64 " of them, but lists only %" PRIu64,
                    page_chunk_count(page), page->listed_chunks);
    if (page != locator->page || first < locator->first ||
        first + count > locator->first + locator->count) {
        locator->page = NULL;
        locator->first = first;
        size_t left = min_size(page->listed_chunks, page_chunk_count(page)) - first;
        locator->count = min_size(max_size(count, count_upcoming(locator, page, first)), left);
        /* A table that is cut short may still hold these chunks. */
        if (page->locate(page, first, locator->count, locator->ranges, NULL) != WPX_OK) {
            locator->count = count;
            TRY(page->locate(page, first, count, locator->ranges, error));
        }
        locator->page = page;
    }
    *ranges = &locator->ranges[first - locator->first];
    return WPX_OK;
}

wpx_status locate_at(chunk *one_chunk, byte_range range, wpx_error *error)
{
    const file_page *page = one_chunk->place.page;
    one_chunk->extent = page_chunk_extent(page, one_chunk->number);
    one_chunk->capacity =
        multiply_saturating(page_row_bytes(page), (size_t)page->chunk_height * page->chunk_depth);
    if (range.size == 0)
        return WPX_OK;
    size_t size = page->source->size;
    if (range.offset >= size || one_chunk->place.shift >= size - range.offset)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "its offset %" PRIu64
                    " lies past the end of the file, which is truncated or damaged",
                    range.offset + one_chunk->place.shift);
    one_chunk->range.offset = range.offset + one_chunk->place.shift;
    one_chunk->range.size =
        min_size(min_size(range.size, size - one_chunk->range.offset), longest_stream(one_chunk));
    return WPX_OK;
}

wpx_status locate_chunk(chunk_locator *locator, chunk *one_chunk, wpx_error *error)
{
    const byte_range *found;
    TRY(locate_ranges(locator, one_chunk->place.page, one_chunk->number, 1, &found, error));
    return locate_at(one_chunk, *found, error);
}
