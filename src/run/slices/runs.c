/* Joins neighbouring strips into a run, and takes a run apart again. */
#include "run/slices/runs.h"

#include <stdlib.h>

static size_t strip_bytes(const file_page *page)
{
    return page_row_bytes(page) * page->chunk_height;
}

/* Returns the rows in `count` strips. Only the last strip of a page can be short. */
static size_t run_rows(const chunk *one_chunk, size_t count)
{
    const file_page *page = one_chunk->place.page;
    return (count - 1) * page->chunk_height +
           page_chunk_extent(page, one_chunk->number + count - 1).rows;
}

static bool follow_each_other(const chunk *one_chunk, const byte_range *ranges, size_t count)
{
    const file_page *page = one_chunk->place.page;
    bool raw = page->codec == CODEC_NONE;
    size_t full = strip_bytes(page), most = raw ? full : 2 * full + KIB;
    uint64_t end = ranges[0].offset;
    if (end > page->source->size || one_chunk->place.shift > page->source->size)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (ranges[i].size == 0 || ranges[i].size > most ||
            ranges[i].offset - end > (raw ? 0 : WIDEST_GAP))
            return false;
        end = ranges[i].offset + ranges[i].size;
    }
    return end + one_chunk->place.shift <= page->source->size &&
           (!raw || end - ranges[0].offset == run_rows(one_chunk, count) * page_row_bytes(page));
}

bool run_join(chunk *one_chunk, const byte_range *ranges, size_t count)
{
    const file_page *page = one_chunk->place.page;
    if (!follow_each_other(one_chunk, ranges, count))
        return false;
    if (page->codec != CODEC_NONE) {
        strip_run *run = one_chunk->run = malloc(sizeof *run + count * sizeof *run->strips);
        if (!run)
            return false;
        *run = (strip_run){.count = count, .capacity = strip_bytes(page)};
        for (size_t i = 0; i < count; i++) {
            run->strips[i].offset = (uint32_t)(ranges[i].offset - ranges[0].offset);
            run->strips[i].size = (uint32_t)ranges[i].size;
            run->largest = max_size(run->largest, ranges[i].size);
        }
    }
    one_chunk->range =
        (byte_range){ranges[0].offset + one_chunk->place.shift,
                     ranges[count - 1].offset + ranges[count - 1].size - ranges[0].offset};
    one_chunk->extent = (chunk_extent){run_rows(one_chunk, count), page->width};
    one_chunk->capacity = count * round_up(strip_bytes(page), CHUNK_OUTPUT_ALIGNMENT);
    return true;
}

piece run_piece(const piece *whole, size_t index)
{
    size_t height = whole->place.page->chunk_height, top = index * height;
    piece one_piece = *whole;
    one_piece.chunk += index;
    one_piece.job.to += (uint64_t)((int64_t)top * one_piece.job.to_row);
    one_piece.job.rows = (uint32_t)min_size(height, whole->job.rows - top);
    return one_piece;
}

chunk run_strip(const chunk *one_chunk, size_t index)
{
    const strip_run *run = one_chunk->run;
    return (chunk){
        .place = one_chunk->place,
        .number = one_chunk->number + index,
        .range = {one_chunk->range.offset + run->strips[index].offset, run->strips[index].size},
        .extent = page_chunk_extent(one_chunk->place.page, one_chunk->number + index),
        .capacity = run->capacity,
        .piece_count = 1};
}
