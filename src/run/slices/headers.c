#include "run/slices/headers.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "run/slices/state.h"
#include "source/device.h"

#define GROUP_SIZE 512
#define HEADERS_PER_STEP 8

/* Refuses an image that write_pixels cannot put into the chunk's rows. */
static wpx_status check_fit(const chunk *at, const image_facts *facts, wpx_error *error)
{
    const file_page *page = at->place.page;
    size_t rows = at->capacity / page_row_bytes(page);
    if (page->bits == 8 && facts->samples == page->samples && facts->width >= at->extent.columns &&
        facts->width <= page->chunk_width && facts->height >= at->extent.rows &&
        facts->height <= 2 * rows + 256)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_UNSUPPORTED,
                "the kernels do not take this %d-bit %s %s of %u x %u x %u, and the fallback is "
                "turned off",
                facts->bits, facts->compression, codec_traits_of[facts->codec].title, facts->height,
                facts->width, facts->samples);
}

static wpx_status measure(const header_group *group, const chunk *at, const excerpt *known,
                          image_chunk *image, wpx_error *error)
{
    const file_page *page = at->place.page;
    image_parser *parse = codec_table[page->codec].cpu.image->parse;
    byte_source stream;
    source_slice(page->source, at->range.offset, at->range.size, &stream);
    wpx_status status = source_keep_excerpts(&stream, known, error);
    if (status == WPX_OK)
        status = parse(&stream, page->setup, PARSE_FOR_KERNELS, &image->header, error);
    source_close(&stream);
    TRY(status);
    picture plan = chunk_picture(page, &image->header.facts, false, 0);
    TRY(decode_measure(group->call, &image->header, &plan, group->list.count, &image->load,
                       &image->staged_bytes, error));
    return check_fit(at, &image->header.facts, error);
}

/* Sets at->image if the kernels can decode the chunk, and otherwise says why not. */
static wpx_status parse_chunk(const header_group *group, chunk *at, const excerpt *known,
                              wpx_error *error)
{
    image_chunk *image = malloc(sizeof *image);
    wpx_status status = image ? measure(group, at, known, image, error) : FAIL_MEMORY(error);
    if (status != WPX_OK) {
        free(image);
        return status;
    }
    at->capacity =
        max_size(at->capacity, image->header.facts.height * page_row_bytes(at->place.page));
    at->image = image;
    return WPX_OK;
}

static void parse_step(void *context, size_t step)
{
    const header_group *group = context;
    const chunk_list *list = &group->list;
    size_t end = min_size((step + 1) * HEADERS_PER_STEP, list->count);
    for (size_t i = step * HEADERS_PER_STEP; i < end; i++)
        parse_chunk(group, &list->chunks[i], gathered_at(&group->excerpts, i), NULL);
}

/* Of the chunks that lie on the first GPU that has any. */
static wpx_status gather_excerpts(slice_scheduler *scheduler, header_group *group, wpx_error *error)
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
    return gpu ? gather_files(scheduler->all, gpu, files, count, count, &group->excerpts, error)
               : WPX_OK;
}

static void await_headers(header_group *group)
{
    pool_finish(&group->steps);
    gathered_free(&group->excerpts);
}

static wpx_status send_on(slice_scheduler *scheduler, header_group *group, wpx_error *error)
{
    chunk_list *list = &group->list;
    await_headers(group);
    for (size_t i = 0; i < list->count; i++)
        if (list->chunks[i].image)
            claim_lines(list->chunks[i].image, offsetof(image_chunk, header));
    for (size_t i = 0; i < list->count; i++) {
        chunk *at = &list->chunks[i];
        piece *pieces = &list->pieces[at->first_piece];
        /* The rare one that was refused is parsed again, for the reason. */
        wpx_error obstacle;
        if (at->image || parse_chunk(group, at, NULL, &obstacle) == WPX_OK)
            TRY(route_to_kernels(scheduler, at, pieces, error));
        else
            TRY(route_to_cpu(scheduler, at, pieces, &obstacle, error));
    }
    list->count = list->piece_count = 0;
    return WPX_OK;
}

static wpx_status take_turns(slice_scheduler *scheduler, wpx_error *error)
{
    header_groups *waiting = &scheduler->unparsed;
    header_group *full = &waiting->groups[waiting->filling];
    TRY(gather_excerpts(scheduler, full, error));
    full->call = scheduler->call;
    full->steps = (task){.run = parse_step,
                         .context = full,
                         .steps = divide_up(full->list.count, HEADERS_PER_STEP),
                         .owner = scheduler->call};
    (full->steps.steps == 1 ? pool_run : pool_post)(&full->steps);
    waiting->filling = !waiting->filling;
    return send_on(scheduler, &waiting->groups[waiting->filling], error);
}

wpx_status headers_add(slice_scheduler *scheduler, const chunk *at, const piece *pieces,
                       wpx_error *error)
{
    chunk_list *list = &scheduler->unparsed.groups[scheduler->unparsed.filling].list;
    TRY(chunk_list_add(list, at, pieces, error));
    return list->count < GROUP_SIZE ? WPX_OK : take_turns(scheduler, error);
}

wpx_status headers_drain(slice_scheduler *scheduler, wpx_error *error)
{
    TRY(take_turns(scheduler, error));
    return take_turns(scheduler, error);
}

void headers_free(header_groups *waiting)
{
    for (size_t i = 0; i < COUNT_OF(waiting->groups); i++) {
        await_headers(&waiting->groups[i]);
        chunk_list_free(&waiting->groups[i].list);
    }
}
