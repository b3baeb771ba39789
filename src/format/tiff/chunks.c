/* Where a page's strips or tiles are, with the repairs that tifffile and libtiff make. */
#include <inttypes.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/record.h"

/* Offsets and sizes are read this many at a time. */
#define BATCH 1024

uint64_t page_values(const file_page *page)
{
    return (uint64_t)page->planes * page->depth * page->height * page->width * page->samples;
}

/* Returns a chunk's size without compression. */
static uint64_t plain_size(const file_page *page, uint64_t chunk)
{
    if (page->tiled)
        return page_row_bytes(page) * page->chunk_height * page->chunk_depth;
    uint64_t top = chunk % divide_up(page->height, page->chunk_height) * page->chunk_height;
    return page_row_bytes(page) * min_size(page->chunk_height, page->height - top);
}

/* The size of a compressed chunk reaches at most to whatever is known to follow it. */
static uint64_t room_at(const page_record *record, uint64_t offset, uint64_t following)
{
    uint64_t ends[] = {following, record->directory, record->next};
    uint64_t end = record->file->source->size;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (ends[i] > offset)
            end = min_size(end, ends[i]);
    return end > offset ? end - offset : 1;
}

/* libtiff's sign of a writer that put something else into StripByteCounts. */
static wpx_status sizes_are_uneven(const page_record *record, bool *uneven, wpx_error *error)
{
    const file_page *page = &record->page;
    uint64_t sizes[2] = {0};
    if (!page->tiled && page->planes == 1 && record->sizes.count > 2)
        TRY(entry_integers(record->file, &record->sizes, 0, 2, sizes, error));
    *uneven = sizes[0] != sizes[1] && sizes[0] > 0 && sizes[1] > 0;
    return WPX_OK;
}

static wpx_status repair_size(const page_record *record, uint64_t chunk, uint64_t following,
                              byte_range *range, wpx_error *error)
{
    const file_page *page = &record->page;
    bool lone = !page->tiled && record->offsets.count == 1;
    bool unknown = record->sizes.count == 0 || (lone && range->size == 0);
    if (range->offset == 0 || (range->size == 0 && !unknown))
        return WPX_OK;
    if (!record_is_raw(record)) {
        if (unknown)
            range->size = room_at(record, range->offset, following);
        /* Zeiss gives the size before compression, which LZW can exceed by half. */
        else if (record->file->lsm && range->size >= plain_size(page, chunk))
            range->size = min_size(room_at(record, range->offset, following),
                                   2 * plain_size(page, chunk) + 16);
        return WPX_OK;
    }
    uint64_t size = plain_size(page, chunk);
    if (range->size > size)
        TRY(check_raw_strip(record, range->size, error));
    bool wrong = unknown || lone || range->size >= size;
    if (!wrong)
        TRY(sizes_are_uneven(record, &wrong, error));
    if (wrong)
        range->size = size;
    return WPX_OK;
}

/* False if repair_size would change none of the page's sizes, as in the long tables of a slide. */
static bool may_need_repairs(const page_record *record)
{
    return record_is_raw(record) || record->file->lsm || record->sizes.count == 0 ||
           record->offsets.count == 1;
}

static wpx_status read_offsets(const page_record *record, uint64_t first, size_t count,
                               uint64_t *offsets, wpx_error *error)
{
    TRY(entry_integers(record->file, &record->offsets, first, count, offsets, error));
    if (record->high_offsets.count == record->offsets.count) {
        uint64_t high[BATCH + 1];
        TRY(entry_integers(record->file, &record->high_offsets, first, count, high, error));
        for (size_t i = 0; i < count; i++)
            offsets[i] |= high[i] << 32;
    }
    if (!record->file->lsm || record->file->source->size <= UINT32_MAX)
        return WPX_OK;
    uint64_t start;
    TRY(entry_integers(record->file, &record->offsets, 0, 1, &start, error));
    for (size_t i = 0; i < count; i++)
        if (offsets[i] != 0)
            offsets[i] += record->wrap_base + (offsets[i] < start ? (uint64_t)1 << 32 : 0);
    return WPX_OK;
}

static wpx_status read_batch(const page_record *record, uint64_t first, size_t count,
                             byte_range *ranges, wpx_error *error)
{
    uint64_t offsets[BATCH + 1], sizes[BATCH];
    offsets[count] = 0;
    TRY(read_offsets(record, first, min_size(count + 1, record->offsets.count - first), offsets,
                     error));
    bool has_sizes = record->sizes.count > 0;
    if (has_sizes)
        TRY(entry_integers(record->file, &record->sizes, first, count, sizes, error));
    for (size_t i = 0; i < count; i++)
        ranges[i] = (byte_range){offsets[i], has_sizes ? sizes[i] : 0};
    for (size_t i = 0, end = may_need_repairs(record) ? count : 0; i < end; i++)
        TRY(repair_size(record, first + i, offsets[i + 1], &ranges[i], error));
    return WPX_OK;
}

/* Locates raw planes that follow each other and have only one offset. */
static wpx_status spread_planes(const page_record *record, uint64_t first, size_t count,
                                byte_range *ranges, wpx_error *error)
{
    uint64_t start, size = plain_size(&record->page, 0);
    TRY(read_offsets(record, 0, 1, &start, error));
    start = min_size(start, INT64_MAX);
    for (size_t i = 0; i < count; i++)
        ranges[i] = (byte_range){start ? start + (first + i) * size : 0, size};
    return WPX_OK;
}

static bool has_one_offset_for_all(const page_record *record)
{
    return record_is_raw(record) && !record->page.tiled && record->offsets.count == 1;
}

static uint64_t listed_chunks(const page_record *record)
{
    if (has_one_offset_for_all(record))
        return page_chunk_count(&record->page);
    return record->sizes.count > 0 ? min_size(record->sizes.count, record->offsets.count)
                                   : record->offsets.count;
}

wpx_status record_chunks(const page_record *record, uint64_t first, size_t count,
                         byte_range *ranges, wpx_error *error)
{
    const file_page *page = &record->page;
    if (count == 0)
        return WPX_OK;
    if (has_one_offset_for_all(record))
        return spread_planes(record, first, count, ranges, error);
    uint64_t listed = listed_chunks(record);
    bool few_sizes = listed < record->offsets.count;
    if (first > listed || count > listed - first)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 ", %s %zu: the page has %" PRIu64 " of them, but lists %" PRIu64
                    " %s",
                    page->number, page->chunk_name, max_size(first, listed), page_chunk_count(page),
                    listed, few_sizes ? "byte counts" : "offsets");
    for (size_t done = 0; done < count; done += BATCH)
        TRY(read_batch(record, first + done, min_size(count - done, BATCH), ranges + done, error));
    return WPX_OK;
}

static wpx_status locate(const file_page *page, uint64_t first, size_t count, byte_range *ranges,
                         wpx_error *error)
{
    TRY(record_chunks(record_of(page), first, count, ranges, error));
    for (size_t i = 0; i < count; i++)
        if (ranges[i].offset == 0)
            ranges[i].size = 0;
    return WPX_OK;
}

static wpx_status locate_resized(const file_page *page, uint64_t first, size_t count,
                                 byte_range *ranges, wpx_error *error)
{
    const file_page *stored = &record_of(page)->stored->page;
    uint64_t across = divide_up(page->width, page->chunk_width),
             down = divide_up(page->height, page->chunk_height);
    uint64_t stored_across = divide_up(stored->width, page->chunk_width),
             stored_down = divide_up(stored->height, page->chunk_height);
    if (across == stored_across && down == stored_down)
        return locate(stored, first, count, ranges, error);
    memset(ranges, 0, count * sizeof *ranges);
    for (size_t done = 0, part; done < count; done += part) {
        uint64_t column = (first + done) % across, row = (first + done) / across % down,
                 layer = (first + done) / across / down;
        part = min_size(count - done, across - column);
        if (row < stored_down && column < stored_across)
            TRY(locate(stored, (layer * stored_down + row) * stored_across + column,
                       min_size(part, stored_across - column), ranges + done, error));
    }
    return WPX_OK;
}

wpx_status record_resize(const page_record *stored, uint32_t height, uint32_t width,
                         page_record **resized, wpx_error *error)
{
    page_record *record = *resized = file_arena_take(stored->file->arena, 1, sizeof *record);
    if (!record)
        return FAIL_MEMORY(error);
    *record = *stored;
    record->stored = stored;
    record->page.height = height;
    record->page.width = width;
    record->page.listed_chunks = page_chunk_count(&record->page);
    record->page.locate = locate_resized;
    return WPX_OK;
}

void record_list_chunks(page_record *record)
{
    record->page.listed_chunks = listed_chunks(record);
    record->page.locate = locate;
}

wpx_status record_numbers(const page_record *record, uint16_t tag, uint64_t *values, size_t most,
                          size_t *count, wpx_error *error)
{
    *count = 0;
    /* A view of the file with its own peeked bytes needs no lock. */
    const tiff_file *shared = record->file;
    byte_source own;
    source_range(shared->source, 0, shared->source->size, &own);
    tiff_file file = {.source = &own,
                      .limits = shared->limits,
                      .big_endian = shared->big_endian,
                      .big_tiff = shared->big_tiff,
                      .high_halves = shared->high_halves};
    tiff_directory directory;
    wpx_status status =
        directory_read(&file, record->directory, record->page.number, &directory, error);
    if (status == WPX_OK) {
        tiff_entry entry = directory_find(&directory, tag, 0);
        *count = min_size(entry.count, most);
        status = entry_integers(&file, &entry, 0, *count, values, error);
    }
    source_close(&own);
    return status;
}

wpx_status record_is_complete(const page_record *record, bool *complete, wpx_error *error)
{
    const file_page *page = &record->page;
    *complete = false;
    if (!record_has_image(record))
        return WPX_OK;
    /* Chunks that the tables lack are sparse, but a page that lists none has lost its tables. */
    uint64_t total = min_size(page_chunk_count(page), max_size(page->listed_chunks, 1));
    byte_range ranges[BATCH] = {0};
    for (uint64_t first = 0; first < total; first += BATCH) {
        size_t count = min_size(total - first, BATCH);
        TRY(tiff_spend(record->file, count, page->number, error));
        TRY(record_chunks(record, first, count, ranges, error));
        /* A chunk before its directory was not cut off, whatever its byte count says. */
        for (size_t i = 0; i < count; i++)
            if (ranges[i].offset > record->directory &&
                !tiff_holds(record->file, ranges[i].offset, ranges[i].size))
                return WPX_OK;
    }
    *complete = true;
    return WPX_OK;
}

wpx_status record_plain_range(const page_record *record, byte_range *range, wpx_error *error)
{
    const file_page *page = &record->page;
    uint64_t total = page_chunk_count(page);
    *range = (byte_range){0};
    if (!record_is_raw(record) || page->obstacle || page->bits % 8 != 0 ||
        page->chunk_width != page->width || total > record->file->source->size)
        return WPX_OK;
    byte_range ranges[BATCH], whole = {0};
    for (uint64_t first = 0; first < total; first += BATCH) {
        size_t count = min_size(total - first, BATCH);
        TRY(tiff_spend(record->file, count, page->number, error));
        TRY(record_chunks(record, first, count, ranges, error));
        if (first == 0)
            whole.offset = ranges[0].offset;
        for (size_t i = 0; i < count; i++) {
            if (ranges[i].offset == 0 || ranges[i].offset != whole.offset + whole.size)
                return WPX_OK;
            whole.size += ranges[i].size;
        }
    }
    if (whole.size == page_values(page) * (page->bits / 8) && whole.offset <= page->source->size)
        *range = whole;
    return WPX_OK;
}
