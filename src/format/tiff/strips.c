/* The height of a page's strips, where RowsPerStrip is wrong or absent. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/record.h"

/* A compressed strip is decoded up to this size to learn its height. */
#define MOST_MEASURED_BYTES (32 * MIB)

/* Returns how many strips of this height one plane of the page takes. */
static uint64_t strips_of(const file_page *page, uint64_t rows)
{
    return divide_up(page->height, rows);
}

/* Whether strips of one more row than the page declares would be just as many. */
static bool could_be_higher(const file_page *page)
{
    return page->chunk_height < page->height &&
           strips_of(page, page->chunk_height + 1) == strips_of(page, page->chunk_height);
}

static bool could_be_lower(const file_page *page)
{
    return page->chunk_height > 1 &&
           strips_of(page, page->chunk_height - 1) == strips_of(page, page->chunk_height);
}

/* Returns the page that was parsed last if its tags give the same strips, and else NULL. */
static const page_record *find_twin(const page_record *record)
{
    const page_record *other = record->file->latest;
    const file_page *page = &record->page;
    bool same = other && other->declared_rows == record->declared_rows &&
                other->page.height == page->height && other->page.codec == page->codec &&
                other->page.planes == page->planes && other->page.depth == page->depth &&
                page_row_bytes(&other->page) == page_row_bytes(page) &&
                other->offsets.count == record->offsets.count;
    return same ? other : NULL;
}

/* ---- Uncompressed strips ---- */

/* Finds the offset of the first strip if the listed strips follow each other without a gap, and the
 * byte counts add up to just the page's samples; else 0. */
static wpx_status find_block(const page_record *record, uint64_t *block, wpx_error *error)
{
    const file_page *page = &record->page;
    uint64_t offsets[256], sizes[COUNT_OF(offsets)], start;
    *block = 0;
    TRY(entry_integers(record->file, &record->offsets, 0, 1, &start, error));
    uint64_t end = start;
    for (uint64_t first = 0; first < record->sizes.count; first += COUNT_OF(sizes)) {
        size_t count = min_size(record->sizes.count - first, COUNT_OF(sizes));
        size_t listed =
            first < record->offsets.count ? min_size(record->offsets.count - first, count) : 0;
        TRY(tiff_spend(record->file, count, page->number, error));
        TRY(entry_integers(record->file, &record->sizes, first, count, sizes, error));
        if (listed > 0)
            TRY(entry_integers(record->file, &record->offsets, first, listed, offsets, error));
        for (size_t i = 0; i < count; end += sizes[i++])
            if (i < listed && offsets[i] != end)
                return WPX_OK;
    }
    if (end - start == page_row_bytes(page) * page->height * page->depth * page->planes)
        *block = start;
    return WPX_OK;
}

/* Without compression, a strip's size tells its rows. `listed` is the strips of one plane. */
static wpx_status measure_raw_strips(page_record *record, uint64_t listed, wpx_error *error)
{
    file_page *page = &record->page;
    bool miscounted = listed != strips_of(page, page->chunk_height);
    if (!miscounted && (listed == 1 || (!could_be_higher(page) && !could_be_lower(page))))
        return WPX_OK;
    const page_record *twin = find_twin(record);
    record->unmeasured = record->exact_strips = !miscounted && twin && twin->exact_strips;
    if (record->unmeasured)
        return WPX_OK;
    uint64_t row = page_row_bytes(page), first, last, block = 0;
    TRY(entry_integers(record->file, &record->sizes, 0, 1, &first, error));
    record->exact_strips = first == row * page->chunk_height;
    if (record->exact_strips)
        return WPX_OK;
    TRY(entry_integers(record->file, &record->sizes, listed - 1, 1, &last, error));
    uint64_t rows = first / row;
    if (rows > 0 && rows <= page->height && first % row == 0 && strips_of(page, rows) == listed &&
        (last == (page->height - (listed - 1) * rows) * row || (miscounted && last == first))) {
        page->chunk_height = (uint32_t)rows;
        return WPX_OK;
    }
    if (miscounted)
        TRY(find_block(record, &block, error));
    if (block) {
        page->chunk_height = page->height;
        record->offsets.count = record->sizes.count = 1;
    }
    return WPX_OK;
}

static wpx_status fail_height(const file_page *page, uint64_t rows, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_CORRUPT,
                "page %" PRIu64 ": its strips hold %" PRIu64 " rows each, but RowsPerStrip is %u",
                page->number, rows, page->chunk_height);
}

wpx_status check_raw_strip(const page_record *record, uint64_t size, wpx_error *error)
{
    const file_page *page = &record->page;
    if (!record->unmeasured)
        return WPX_OK;
    uint64_t row = page_row_bytes(page), rows = size / row;
    bool higher = rows > page->chunk_height && size % row == 0 &&
                  strips_of(page, rows) == strips_of(page, page->chunk_height);
    return higher ? fail_height(page, rows, error) : WPX_OK;
}

/* As in tifffile, byte counts that show one block of samples make up for missing offsets. */
static wpx_status make_up_offsets(page_record *record, wpx_error *error)
{
    file_page *page = &record->page;
    uint64_t block;
    TRY(find_block(record, &block, error));
    if (tiff_holds(record->file, block,
                   page_row_bytes(page) * page->height * page->depth * page->planes))
        page->block_offset = block;
    return WPX_OK;
}

/* ---- Compressed strips ---- */

static size_t most_measured_rows(const file_page *page)
{
    return min_size(page->height, MOST_MEASURED_BYTES / page_row_bytes(page));
}

/* Counts the rows that a strip holds, up to `most`: 0 if it is damaged or sparse. `stored` is the
 * bytes that were read for that. It needs no lock. */
static wpx_status count_rows(const page_record *record, uint64_t strip, size_t most, size_t *rows,
                             size_t *stored, wpx_error *error)
{
    const byte_source *source = record->file->source;
    byte_range range;
    *rows = *stored = 0;
    TRY(record_chunks(record, strip, 1, &range, error));
    if (most == 0 || range.offset == 0 || range.offset >= source->size || range.size == 0)
        return WPX_OK;
    *stored = min_size(min_size(range.size, source->size - range.offset),
                       2 * most * page_row_bytes(&record->page) + MIB);
    uint8_t *bytes = malloc(*stored);
    if (!bytes)
        return FAIL_MEMORY(error);
    page_record trial = *record;
    trial.page.chunk_height = (uint32_t)most;
    record_set_up_codec(&trial);
    wpx_status status = source_read(source, range.offset, *stored, bytes, error);
    if (status == WPX_OK)
        status = record->file->count_rows(&trial.page, bytes, *stored, rows, error);
    free(bytes);
    return status;
}

/* Finds the rows of the first strip that can be decoded; 0 if they stay unknown. The last of
 * several strips does not count, since it may be lower. */
static wpx_status measure_first_strip(const page_record *record, uint64_t listed, size_t *rows,
                                      wpx_error *error)
{
    enum { TRIED_STRIPS = 64, DAMAGED_STRIPS = 2 };
    const file_page *page = &record->page;
    size_t most = most_measured_rows(page), stored, damaged = 0;
    uint64_t end = min_size(max_size(listed - 1, 1), TRIED_STRIPS);
    *rows = 0;
    for (uint64_t strip = 0; strip < end && *rows == 0 && damaged < DAMAGED_STRIPS; strip++) {
        TRY(count_rows(record, strip, most, rows, &stored, error));
        damaged += stored > 0;
        /* Many pages could share one strip that is slow to decode. */
        size_t decoded = *rows ? *rows : stored ? most : 0;
        TRY(tiff_spend(record->file,
                       64 + stored + decoded * page_row_bytes(page) / 32 +
                           8 * min_size(decoded, UINT16_MAX),
                       page->number, error));
    }
    if (*rows == most && most < page->height)
        *rows = 0;
    return WPX_OK;
}

/* Takes the height from the strips, whose number contradicts the tag. Where the tag proves right,
 * the tables are too short or too long. */
static wpx_status measure_compressed_strips(page_record *record, uint64_t listed, wpx_error *error)
{
    file_page *page = &record->page;
    const page_record *twin = find_twin(record);
    if (twin && twin->page.chunk_height != twin->declared_rows) {
        page->chunk_height = twin->page.chunk_height;
        return WPX_OK;
    }
    size_t rows, least = divide_up(page->height, listed);
    TRY(measure_first_strip(record, listed, &rows, error));
    if (rows == page->chunk_height)
        return WPX_OK;
    /* Fewer rows than the tag says may also mean a damaged strip, and more may be padding. */
    if (rows > 0 && (strips_of(page, rows) == listed ||
                     (rows > page->chunk_height && strips_of(page, rows) > listed)))
        page->chunk_height = (uint32_t)rows;
    /* A strip that is lower than this guess proves too short when it is read. */
    else if (rows == 0 && strips_of(page, least) == listed &&
             (listed == 1 ||
              (page->chunk_height == page->height && strips_of(page, least + 1) != listed)))
        page->chunk_height = (uint32_t)least;
    return WPX_OK;
}

/* Strips that are higher than declared, yet just as many, leave the last one short. */
static wpx_status confirm_height(const file_page *page, uint64_t row, wpx_error *error)
{
    const page_record *record = record_of(page);
    if (atomic_load(record->height_confirmed))
        return WPX_OK;
    uint64_t last = strips_of(page, page->chunk_height) - 1;
    size_t most = min_size((page->height - 1) / last, most_measured_rows(page)), rows, stored = 1;
    if (most > page->chunk_height) {
        size_t rest;
        TRY(count_rows(record, row / page->chunk_height, most, &rows, &stored, error));
        if (rows > page->chunk_height) {
            TRY(count_rows(record, last, most, &rest, &stored, error));
            if (rest > 0 && rest < page->height - last * page->chunk_height)
                return fail_height(page, rows, error);
        }
    }
    if (stored > 0)
        atomic_store(record->height_confirmed, true);
    return WPX_OK;
}

/* Pages with the same strips share one confirmation. */
static wpx_status await_confirmation(page_record *record, wpx_error *error)
{
    const page_record *twin = find_twin(record);
    record->height_confirmed = twin && twin->height_confirmed
                                   ? twin->height_confirmed
                                   : file_arena_take(record->file->arena, 1, sizeof(atomic_bool));
    record->page.confirm_height = confirm_height;
    return record->height_confirmed ? WPX_OK : FAIL_MEMORY(error);
}

wpx_status repair_strips(page_record *record, wpx_error *error)
{
    file_page *page = &record->page;
    uint64_t layers = (uint64_t)page->planes * page->depth, count = record->offsets.count,
             sizes = record->sizes.count;
    if (page->tiled || page->codec == CODEC_OLD_JPEG || count == 0)
        return WPX_OK;
    record->declared_rows = page->chunk_height;
    if (record_is_raw(record) && count > 1 && count < sizes && sizes == page_chunk_count(page))
        return make_up_offsets(record, error);
    if (count % layers != 0 || (sizes != count && (sizes > 0 || record_is_raw(record))))
        return WPX_OK;
    if (record_is_raw(record))
        return count > 1 ? measure_raw_strips(record, count / layers, error) : WPX_OK;
    if (page->obstacle || page->codec == CODEC_UNKNOWN)
        return WPX_OK;
    if (count != page_chunk_count(page))
        TRY(measure_compressed_strips(record, count / layers, error));
    return count == page_chunk_count(page) && could_be_higher(page)
               ? await_confirmation(record, error)
               : WPX_OK;
}
