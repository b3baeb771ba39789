/* Parses the headers of chunks whose streams are images, and picks each chunk's route. */
#include "run/slices/headers.h"

#include "base/bytes.h"
#include "base/error.h"
#include "run/slices/slats.h"
#include "run/slices/state.h"
#include "source/device.h"

/* Where the host has to find each chunk's boxes, smaller sets give the GPU its first work soon. */
#define BOX_SET_SIZE 64
#define HEADERS_PER_STEP 8

/* Refuses an image that write_pixels cannot put into the chunk's rows. */
static wpx_status check_fit(const chunk *one_chunk, const image_facts *facts, wpx_error *error)
{
    const file_page *page = one_chunk->place.page;
    size_t rows = one_chunk->capacity / page_row_bytes(page);
    bool same_size = facts->dtype == page->dtype || (facts->dtype == WPX_UINT8 && page->bits == 8);
    if (same_size && facts->samples == page->samples && facts->width >= one_chunk->extent.columns &&
        facts->width <= page->chunk_width && facts->height >= one_chunk->extent.rows &&
        facts->height <= 2 * rows + 256)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_UNSUPPORTED,
                "the kernels do not take this %d-bit %s %s of %u x %u x %u, and the fallback is "
                "turned off",
                facts->bits, facts->compression, codec_traits_of[facts->codec].title, facts->height,
                facts->width, facts->samples);
}

static wpx_status measure_stream(const header_set *set, const chunk *one_chunk, byte_source *stream,
                                 image_chunk *image, wpx_error *error)
{
    const file_page *page = one_chunk->place.page;
    const codec *coding = &codec_table[page->codec];
    const image_facts *facts = &image->header.facts;
    TRY(parse_page_image(coding->cpu.image->parse, page, stream, PARSE_FOR_KERNELS, &image->header,
                         error));
    /* A box must lie within its image. Other codecs' own reasons to decline say more. */
    if (page_decodes_boxes(page) && !page->list_ranges)
        TRY(check_fit(one_chunk, facts, error));
    picture plan = chunk_picture(one_chunk, facts, false, 0);
    TRY(decode_measure(set->call, stream, &image->header, &plan, set->list.count, &image->load,
                       &image->staged_bytes, error));
    return page_decodes_boxes(page) ? WPX_OK : check_fit(one_chunk, facts, error);
}

static wpx_status measure(const header_set *set, const chunk *one_chunk, const excerpt *known,
                          image_chunk *image, wpx_error *error)
{
    chunk_stream stream;
    chunk_stream_open(one_chunk, FOR_PARSER, &stream);
    wpx_status status =
        source_keep_excerpts(&stream.source, one_chunk->slat_count ? NULL : known, error);
    if (status == WPX_OK)
        status = measure_stream(set, one_chunk, &stream.source, image, error);
    source_close(&stream.source);
    return status;
}

/* Sets the chunk's `image` if the kernels can decode the chunk, and otherwise says why not. */
static wpx_status parse_chunk(header_set *set, size_t number, const excerpt *known,
                              wpx_error *error)
{
    chunk *one_chunk = &set->list.chunks[number];
    image_chunk *image = set->rooms[number];
    TRY(image ? measure(set, one_chunk, known, image, error) : FAIL_MEMORY(error));
    set->rooms[number] = NULL;
    const file_page *page = one_chunk->place.page;
    if (!page_decodes_boxes(page))
        one_chunk->capacity =
            max_size(one_chunk->capacity, image->header.facts.height * page_row_bytes(page));
    one_chunk->image = image;
    return WPX_OK;
}

static void parse_step(void *context, size_t step)
{
    header_set *set = context;
    size_t end = min_size((step + 1) * HEADERS_PER_STEP, set->list.count);
    for (size_t i = step * HEADERS_PER_STEP; i < end; i++) {
        claim_lines(set->rooms[i], IMAGE_CHUNK_USUAL_BYTES);
        parse_chunk(set, i, gathered_at(&set->excerpts, i), NULL);
    }
}

/* Fetches the headers of the chunks that lie on the first GPU that has any. */
static wpx_status gather_excerpts(slice_scheduler *scheduler, header_set *set, wpx_error *error)
{
    gather_job files[HEADER_SET_SIZE];
    gpu_context *gpu = NULL;
    size_t count = set->list.count;
    for (size_t i = 0; i < count; i++) {
        const chunk *one_chunk = &set->list.chunks[i];
        const byte_source *source = one_chunk->place.page->source;
        gpu_context *own = one_chunk->slat_count ? NULL : source->gpu;
        gpu = gpu ? gpu : own;
        files[i] = (gather_job){(uintptr_t)source->data + one_chunk->range.offset,
                                gpu && gpu == own ? one_chunk->range.size : 0};
    }
    return gpu ? gather_files(scheduler->waves, gpu, files, count, count, &set->excerpts, error)
               : WPX_OK;
}

static void await_headers(header_set *set)
{
    pool_finish(&set->steps);
    gathered_free(&set->excerpts);
}

static wpx_status send_on(slice_scheduler *scheduler, header_set *set, wpx_error *error)
{
    chunk_list *list = &set->list;
    await_headers(set);
    for (size_t i = 0; i < list->count; i++)
        if (list->chunks[i].image)
            claim_lines(list->chunks[i].image, offsetof(image_chunk, header));
    for (size_t i = 0; i < list->count; i++) {
        chunk *one_chunk = &list->chunks[i];
        piece *pieces = chunk_pieces(list, one_chunk);
        /* The rare chunk that was refused is parsed again, for the reason. */
        wpx_error obstacle;
        if (one_chunk->image || parse_chunk(set, i, NULL, &obstacle) == WPX_OK)
            TRY(route_to_kernels(scheduler, one_chunk, pieces, error));
        else
            TRY(route_to_cpu(scheduler, one_chunk, pieces, &obstacle, error));
    }
    list->count = list->piece_count = 0;
    return WPX_OK;
}

static wpx_status take_turns(slice_scheduler *scheduler, wpx_error *error)
{
    header_sets *waiting = &scheduler->unparsed;
    header_set *full = &waiting->sets[waiting->filling];
    TRY(gather_excerpts(scheduler, full, error));
    for (size_t i = 0; i < full->list.count; i++)
        full->rooms[i] = full->rooms[i] ? full->rooms[i] : stock_take(&scheduler->stock);
    full->rooms_used = max_size(full->rooms_used, full->list.count);
    full->call = scheduler->call;
    full->steps = (task){.run = parse_step,
                         .context = full,
                         .steps = divide_up(full->list.count, HEADERS_PER_STEP),
                         .owner = scheduler->call};
    (full->steps.steps == 1 ? pool_run : pool_post)(&full->steps);
    waiting->filling = !waiting->filling;
    return send_on(scheduler, &waiting->sets[waiting->filling], error);
}

wpx_status headers_add(slice_scheduler *scheduler, const chunk *one_chunk, const piece *pieces,
                       wpx_error *error)
{
    chunk_list *list = &scheduler->unparsed.sets[scheduler->unparsed.filling].list;
    TRY(chunk_list_add(list, one_chunk, pieces, error));
    bool full =
        list->count >= (page_decodes_boxes(one_chunk->place.page) ? BOX_SET_SIZE : HEADER_SET_SIZE);
    return full ? take_turns(scheduler, error) : WPX_OK;
}

wpx_status headers_drain(slice_scheduler *scheduler, wpx_error *error)
{
    TRY(take_turns(scheduler, error));
    return take_turns(scheduler, error);
}

void headers_free(slice_scheduler *scheduler)
{
    for (size_t i = 0; i < COUNT_OF(scheduler->unparsed.sets); i++) {
        header_set *set = &scheduler->unparsed.sets[i];
        await_headers(set);
        chunk_list_free(&set->list);
        for (size_t j = 0; j < set->rooms_used; j++)
            stock_return(&scheduler->stock, set->rooms[j]);
    }
}
