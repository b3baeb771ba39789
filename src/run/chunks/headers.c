#include "run/chunks/headers.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "run/chunks/state.h"
#include "source/device.h"

#define GROUP_SIZE 512
#define HEADERS_PER_STEP 8

/* The parser takes the start marker for granted. */
static wpx_status check_jpeg_start(byte_source *stream, wpx_error *error)
{
    const uint8_t *bytes;
    size_t size;
    TRY(source_peek(stream, 0, 2, &bytes, &size, error));
    if (size < 2 || bytes[0] != 0xff || bytes[1] != 0xd8)
        return FAIL(error, WPX_ERROR_CORRUPT, "its JPEG is damaged: it has no start marker");
    return WPX_OK;
}

/* Leaves at->jpeg set if the kernels can decode the chunk, and otherwise says why not. */
static wpx_status parse_jpeg(const header_group *group, chunk *at, const excerpt *known,
                             wpx_error *error)
{
    const tiff_page *page = at->place.page;
    jpeg_chunk *jpeg = malloc(sizeof *jpeg);
    if (!jpeg)
        return FAIL_MEMORY(error);
    jpeg_header *header = &jpeg->header;
    byte_source stream;
    source_slice(page->source, at->range.offset, at->range.size, &stream);
    wpx_status status = source_keep_excerpts(&stream, known, error);
    if (status == WPX_OK)
        status = check_jpeg_start(&stream, error);
    if (status == WPX_OK)
        status = jpeg_parse_after_tables(&stream, page->jpeg_tables, page->jpeg_tables_size,
                                         JPEG_READ_SCANS, header, error);
    source_close(&stream);
    if (status == WPX_OK) {
        header->colour = page_jpeg_colour(page, header);
        size_t rows = at->capacity / page_row_bytes(page);
        bool suits = header->scans_known && page->bits == 8 &&
                     header->component_count == page->samples &&
                     header->width >= at->extent.columns && header->width <= page->chunk_width &&
                     header->height >= at->extent.rows && header->height <= 2 * rows + 256 &&
                     (header->colour != JPEG_YCCK || page->whole_jpeg);
        pixel_box whole = {0, 0, header->height, header->width};
        if (suits &&
            jpeg_measure(header, &group->gpu->traits, group->list.count, whole, &jpeg->load)) {
            at->capacity = max_size(rows, header->height) * page_row_bytes(page);
            jpeg->staged_bytes = jpeg_staged_bytes(header);
            jpeg->pixel_blocks =
                pixel_blocks(&(picture){.height = header->height, .width = header->width});
            at->jpeg = jpeg;
            return WPX_OK;
        }
        status = FAIL(error, WPX_ERROR_UNSUPPORTED,
                      "the kernels do not take this %d-bit %s JPEG of %u x %u x %d, and the "
                      "fallback is turned off",
                      header->bits, jpeg_process_name(header), header->height, header->width,
                      header->component_count);
    }
    free(jpeg);
    return status;
}

static void parse_step(void *context, size_t step)
{
    const header_group *group = context;
    const chunk_list *list = &group->list;
    size_t end = min_size((step + 1) * HEADERS_PER_STEP, list->count);
    for (size_t i = step * HEADERS_PER_STEP; i < end; i++)
        parse_jpeg(group, &list->chunks[i], gathered_at(&group->excerpts, i), NULL);
}

/* Of the chunks that lie on the first GPU that has any. */
static wpx_status gather_excerpts(chunk_reader *reader, header_group *group, wpx_error *error)
{
    gather_job files[GROUP_SIZE];
    gpu_context *gpu = NULL;
    size_t count = group->list.count;
    for (size_t i = 0; i < count; i++) {
        const chunk *at = &group->list.chunks[i];
        const byte_source *source = at->place.page->source;
        gpu = gpu ? gpu : source->gpu;
        files[i] = (gather_job){(uintptr_t)source->data + at->range.offset,
                                gpu && gpu == source->gpu ? at->range.size : 0};
    }
    return gpu ? gather_files(reader->all, gpu, files, count, count, &group->excerpts, error)
               : WPX_OK;
}

static void await_headers(header_group *group)
{
    pool_finish(&group->steps);
    gathered_free(&group->excerpts);
}

static wpx_status send_on(chunk_reader *reader, header_group *group, wpx_error *error)
{
    chunk_list *list = &group->list;
    await_headers(group);
    for (size_t i = 0; i < list->count; i++)
        if (list->chunks[i].jpeg)
            claim_lines(list->chunks[i].jpeg, offsetof(jpeg_chunk, header));
    for (size_t i = 0; i < list->count; i++) {
        chunk *at = &list->chunks[i];
        piece *pieces = &list->pieces[at->first_piece];
        /* The rare one that was refused is parsed again, for the reason. */
        wpx_error obstacle;
        if (at->jpeg || parse_jpeg(group, at, NULL, &obstacle) == WPX_OK)
            TRY(route_to_kernels(reader, at, pieces, error));
        else
            TRY(route_to_cpu(reader, at, pieces, &obstacle, error));
    }
    list->count = list->piece_count = 0;
    return WPX_OK;
}

static wpx_status take_turns(chunk_reader *reader, wpx_error *error)
{
    header_groups *waiting = &reader->unparsed;
    header_group *full = &waiting->groups[waiting->filling];
    TRY(gather_excerpts(reader, full, error));
    full->gpu = reader->call->gpu;
    full->steps = (task){.run = parse_step,
                         .context = full,
                         .steps = divide_up(full->list.count, HEADERS_PER_STEP),
                         .owner = reader->call};
    (full->steps.steps == 1 ? pool_run : pool_post)(&full->steps);
    waiting->filling = !waiting->filling;
    return send_on(reader, &waiting->groups[waiting->filling], error);
}

wpx_status headers_add(chunk_reader *reader, const chunk *at, const piece *pieces, wpx_error *error)
{
    chunk_list *list = &reader->unparsed.groups[reader->unparsed.filling].list;
    TRY(chunk_list_add(list, at, pieces, error));
    return list->count < GROUP_SIZE ? WPX_OK : take_turns(reader, error);
}

wpx_status headers_drain(chunk_reader *reader, wpx_error *error)
{
    TRY(take_turns(reader, error));
    return take_turns(reader, error);
}

void headers_free(header_groups *waiting)
{
    for (size_t i = 0; i < COUNT_OF(waiting->groups); i++) {
        await_headers(&waiting->groups[i]);
        chunk_list_free(&waiting->groups[i].list);
    }
}
