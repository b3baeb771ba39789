/* Keeps lists of chunks, reports their errors, and decodes them on the CPU. */
#include "run/slices/chunk.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "cpu/chunks/decode.h"
#include "cpu/rows.h"
#include "run/slices/slats.h"

#define CLAIMED_AHEAD 1024

static void claim_ahead(const void *item, size_t size)
{
    claim_lines((const void *)((uintptr_t)item + CLAIMED_AHEAD), size);
}

/* Makes room for `count` items. */
static bool grow(void **items, size_t *room, size_t count, size_t size)
{
    if (count <= *room)
        return true;
    size_t more = max_size(max_size(4 * *room, count), 16);
    void *grown = realloc(*items, multiply_saturating(more, size));
    if (grown) {
        *items = grown;
        *room = more;
    }
    return grown != NULL;
}

wpx_status chunk_list_add_pieces(chunk_list *list, const piece *added, size_t count,
                                 wpx_error *error)
{
    if (!grow((void **)&list->pieces, &list->piece_room, list->piece_count + count, sizeof *added))
        return FAIL_MEMORY(error);
    piece *to = &list->pieces[list->piece_count];
    list->piece_count += count;
    for (size_t i = 0; i < count; i++) {
        claim_ahead(&to[i], sizeof *added);
        to[i] = added[i];
    }
    return WPX_OK;
}

wpx_status chunk_list_add(chunk_list *list, const chunk *added, const piece *pieces,
                          wpx_error *error)
{
    if (!grow((void **)&list->chunks, &list->room, list->count + 1, sizeof *added))
        return FAIL_MEMORY(error);
    size_t first = list->piece_count;
    TRY(chunk_list_add_pieces(list, pieces, added->piece_count, error));
    chunk *to = &list->chunks[list->count++];
    claim_ahead(to, sizeof *added);
    *to = *added;
    to->first_piece = first;
    return WPX_OK;
}

void chunk_release_header(const chunk *one_chunk)
{
    image_chunk *image = one_chunk->image;
    if (!image || !image->load.kernels)
        return;
    if (image->load.kernels->release)
        image->load.kernels->release(&image->header);
    image->load.kernels = NULL;
}

void chunk_drop_image(chunk *one_chunk)
{
    chunk_release_header(one_chunk);
    free(one_chunk->image);
    one_chunk->image = NULL;
}

void chunk_list_clear(chunk_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        chunk_drop_image(&list->chunks[i]);
        free(list->chunks[i].run);
    }
    list->count = list->piece_count = 0;
}

void chunk_list_free(chunk_list *list)
{
    chunk_list_clear(list);
    free(list->chunks);
    free(list->pieces);
    *list = (chunk_list){0};
}

void chunk_find_box(chunk *one_chunk, piece *pieces)
{
    const file_page *page = one_chunk->place.page;
    size_t top = SIZE_MAX, left = SIZE_MAX, bottom = 0, right = 0;
    for (const piece *one = pieces; one < pieces + one_chunk->piece_count; one++) {
        pixel_box box = piece_box(one);
        top = min_size(top, box.top);
        left = min_size(left, box.left);
        bottom = max_size(bottom, (size_t)box.top + box.height);
        right = max_size(right, (size_t)box.left + box.width);
    }
    one_chunk->box = (pixel_box){(uint32_t)top, (uint32_t)left, (uint32_t)(bottom - top),
                                 (uint32_t)(right - left)};
    one_chunk->box_offset = left * page->samples * page->bits / 8;
    if (!page->list_ranges) {
        one_chunk->box_offset += top * page_row_bytes(page);
        return;
    }
    for (piece *one = pieces; one < pieces + one_chunk->piece_count; one++)
        one->first_row -= (uint32_t)top;
    one_chunk->extent.rows = bottom - top;
    one_chunk->capacity = (bottom - top) * page_row_bytes(page);
    size_t across = divide_up(page->width, page->chunk_width);
    one_chunk->box.top += (uint32_t)(one_chunk->number / across * page->chunk_height);
    one_chunk->box.left += (uint32_t)(one_chunk->number % across * page->chunk_width);
}

picture chunk_picture(const chunk *one_chunk, const image_facts *facts, bool luma, uint64_t output)
{
    const file_page *page = one_chunk->place.page;
    uint8_t samples = (uint8_t)facts->samples, size = page->bits > 8 ? 2 : 1;
    picture plan = {.height = facts->height,
                    .width = facts->width,
                    .colour = {.samples = luma && facts->has_luma ? 1 : samples,
                               .channels = samples,
                               .bits = 8 * size,
                               .inverted = facts->inverted},
                    .target = {output + one_chunk->box_offset, (int64_t)page_row_bytes(page),
                               (int64_t)samples * size, size, size == 2 ? WPX_UINT16 : WPX_UINT8,
                               size}};
    if (one_chunk->box.width > 0)
        picture_set_box(&plan, one_chunk->box);
    return plan;
}

static void tell_images(read_call *call, const chunk *one_chunk, const piece *pieces,
                        const wpx_error *cause, bool salvaged)
{
    for (size_t i = 0; i < one_chunk->piece_count; i++) {
        size_t index = ((slice_read *)pieces[i].owner)->index;
        if (salvaged && call->batch->items[index].damaged)
            continue;
        wpx_error error = *cause;
        if (one_chunk->place.page->chunk_name)
            error_set(&error, cause->status, "page %" PRIu64 ", %s %" PRIu64 ": %s",
                      one_chunk->place.number, one_chunk->place.page->chunk_name, one_chunk->number,
                      cause->message);
        if (one_chunk->place.member)
            error_prefix(&error, one_chunk->place.member);
        error.os_error = cause->os_error;
        (salvaged ? call_warn : call_fail)(call, index, &error);
    }
}

void chunk_warn(read_call *call, const chunk *one_chunk, const piece *pieces,
                const wpx_error *cause)
{
    tell_images(call, one_chunk, pieces, cause, true);
}

bool chunk_report(read_call *call, const chunk *one_chunk, const piece *pieces,
                  const wpx_error *cause)
{
    /* If the only chunk of a file of one image fails, salvage has nothing to return. */
    bool salvaged = call->request.options.salvage && cause->status == WPX_ERROR_CORRUPT &&
                    !one_chunk->place.page->image;
    tell_images(call, one_chunk, pieces, cause, salvaged);
    return salvaged;
}

bool chunk_is_wanted(const read_call *call, const chunk *one_chunk, const piece *pieces)
{
    if (!call_any_failed(call))
        return true;
    for (size_t i = 0; i < one_chunk->piece_count; i++)
        if (!call->batch->items[((const slice_read *)pieces[i].owner)->index].error)
            return true;
    return false;
}

static wpx_status read_stored(const chunk *one_chunk, uint8_t *to, wpx_error *error)
{
    chunk_stream stream;
    chunk_stream_open(one_chunk, FOR_LIBRARY, &stream);
    wpx_status status = source_read(&stream.source, 0, one_chunk->range.size, to, error);
    source_close(&stream.source);
    TRY(status);
    if (one_chunk->place.page->reversed_bits)
        cpu_reverse_bits(to, one_chunk->range.size);
    return WPX_OK;
}

static wpx_status decompress(const read_call *call, const chunk *one_chunk, const uint8_t *input,
                             uint8_t *output, wpx_error *error)
{
    const file_page *page = one_chunk->place.page;
    cpu_chunk work = {.page = page,
                      .input = input,
                      .number = one_chunk->number,
                      .input_bytes = one_chunk->range.size,
                      .output = output,
                      .rows = one_chunk->extent.rows,
                      .columns = one_chunk->extent.columns,
                      .box = one_chunk->box,
                      .salvage = call->request.options.salvage,
                      .strict = call->request.options.strict,
                      .luma = chunk_wants_luma(call, page),
                      .options = &call->request.options,
                      .max_scans = work_limit_most_scans(&call->request, (size_t)page->chunk_width *
                                                                             page->chunk_height)};
    const cpu_codec *library = &codec_table[page->codec].cpu;
    if (page->list_ranges) {
        work.output += one_chunk->box_offset;
        return cpu_chunk_decode(library, &work, error);
    }
    if (!input && source_in_memory(page->source) && !page->reversed_bits && !one_chunk->slat_count)
        work.input = page->source->data + one_chunk->range.offset;
    if (work.input)
        return cpu_chunk_decode(library, &work, error);
    uint8_t *stored = malloc(one_chunk->range.size);
    work.input = stored;
    wpx_status status = stored ? read_stored(one_chunk, stored, error) : FAIL_MEMORY(error);
    if (status == WPX_OK)
        status = cpu_chunk_decode(library, &work, error);
    free(stored);
    return status;
}

bool chunk_decode(read_call *call, const chunk *one_chunk, const piece *pieces,
                  const uint8_t *stored, uint8_t *output)
{
    wpx_error error;
    error_clear(&error);
    wpx_status status = WPX_OK;
    if (!one_chunk->is_band)
        status = decompress(call, one_chunk, stored, output, &error);
    else if (stored)
        memcpy(output, stored, one_chunk->range.size);
    else
        status = read_stored(one_chunk, output, &error);
    if (status != WPX_OK)
        chunk_report(call, one_chunk, pieces, &error);
    else if (error.status != WPX_OK)
        chunk_warn(call, one_chunk, pieces, &error);
    return status == WPX_OK;
}

place_job chunk_place_job(const piece *one_piece, uint64_t rows)
{
    place_job job = one_piece->job;
    if (one_piece->place.page) {
        size_t pitch = page_row_bytes(one_piece->place.page);
        job.from = rows + one_piece->first_row * pitch;
        job.from_row = one_piece->row_step * pitch;
    }
    return job;
}

static void read_to_host(read_call *call, const chunk *one_chunk, const piece *pieces,
                         const uint8_t *stored)
{
    const file_page *page = one_chunk->place.page;
    uint8_t *rows = page ? malloc(one_chunk->capacity) : NULL;
    if (page && !rows) {
        wpx_error error;
        (void)FAIL_MEMORY(&error);
        chunk_report(call, one_chunk, pieces, &error);
        return;
    }
    bool decoded = page && chunk_decode(call, one_chunk, pieces, stored, rows);
    if (decoded && page_sums_in_place(page)) {
        predictor_job job = page_predictor(page, one_chunk->extent.rows);
        job.data = (uintptr_t)rows;
        cpu_undo_predictor(&job);
    }
    bool wanted = decoded || chunk_is_wanted(call, one_chunk, pieces);
    for (size_t i = 0; wanted && i < one_chunk->piece_count; i++) {
        piece one_piece = pieces[i];
        if (page && !decoded && ((const slice_read *)one_piece.owner)->zeroed)
            continue;
        /* Zeroing the rows instead would touch as much memory as a damaged page claims. */
        if (page && !decoded)
            piece_fill(&one_piece, page->dtype, 0);
        place_job job = chunk_place_job(&one_piece, (uintptr_t)rows);
        cpu_place_rows(&job, &call->request.table);
    }
    free(rows);
}

const chunk *chunks_end_of_neighbours(const chunk *first, const chunk *end, size_t most)
{
    const chunk *next = first + 1;
    const file_page *page = first->place.page;
    while (page && !page->list_ranges && !source_in_memory(page->source) && next < end &&
           next->place.page && next->place.page->source == page->source && !page->reversed_bits &&
           !next->place.page->reversed_bits && !first->slat_count && !next->slat_count &&
           next->range.offset - (next[-1].range.offset + next[-1].range.size) <= WIDEST_GAP &&
           next->range.offset + next->range.size - first->range.offset <= most)
        next++;
    return next;
}

void chunks_decode(read_call *call, const chunk_list *list, size_t first, size_t end,
                   uint8_t *staged)
{
    for (const chunk *one_chunk = list->chunks + first; one_chunk < list->chunks + end;) {
        const chunk *after = chunks_end_of_neighbours(one_chunk, list->chunks + end, SIZE_MAX);
        size_t offset = one_chunk->range.offset,
               size = after[-1].range.offset + after[-1].range.size - offset;
        /* If this fails, each chunk is read by itself, and gets its own error. */
        uint8_t *bytes = after - one_chunk > 1 ? malloc(size) : NULL;
        bool fetched = bytes && source_read(one_chunk->place.page->source, offset, size, bytes,
                                            NULL) == WPX_OK;
        for (; one_chunk < after; one_chunk++) {
            const piece *pieces = chunk_pieces(list, one_chunk);
            const uint8_t *stored = fetched ? bytes + (one_chunk->range.offset - offset) : NULL;
            if (!chunk_is_wanted(call, one_chunk, pieces))
                continue;
            if (!staged)
                read_to_host(call, one_chunk, pieces, stored);
            else if (one_chunk->place.page &&
                     !chunk_decode(call, one_chunk, pieces, stored, staged + one_chunk->staged) &&
                     chunk_is_wanted(call, one_chunk, pieces))
                memset(staged + one_chunk->staged, 0, one_chunk->capacity);
        }
        free(bytes);
    }
}
