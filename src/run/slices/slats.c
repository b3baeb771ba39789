#include "run/slices/slats.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/error.h"

/* No sound slat is stored in more than so many times its decoded size, plus a kilobyte. */
#define MOST_GROWTH 8
/* write_pixels takes a box that starts at a multiple of this. */
#define COLUMN_ALIGNMENT 8

static int compare_tops(const void *one, const void *other)
{
    const piece *a = one, *b = other;
    return (a->first_row > b->first_row) - (a->first_row < b->first_row);
}

void slats_sort(piece *pieces, size_t count)
{
    if (count > 1)
        qsort(pieces, count, sizeof *pieces, compare_tops);
}

chunk slats_take(piece *pieces, size_t count)
{
    const file_page *page = pieces->place.page;
    size_t height = page->slats.height, top = pieces->first_row / height * height,
           bottom = top + height;
    size_t left = page->chunk_width, right = 0, taken = 0;
    for (; taken < count && pieces[taken].first_row < bottom; taken++) {
        piece *one_piece = &pieces[taken];
        pixel_box box = piece_box(one_piece);
        bottom = max_size(bottom, round_up((size_t)box.top + box.height, height));
        left = min_size(left, box.left);
        right = max_size(right, (size_t)box.left + box.width);
        one_piece->first_row -= (uint32_t)top;
    }
    uint64_t across = divide_up(page->width, page->chunk_width);
    uint64_t page_top = pieces->chunk / across * page->chunk_height + top;
    chunk_extent extent = {min_size(bottom - top, page->height - page_top), right};
    left = left / COLUMN_ALIGNMENT * COLUMN_ALIGNMENT;
    return (chunk){.place = pieces->place,
                   .number = page_top / height * across + pieces->chunk % across,
                   .extent = extent,
                   .capacity = (bottom - top) * page_row_bytes(page),
                   .box = {0, (uint32_t)left, (uint32_t)extent.rows, (uint32_t)(right - left)},
                   .box_offset = left * page->samples * page->bits / 8,
                   .slat_count = (uint32_t)((bottom - top) / height),
                   .piece_count = taken};
}

wpx_status slats_measure(chunk *stack, wpx_error *error)
{
    const file_page *page = stack->place.page;
    size_t longest = MOST_GROWTH * page_row_bytes(page) * page->slats.height + KIB;
    stack->range.size = page->slats.frame_bytes;
    for (uint32_t i = 0; i < stack->slat_count; i++) {
        byte_range slat;
        TRY(chunk_locate_slat(stack, i, &slat, error));
        if (slat.size > longest)
            return FAIL(error, WPX_ERROR_CORRUPT,
                        "one claims %zu bytes, which is more than its pixels can take",
                        (size_t)slat.size);
        stack->range.offset = i == 0 ? slat.offset : stack->range.offset;
        stack->range.size += slat.size;
    }
    return WPX_OK;
}

static wpx_status read_from(const chunk_stream *stream, const byte_source *file, size_t offset,
                            size_t size, uint8_t *to, wpx_error *error)
{
    const file_page *page = stream->page;
    if (!stream->past_cache)
        return page->slats.methods->read(page, file, stream->stack, offset, size, to, error);
    _Alignas(CACHE_LINE) uint8_t passage[64 * KIB];
    for (size_t done = 0; done < size; done += sizeof passage) {
        size_t part = min_size(size - done, sizeof passage);
        TRY(page->slats.methods->read(page, file, stream->stack, offset + done, part, passage,
                                      error));
        copy_past_cache(to + done, passage, part);
    }
    return WPX_OK;
}

/* A file that is not held open is opened once for all slats. */
static wpx_status read_store(byte_store *store, size_t offset, size_t size, void *to,
                             wpx_error *error)
{
    const chunk_stream *stream = (chunk_stream *)store;
    const byte_source *whole = stream->page->source;
    byte_source file;
    source_range(whole, 0, whole->size, &file);
    bool reopened = file.path && file.descriptor < 0;
    if (reopened)
        TRY(source_reopen(whole, 0, &file.descriptor, error));
    wpx_status status = read_from(stream, &file, offset, size, to, error);
    if (reopened)
        close(file.descriptor);
    return status;
}

void chunk_stream_open(const chunk *one_chunk, stream_reader purpose, chunk_stream *stream)
{
    const file_page *page = one_chunk->place.page;
    if (one_chunk->slat_count == 0) {
        source_range(page->source, one_chunk->range.offset, one_chunk->range.size, &stream->source);
        return;
    }
    size_t columns = purpose == FOR_LIBRARY ? one_chunk->extent.columns : page->chunk_width;
    *stream = (chunk_stream){.store.read = read_store,
                             .source = {.store = &stream->store,
                                        .size = one_chunk->range.size,
                                        .is_range = true,
                                        .descriptor = -1},
                             .page = page,
                             .stack = {one_chunk->number, one_chunk->slat_count, (uint32_t)columns},
                             .past_cache = purpose == FOR_GPU};
}
