#include "run/chunks/chunk.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "cpu/chunks/decode.h"
#include "cpu/rows.h"

static bool grow(void **items, size_t *room, size_t wanted, size_t size)
{
    if (wanted <= *room)
        return true;
    size_t more = max_size(max_size(wanted, 4 * *room), 16);
    void *grown = realloc(*items, multiply_saturating(more, size));
    if (grown) {
        *items = grown;
        *room = more;
    }
    return grown != NULL;
}

wpx_status chunk_list_add_piece(chunk_list *list, const piece *added, wpx_error *error)
{
    if (!grow((void **)&list->pieces, &list->piece_room, list->piece_count + 1, sizeof *added))
        return FAIL_MEMORY(error);
    list->pieces[list->piece_count++] = *added;
    return WPX_OK;
}

wpx_status chunk_list_add(chunk_list *list, const chunk *added, const piece *pieces,
                          wpx_error *error)
{
    if (!grow((void **)&list->chunks, &list->room, list->count + 1, sizeof *added))
        return FAIL_MEMORY(error);
    size_t first = list->piece_count;
    for (size_t i = 0; i < added->piece_count; i++)
        TRY(chunk_list_add_piece(list, &pieces[i], error));
    list->chunks[list->count] = *added;
    list->chunks[list->count++].first_piece = first;
    return WPX_OK;
}

void chunk_list_free(chunk_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->chunks[i].jpeg);
    free(list->chunks);
    free(list->pieces);
    *list = (chunk_list){0};
}

bool chunk_report(read_call *call, const chunk *at, const piece *pieces, const wpx_error *cause)
{
    bool salvaged = call->request.options.salvage && cause->status == WPX_ERROR_CORRUPT;
    for (size_t i = 0; i < at->piece_count; i++) {
        wpx_error error = *cause;
        if (!at->place.page->whole_jpeg)
            error_set(&error, cause->status, "page %" PRIu64 ", %s %" PRIu64 ": %s",
                      at->place.number, at->place.page->tiled ? "tile" : "strip", at->number,
                      cause->message);
        error.os_error = cause->os_error;
        (salvaged ? call_warn : call_fail)(call, ((cutout *)pieces[i].owner)->index, &error);
    }
    return salvaged;
}

static wpx_status read_stored(const chunk *at, uint8_t *to, wpx_error *error)
{
    TRY(source_read(at->place.page->source, at->range.offset, at->range.size, to, error));
    if (at->place.page->reversed_bits)
        cpu_reverse_bits(to, at->range.size);
    return WPX_OK;
}

static wpx_status decompress(const read_call *call, const chunk *at, uint8_t *output,
                             wpx_error *error)
{
    const tiff_page *page = at->place.page;
    cpu_chunk work = {.page = page,
                      .number = at->number,
                      .input_bytes = at->range.size,
                      .output = output,
                      .rows = at->extent.rows,
                      .columns = at->extent.columns,
                      .salvage = call->request.options.salvage,
                      .max_scans = call->request.options.max_scans};
    TRY(cpu_chunk_check(page, error));
    if (!page->source->path && !page->reversed_bits) {
        work.input = page->source->data + at->range.offset;
        return cpu_chunk_decode(&work, error);
    }
    uint8_t *stored = malloc(at->range.size);
    work.input = stored;
    wpx_status status = stored ? read_stored(at, stored, error) : FAIL_MEMORY(error);
    if (status == WPX_OK)
        status = cpu_chunk_decode(&work, error);
    free(stored);
    return status;
}

void chunk_decode(read_call *call, const chunk *at, const piece *pieces, uint8_t *output)
{
    wpx_error error;
    error_clear(&error);
    wpx_status status =
        at->is_band ? read_stored(at, output, &error) : decompress(call, at, output, &error);
    if (error.status != WPX_OK)
        chunk_report(call, at, pieces, &error);
    if (status != WPX_OK)
        memset(output, 0, at->extent.rows * page_row_bytes(at->place.page));
}

place_job chunk_place_job(const piece *part, uint64_t rows)
{
    place_job job = part->job;
    if (part->place.page) {
        size_t pitch = page_row_bytes(part->place.page);
        job.from = rows + part->first_row * pitch;
        job.from_row = part->row_step * pitch;
    }
    return job;
}
