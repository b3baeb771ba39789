/* An NDPI level is one JPEG of up to many gigabytes. Its restart intervals become the slats of a
 * tiled page. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "format/jpeg/intervals.h"
#include "format/jpeg/markers.h"
#include "format/tiff/record.h"
#include "format/tiff/tags.h"

/* Higher tiles mean fewer and larger streams, and so less work on the host. */
#define TILE_HEIGHT 256
/* The file's table is read this many entries at a time. */
#define TABLE_STEP 2048
#define SEARCH_STEP (256 * KIB)
/* The start of an interval that the stream does not have. */
#define BEHIND_STREAM UINT64_MAX

/* A slat is a restart interval with the two bytes before it: a marker, or for the first interval
 * the header's end. */
typedef struct ndpi_intervals {
    interval_grid grid;
    byte_range stream;
    uint64_t count;
    tiff_entry low, high; /* the halves of each start; without `low`, the stream is searched */
    /* Where each interval's data starts in the stream, or 0 until that is needed. Threads that find
     * the same start store the same number. */
    _Atomic uint64_t *starts;
    _Atomic uint64_t searched; /* the intervals up to this one have their starts */
} ndpi_intervals;

static uint64_t known_start(const ndpi_intervals *own, uint64_t number)
{
    return atomic_load_explicit(&own->starts[number], memory_order_relaxed);
}

static void note_start(ndpi_intervals *own, uint64_t number, uint64_t start)
{
    atomic_store_explicit(&own->starts[number], start, memory_order_relaxed);
}

static wpx_status read_starts(const page_record *record, uint64_t number, wpx_error *error)
{
    ndpi_intervals *own = record->intervals;
    uint64_t first = number / TABLE_STEP * TABLE_STEP, low[TABLE_STEP], high[TABLE_STEP];
    size_t count = min_size(own->count - first, TABLE_STEP);
    bool wide = own->stream.size > UINT32_MAX;
    TRY(entry_integers(record->file, &own->low, first, count, low, error));
    if (wide)
        TRY(entry_integers(record->file, &own->high, first, count, high, error));
    for (size_t i = first == 0; i < count; i++)
        note_start(own, first + i, max_size(wide ? high[i] << 32 | low[i] : low[i], 1));
    return WPX_OK;
}

static wpx_status search_starts(const page_record *record, uint64_t number, uint8_t *bytes,
                                wpx_error *error)
{
    ndpi_intervals *own = record->intervals;
    uint64_t last = own->searched, offset = known_start(own, last);
    while (last < number && own->stream.size - offset >= JPEG_MARKER_BYTES) {
        size_t size = min_size(own->stream.size - offset, SEARCH_STEP), at = 0;
        TRY(source_read(record->page.source, own->stream.offset + offset, size, bytes, error));
        for (size_t step;
             last + 1 < own->count && (step = jpeg_find_restart(bytes + at, size - at));)
            note_start(own, ++last, offset + (at += step));
        offset += size - 1;
    }
    if (last < number)
        while (last + 1 < own->count)
            note_start(own, ++last, BEHIND_STREAM);
    own->searched = last;
    return WPX_OK;
}

static wpx_status find_start(const page_record *record, uint64_t number, uint64_t *start,
                             wpx_error *error)
{
    const ndpi_intervals *own = record->intervals;
    *start = number < own->count ? known_start(own, number) : BEHIND_STREAM;
    if (*start != 0)
        return WPX_OK;
    if (own->low.count > 0) {
        TRY(read_starts(record, number, error));
    } else {
        uint8_t *bytes = malloc(SEARCH_STEP);
        wpx_status status =
            bytes ? search_starts(record, number, bytes, error) : FAIL_MEMORY(error);
        free(bytes);
        TRY(status);
    }
    *start = known_start(own, number);
    return WPX_OK;
}

static wpx_status locate_slat(const file_page *page, uint64_t number, byte_range *range,
                              wpx_error *error)
{
    const ndpi_intervals *own = record_of(page)->intervals;
    uint64_t start, end;
    TRY(find_start(record_of(page), number, &start, error));
    TRY(find_start(record_of(page), number + 1, &end, error));
    if (start < own->grid.header_size || start > own->stream.size ||
        end < start + JPEG_MARKER_BYTES)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "interval %" PRIu64
                    " has no place in the JPEG: the file is truncated or damaged",
                    number);
    *range = (byte_range){own->stream.offset + start - JPEG_MARKER_BYTES,
                          min_size(end, own->stream.size + JPEG_MARKER_BYTES) - start};
    return WPX_OK;
}

/* Gives a slat's bytes from `from` to `end`, with `marker` in place of its first two. A slat that
 * does not start at a marker would decode to wrong pixels unnoticed, so it gives only fill bytes.
 */
static wpx_status read_slat(const byte_source *file, byte_range slat, bool has_marker,
                            const uint8_t *marker, size_t from, size_t end, uint8_t *to,
                            wpx_error *error)
{
    TRY(source_read(file, slat.offset + from, end - from, to, error));
    uint8_t stored[JPEG_MARKER_BYTES];
    if (from == 0 && end >= sizeof stored)
        memcpy(stored, to, sizeof stored);
    else
        TRY(source_read(file, slat.offset, sizeof stored, stored, error));
    if (has_marker && !jpeg_find_restart(stored, sizeof stored))
        memset(to, 0xff, end - from);
    for (size_t at = from; at < min_size(end, JPEG_MARKER_BYTES); at++)
        to[at - from] = marker[at];
    return WPX_OK;
}

/* The stream is the header but for its last two bytes, the slats, and an end marker. */
static wpx_status read_stack(const file_page *page, const byte_source *file, slat_stack stack,
                             size_t offset, size_t size, uint8_t *to, wpx_error *error)
{
    const interval_grid *grid = &record_of(page)->intervals->grid;
    size_t at = grid->header_size - JPEG_MARKER_BYTES, end = offset + size;
    if (offset < at)
        interval_grid_write_header(grid, stack.count, stack.columns, offset,
                                   min_size(end, at) - offset, to);
    for (uint32_t i = 0; i < stack.count && at < end; i++) {
        uint64_t number = stack_slat(page, stack, i);
        byte_range slat = {0};
        TRY(locate_slat(page, number, &slat, error));
        const uint8_t restart[] = {0xff, (uint8_t)(MARKER_RST0 + (i + 7) % 8)};
        size_t from = max_size(at, offset), until = min_size(at + slat.size, end);
        if (from < until)
            TRY(read_slat(file, slat, number > 0, i == 0 ? grid->header + at : restart, from - at,
                          until - at, to + (from - offset), error));
        at += slat.size;
    }
    for (size_t place = max_size(at, offset); place < end; place++)
        to[place - offset] = place == at ? 0xff : MARKER_EOI;
    return WPX_OK;
}

static wpx_status find_grid(page_record *record, ndpi_intervals *own, wpx_error *error)
{
    const file_page *page = &record->page;
    TRY(record_chunks(record, 0, 1, &own->stream, error));
    if (own->stream.offset == 0 || own->stream.offset >= page->source->size)
        return WPX_OK;
    own->stream.size = min_size(own->stream.size, page->source->size - own->stream.offset);
    byte_source stream;
    source_range(page->source, own->stream.offset, own->stream.size, &stream);
    wpx_status status = interval_grid_find(&stream, page->height, page->width, record->file->arena,
                                           &own->grid, error);
    source_close(&stream);
    return status;
}

wpx_status ndpi_cut_into_slats(page_record *record, wpx_error *error)
{
    static const slat_methods methods = {locate_slat, read_stack};
    file_page *page = &record->page;
    if (page->codec != CODEC_JPEG || page->tiled || page->obstacle || record->offsets.count != 1 ||
        page->planes != 1 || page->depth != 1)
        return WPX_OK;
    ndpi_intervals *own = file_arena_take(record->file->arena, 1, sizeof *own);
    if (!own)
        return FAIL_MEMORY(error);
    TRY(find_grid(record, own, error));
    const interval_grid *grid = &own->grid;
    own->count = (uint64_t)grid->across * grid->down;
    if (!grid->header || own->count > own->stream.size / JPEG_MARKER_BYTES)
        return WPX_OK;
    TRY(record_find(record, TAG_NDPI_STARTS, &own->low, error));
    TRY(record_find(record, TAG_NDPI_HIGH_STARTS, &own->high, error));
    if (own->low.count != own->count ||
        (own->stream.size > UINT32_MAX && own->high.count != own->count))
        own->low.count = 0;
    if (own->low.count == 0 && !grid->same_size)
        return WPX_OK;
    TRY(tiff_spend(record->file, grid->header_size + own->count * JPEG_MARKER_BYTES, page->number,
                   error));
    own->starts = file_arena_take(record->file->arena, own->count, sizeof *own->starts);
    if (!own->starts)
        return FAIL_MEMORY(error);
    note_start(own, 0, grid->header_size);

    record->intervals = own;
    page->tiled = true;
    page->chunk_name = "restart intervals from";
    page->chunk_width = grid->width;
    /* OpenSlide and tifffile decode each interval alone, so chroma never crosses into the next. */
    page->chunk_height = grid->blends_down
                             ? grid->height
                             : (uint32_t)min_size(TILE_HEIGHT, (size_t)grid->down * grid->height);
    page->confirm_height = NULL;
    page->slats = (page_slats){&methods, grid->height, (uint32_t)grid->header_size};
    return WPX_OK;
}
