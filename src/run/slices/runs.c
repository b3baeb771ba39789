#include "run/slices/runs.h"

#include <stdlib.h>

static size_t strip_bytes(const file_page *page)
{
    return page_row_bytes(page) * page->chunk_height;
}

/* Only the last strip of a page can be short. */
static size_t run_rows(const chunk *at, size_t count)
{
    const file_page *page = at->place.page;
    return (count - 1) * page->chunk_height + page_chunk_extent(page, at->number + count - 1).rows;
}

static bool follow_each_other(const chunk *at, const byte_range *ranges, size_t count)
{
    const file_page *page = at->place.page;
    bool raw = page->codec == CODEC_NONE;
    size_t full = strip_bytes(page), most = raw ? full : 2 * full + KIB;
    uint64_t end = ranges[0].offset;
    if (end > page->source->size || at->place.shift > page->source->size)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (ranges[i].size == 0 || ranges[i].size > most ||
            ranges[i].offset - end > (raw ? 0 : WIDEST_GAP))
            return false;
        end = ranges[i].offset + ranges[i].size;
    }
    return end + at->place.shift <= page->source->size &&
           (!raw || end - ranges[0].offset == run_rows(at, count) * page_row_bytes(page));
}

bool run_join(chunk *at, const byte_range *ranges, size_t count)
{
    const file_page *page = at->place.page;
    if (!follow_each_other(at, ranges, count))
        return false;
    if (page->codec != CODEC_NONE) {
        strip_run *run = at->run = malloc(sizeof *run + count * sizeof *run->strips);
        if (!run)
            return false;
        *run = (strip_run){.count = count, .capacity = strip_bytes(page)};
        for (size_t i = 0; i < count; i++) {
            run->strips[i].offset = (uint32_t)(ranges[i].offset - ranges[0].offset);
            run->strips[i].size = (uint32_t)ranges[i].size;
            run->largest = max_size(run->largest, ranges[i].size);
        }
    }
    at->range = (byte_range){ranges[0].offset + at->place.shift,
                             ranges[count - 1].offset + ranges[count - 1].size - ranges[0].offset};
    at->extent = (chunk_extent){run_rows(at, count), page->width};
    at->capacity = count * round_up(strip_bytes(page), CHUNK_OUTPUT_ALIGNMENT);
    return true;
}

piece run_piece(const piece *whole, size_t index)
{
    size_t height = whole->place.page->chunk_height, top = index * height;
    piece part = *whole;
    part.chunk += index;
    part.job.to += (uint64_t)((int64_t)top * part.job.to_row);
    part.job.rows = (uint32_t)min_size(height, whole->job.rows - top);
    return part;
}

chunk run_strip(const chunk *at, size_t index)
{
    const strip_run *run = at->run;
    return (chunk){.place = at->place,
                   .number = at->number + index,
                   .range = {at->range.offset + run->strips[index].offset, run->strips[index].size},
                   .extent = page_chunk_extent(at->place.page, at->number + index),
                   .capacity = run->capacity,
                   .piece_count = 1};
}
