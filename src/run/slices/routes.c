/* Picks each chunk's route, and fills a wave for each decoder. */
#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "gpu/chunks/jobs.h"
#include "run/slices/runs.h"
#include "run/slices/state.h"
#include "source/remote/store.h"

/* A wave's share of pinned memory and of GPU memory. The first ones are smaller, so that the GPU
 * gets its first work soon. */
#define WAVE_PINNED (16 * MIB)
#define WAVE_DEVICE_RATIO 4
#define SMALLER_WAVES 2

#define RUNS_PER_WAVE 64

/* Where a chunk takes few blocks, a wave of fewer chunks than this may have twice the size. */
#define STREAMS_WANTED 48

static size_t wave_pinned(void)
{
    return waves_scale_size(WAVE_PINNED, 1 + WAVE_DEVICE_RATIO);
}

static wpx_status land_faulty(slice_scheduler *scheduler, const chunk *whole, size_t stream,
                              const piece *pieces, const wpx_error *cause, wpx_error *error)
{
    chunk one_chunk = whole->run ? run_strip(whole, stream) : *whole;
    piece one_piece = whole->run ? run_piece(pieces, stream) : *pieces;
    pieces = whole->run ? &one_piece : pieces;
    /* The kernels have written what they could of a damaged image. */
    if (codec_table[one_chunk.place.page->codec].image_kernels &&
        pixel_salvages(&scheduler->plain)) {
        chunk_warn(scheduler->call, &one_chunk, pieces, cause);
        return WPX_OK;
    }
    if (scheduler->call->request.options.no_fallback &&
        !chunk_report(scheduler->call, &one_chunk, pieces, cause))
        return WPX_OK;
    pieces_hold(pieces, one_chunk.piece_count);
    return chunk_list_add(&scheduler->faulty, &one_chunk, pieces, error);
}

static wpx_status land(wave *base, bool sound, wpx_error *error)
{
    slice_wave *one_wave = (slice_wave *)base;
    wpx_status status = WPX_OK;
    slice_wave_return_headers(one_wave, &((slice_scheduler *)one_wave->owner)->stock);
    /* Claims the cache lines in a loop of its own, so that the misses overlap. */
    for (size_t i = 0; i < one_wave->list.piece_count; i++)
        claim_lines(one_wave->list.pieces[i].owner, sizeof(slice_read));
    for (size_t i = 0; i < one_wave->list.count && sound && status == WPX_OK; i++) {
        const chunk *one_chunk = &one_wave->list.chunks[i];
        const piece *pieces = chunk_pieces(&one_wave->list, one_chunk);
        wpx_error cause;
        for (size_t stream = 0; stream < chunk_streams(one_chunk) && status == WPX_OK; stream++)
            if (slice_wave_fault(one_wave, one_chunk, stream, &cause))
                status = land_faulty(one_wave->owner, one_chunk, stream, pieces, &cause, error);
        pieces_drop(pieces, one_chunk->piece_count);
    }
    slice_wave_free(one_wave);
    return status;
}

static wpx_status start_wave(slice_scheduler *scheduler, int kind, bool now, wpx_error *error)
{
    if (scheduler->filling[kind])
        TRY(slice_wave_start(scheduler->filling[kind], scheduler->waves, now, error));
    scheduler->waves_started += scheduler->filling[kind] != NULL;
    scheduler->filling[kind] = NULL;
    return WPX_OK;
}

static bool is_hybrid(const chunk *one_chunk)
{
    return one_chunk->image && one_chunk->image->load.coded.hybrid;
}

static bool is_direct(const slice_scheduler *scheduler, codec_id codec, const chunk *one_chunk,
                      const piece *pieces)
{
    const byte_source *source =
        one_chunk->place.page && codec != CODEC_ON_CPU ? one_chunk->place.page->source : NULL;
    return source && !is_hybrid(one_chunk) && !one_chunk->slat_count &&
           (source->gpu == scheduler->call->gpu || (scheduler->any_through_cufile && source->path &&
                                                    ((slice_read *)pieces->owner)->through_cufile));
}

/* How much pinned memory the wave that is being filled may take. */
static size_t wave_room(const slice_scheduler *scheduler, const slice_wave *one_wave)
{
    size_t halvings = SMALLER_WAVES - min_size(scheduler->waves_started, SMALLER_WAVES);
    if (one_wave && one_wave->decode.coded.long_running) {
        size_t whole = waves_scale_size(one_wave->decode.kernels->long_wave_factor * WAVE_PINNED,
                                        WAVE_DEVICE_RATIO);
        /* A sixteenth is left for pinned memory, so that four such waves fit under the cap. */
        return (whole - whole / 16) >> halvings;
    }
    bool sparse =
        one_wave && codec_table[one_wave->codec].few_blocks && one_wave->streams < STREAMS_WANTED;
    size_t usual = waves_scale_size((sparse ? 2 : 1) * WAVE_PINNED, 1 + WAVE_DEVICE_RATIO);
    return usual >> halvings;
}

/* `need` is the chunk's need in a wave that is not direct. */
static wpx_status add_to_wave(slice_scheduler *scheduler, codec_id codec, chunk *one_chunk,
                              const piece *pieces, scratch_need need, wpx_error *error)
{
    bool direct = is_direct(scheduler, codec, one_chunk, pieces);
    int kind = wave_kind(codec, one_chunk->image ? &one_chunk->image->load.coded : NULL, direct);
    if (direct)
        need = chunk_need(codec, true, one_chunk, pieces);
    scratch_need *filled = &scheduler->filled[kind];
    size_t most = wave_room(scheduler, scheduler->filling[kind]);
    if (filled->pinned + need.pinned > most ||
        filled->device + need.device > most * WAVE_DEVICE_RATIO)
        TRY(start_wave(scheduler, kind, false, error));
    slice_wave *one_wave = scheduler->filling[kind];
    if (!one_wave) {
        one_wave = scheduler->filling[kind] = slice_wave_make();
        if (!one_wave)
            return FAIL_MEMORY(error);
        one_wave->base.land = land;
        one_wave->owner = scheduler;
        one_wave->codec = codec;
        one_wave->direct = direct;
        one_wave->plain = &scheduler->plain;
        *filled = (scratch_need){min_size(SLICE_WAVE_OVERHEAD, most / 4),
                                 min_size(SLICE_WAVE_OVERHEAD, most)};
    }
    TRY(slice_wave_add(one_wave, one_chunk, pieces, error));
    one_chunk->image = NULL;
    one_chunk->run = NULL;
    filled->pinned += need.pinned;
    filled->device += need.device;
    return WPX_OK;
}

static bool fits(scratch_need need)
{
    return need.pinned + need.device + 2 * SLICE_WAVE_OVERHEAD <= scratch_limit();
}

static codec_id codec_for_rows(const slice_scheduler *scheduler)
{
    return scheduler->call->gpu ? CODEC_NONE : CODEC_ON_CPU;
}

static wpx_status await_bytes(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                              wpx_error *error)
{
    if (one_chunk->place.page && source_is_remote(one_chunk->place.page->source))
        return arrivals_add(scheduler, one_chunk, pieces, error);
    return route_arrived(scheduler, one_chunk, pieces, error);
}

/* Bytes that are not wanted are read all the same, up to this many for each row. */
#define MOST_WASTED (64 * KIB)

/* The bytes of a row that a piece needs: all of them, unless it is a small part of a long row. */
static byte_range needed_of_row(const piece *one_piece)
{
    const file_page *page = one_piece->place.page;
    const place_job *job = &one_piece->job;
    size_t pitch = page_row_bytes(page), element = page->bits / 8;
    size_t size = element * ((size_t)(job->columns - 1) * job->column_step +
                             (size_t)(job->samples - 1) * job->sample_step + 1);
    bool narrow = page->bits % 8 == 0 && page->predictor == 1 && size + MOST_WASTED < pitch;
    return narrow ? (byte_range){job->first * element, size} : (byte_range){0, pitch};
}

/* Routes the rows that a piece spans in an uncompressed chunk, a few at a time, so that only those
 * are read. A fill is cut into bands in the same way. */
static wpx_status route_bands(slice_scheduler *scheduler, const chunk *one_chunk,
                              const piece *whole, wpx_error *error)
{
    const file_page *page = whole->place.page;
    size_t pitch = page ? page_row_bytes(page) : 0, step = page ? whole->row_step : 1;
    size_t row_cost =
        page ? pitch * step
             : (size_t)whole->job.columns * whole->job.samples * whole->job.format.size;
    byte_range needed = page ? needed_of_row(whole) : (byte_range){0};
    /* Rows that lie far apart are read one by one. */
    size_t most = step * pitch - needed.size > MOST_WASTED
                      ? 1
                      : max_size(wave_pinned() / 16 / (row_cost + 8), 1);
    bool needless = !page && whole->job.fill == 0 && ((slice_read *)whole->owner)->zeroed;
    for (size_t done = 0; done < whole->job.rows && !needless; done += most) {
        piece one_piece = *whole;
        one_piece.first_row = 0;
        one_piece.job.rows = (uint32_t)min_size(most, whole->job.rows - done);
        one_piece.job.to += (uint64_t)((int64_t)done * one_piece.job.to_row);
        one_piece.job.first = needed.size < pitch ? 0 : one_piece.job.first;
        size_t rows = (one_piece.job.rows - 1) * step + 1, size = (rows - 1) * pitch + needed.size;
        chunk band = {.place = whole->place,
                      .number = one_chunk->number,
                      .range = {one_chunk->range.offset + (whole->first_row + done * step) * pitch +
                                    needed.offset,
                                size},
                      .extent = {rows, one_chunk->extent.columns},
                      .capacity = size,
                      .is_band = true,
                      .piece_count = 1};
        pieces_hold(&one_piece, 1);
        TRY(await_bytes(scheduler, &band, &one_piece, error));
    }
    pieces_drop(whole, 1);
    return WPX_OK;
}

static wpx_status route_zeros(slice_scheduler *scheduler, const chunk *one_chunk, piece *pieces,
                              wpx_error *error)
{
    for (size_t i = 0; i < one_chunk->piece_count; i++) {
        piece_fill(&pieces[i], one_chunk->place.page->dtype, 0);
        TRY(route_bands(scheduler, one_chunk, &pieces[i], error));
    }
    return WPX_OK;
}

/* What a slide's scanner left out takes the fill, if the request has one. */
static wpx_status route_sparse(slice_scheduler *scheduler, const chunk *one_chunk, piece *pieces,
                               wpx_error *error)
{
    const read_request *request = &scheduler->call->request;
    const file_page *page = one_chunk->place.page;
    for (piece *one_piece = pieces; one_piece < pieces + one_chunk->piece_count; one_piece++) {
        bool filled = request->options.has_fill && ((slice_read *)one_piece->owner)->is_slide;
        piece_fill(one_piece, page->dtype, filled ? request->fill : page->sparse_value);
        TRY(route_bands(scheduler, one_chunk, one_piece, error));
    }
    return WPX_OK;
}

wpx_status route_failed(slice_scheduler *scheduler, const chunk *one_chunk, piece *pieces,
                        const wpx_error *cause, wpx_error *error)
{
    if (chunk_report(scheduler->call, one_chunk, pieces, cause))
        return route_zeros(scheduler, one_chunk, pieces, error);
    pieces_drop(pieces, one_chunk->piece_count);
    return WPX_OK;
}

/* Routes an uncompressed chunk that ends too soon. `salvage` keeps its complete rows. */
static wpx_status route_cut_short(slice_scheduler *scheduler, const chunk *one_chunk, piece *pieces,
                                  wpx_error *error)
{
    static const wpx_error cause = {WPX_ERROR_CORRUPT, 0,
                                    "its data is truncated: it ends too soon"};
    if (!chunk_report(scheduler->call, one_chunk, pieces, &cause)) {
        pieces_drop(pieces, one_chunk->piece_count);
        return WPX_OK;
    }
    size_t complete = one_chunk->range.size / page_row_bytes(one_chunk->place.page);
    for (piece *one_piece = pieces; one_piece < pieces + one_chunk->piece_count; one_piece++) {
        size_t held =
            divide_up(complete - min_size(one_piece->first_row, complete), one_piece->row_step);
        piece lost = *one_piece;
        one_piece->job.rows = (uint32_t)min_size(held, one_piece->job.rows);
        lost.job.rows -= one_piece->job.rows;
        lost.job.to += (uint64_t)(one_piece->job.rows * lost.job.to_row);
        piece_fill(&lost, one_chunk->place.page->dtype, 0);
        pieces_hold(&lost, 1);
        TRY(route_bands(scheduler, one_chunk, one_piece, error));
        TRY(route_bands(scheduler, one_chunk, &lost, error));
    }
    return WPX_OK;
}

/* A chunk above the scratch cap is decoded into ordinary memory, and read from there as if it had
 * been stored uncompressed. */
static wpx_status route_through_host(slice_scheduler *scheduler, const chunk *one_chunk,
                                     piece *pieces, wpx_error *error)
{
    uint8_t *rows = malloc(one_chunk->capacity);
    wpx_error cause;
    if (!rows) {
        (void)FAIL_MEMORY(&cause);
        return route_failed(scheduler, one_chunk, pieces, &cause, error);
    }
    if (!chunk_decode(scheduler->call, one_chunk, pieces, NULL, rows)) {
        free(rows);
        if (chunk_is_wanted(scheduler->call, one_chunk, pieces))
            return route_zeros(scheduler, one_chunk, pieces, error);
        pieces_drop(pieces, one_chunk->piece_count);
        return WPX_OK;
    }
    byte_source source = {.data = rows, .size = one_chunk->capacity, .descriptor = -1};
    file_page page = *one_chunk->place.page;
    page.source = &source;
    page.reversed_bits = false;
    chunk decoded = {.number = one_chunk->number, .extent = one_chunk->extent};
    wpx_status status = WPX_OK;
    for (size_t i = 0; i < one_chunk->piece_count && status == WPX_OK; i++) {
        pieces[i].place.page = &page;
        status = route_bands(scheduler, &decoded, &pieces[i], error);
    }
    if (status == WPX_OK)
        status = start_wave(scheduler, wave_kind(CODEC_NONE, NULL, false), false, error);
    /* No wave may outlive the page above, whatever has failed. */
    while (scheduler->waves->oldest) {
        wpx_status retired = waves_retire(scheduler->waves, status == WPX_OK ? error : NULL);
        status = status == WPX_OK ? retired : status;
    }
    free(rows);
    return status;
}

wpx_status route_to_cpu(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                        const wpx_error *obstacle, wpx_error *error)
{
    const read_call *call = scheduler->call;
    if (call->gpu && call->request.options.no_fallback)
        return route_failed(scheduler, one_chunk, pieces, obstacle, error);
    for (size_t i = 0; i < one_chunk->piece_count; i++)
        ((slice_read *)pieces[i].owner)->used_cpu = true;
    scratch_need need = chunk_need(CODEC_ON_CPU, false, one_chunk, pieces);
    if (call->gpu && !fits(need))
        return route_through_host(scheduler, one_chunk, pieces, error);
    return add_to_wave(scheduler, CODEC_ON_CPU, one_chunk, pieces, need, error);
}

wpx_status route_to_kernels(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                            wpx_error *error)
{
    codec_id codec = one_chunk->place.page->codec;
    bool small = one_chunk->image ||
                 max_size(one_chunk->capacity, one_chunk->range.size) <= LARGEST_GPU_CHUNK;
    for (size_t i = 0; i < one_chunk->piece_count && is_hybrid(one_chunk); i++)
        ((slice_read *)pieces[i].owner)->is_hybrid = true;
    scratch_need need = small ? chunk_need(codec, false, one_chunk, pieces) : (scratch_need){0};
    if (small && fits(need))
        return add_to_wave(scheduler, codec, one_chunk, pieces, need, error);
    chunk_drop_image(one_chunk);
    wpx_error too_large;
    decode_refuse_size(&too_large);
    return route_to_cpu(scheduler, one_chunk, pieces, &too_large, error);
}

wpx_status route_chunk(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                       wpx_error *error)
{
    const file_page *page = one_chunk->place.page;
    if (!page)
        return route_bands(scheduler, one_chunk, pieces, error);
    if (one_chunk->range.size == 0)
        return route_sparse(scheduler, one_chunk, pieces, error);
    if (page_decodes_boxes(page))
        chunk_find_box(one_chunk, pieces);
    bool raw = page->codec == CODEC_NONE && !page->subsampled;
    if (raw && one_chunk->range.size >= one_chunk->extent.rows * page_row_bytes(page)) {
        for (size_t i = 0; i < one_chunk->piece_count; i++)
            TRY(route_bands(scheduler, one_chunk, &pieces[i], error));
        return WPX_OK;
    }
    /* A tile at the edge may be stored cropped. */
    if (raw && one_chunk->extent.columns == page->chunk_width)
        return route_cut_short(scheduler, one_chunk, pieces, error);
    return await_bytes(scheduler, one_chunk, pieces, error);
}

static bool takes_runs(const slice_scheduler *scheduler, const file_page *page)
{
    return !page->subsampled &&
           (page->codec == CODEC_NONE || (codec_table[page->codec].stream_kernels &&
                                          scheduler->call->gpu && !source_is_remote(page->source)));
}

size_t route_run_bytes(const slice_scheduler *scheduler, const slice_read *one_slice)
{
    return takes_runs(scheduler, one_slice->plan->array.key) ? wave_pinned() / RUNS_PER_WAVE : 0;
}

wpx_status route_run(slice_scheduler *scheduler, piece *whole, const byte_range *ranges,
                     bool *taken, wpx_error *error)
{
    const file_page *page = whole->place.page;
    chunk one_chunk = {.place = whole->place, .number = whole->chunk, .piece_count = 1};
    *taken = takes_runs(scheduler, page) && run_join(&one_chunk, ranges, piece_strips(whole));
    if (*taken && !one_chunk.run)
        return route_bands(scheduler, &one_chunk, whole, error);
    scratch_need need =
        *taken ? chunk_need(page->codec, false, &one_chunk, whole) : (scratch_need){0};
    *taken = *taken && fits(need);
    wpx_status status =
        *taken ? add_to_wave(scheduler, page->codec, &one_chunk, whole, need, error) : WPX_OK;
    free(one_chunk.run);
    return status;
}

wpx_status route_arrived(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                         wpx_error *error)
{
    static const wpx_error no_kernels = {
        WPX_ERROR_UNSUPPORTED, 0, "it is decoded on the CPU only, and the fallback is turned off"};
    const file_page *page = one_chunk->place.page;
    if (one_chunk->is_band) {
        codec_id codec = codec_for_rows(scheduler);
        return add_to_wave(scheduler, codec, one_chunk, pieces,
                           chunk_need(codec, false, one_chunk, pieces), error);
    }
    if (page->codec == CODEC_NONE || !scheduler->call->gpu || !page_has_kernels(page) ||
        slice_read_prefers_cpu(scheduler->call, pieces->owner, one_chunk->place.page,
                               one_chunk->range.size))
        return route_to_cpu(scheduler, one_chunk, pieces, &no_kernels, error);
    if (!codec_table[page->codec].image_kernels)
        return route_to_kernels(scheduler, one_chunk, pieces, error);
    return headers_add(scheduler, one_chunk, pieces, error);
}

wpx_status route_faulty(slice_scheduler *scheduler, wpx_error *error)
{
    /* Waves that land meanwhile add to the scheduler's list. */
    chunk_list list = scheduler->faulty;
    scheduler->faulty = (chunk_list){0};
    wpx_status status = WPX_OK;
    for (size_t i = 0; i < list.count && status == WPX_OK; i++) {
        chunk *one_chunk = &list.chunks[i];
        piece *pieces = chunk_pieces(&list, one_chunk);
        /* Without the fallback, only chunks that have been reported as salvaged come here. */
        status = scheduler->call->request.options.no_fallback
                     ? route_zeros(scheduler, one_chunk, pieces, error)
                     : route_to_cpu(scheduler, one_chunk, pieces, NULL, error);
    }
    chunk_list_free(&list);
    return status;
}

wpx_status route_flush(slice_scheduler *scheduler, wpx_error *error)
{
    TRY(headers_drain(scheduler, error));
    for (int kind = 0; kind < wave_kind(CODEC_NONE, false, true); kind++)
        TRY(start_wave(scheduler, kind, false, error));
    return WPX_OK;
}

wpx_status route_drain(slice_scheduler *scheduler, wpx_error *error)
{
    TRY(arrivals_drain(scheduler, error));
    TRY(headers_drain(scheduler, error));
    do {
        TRY(route_faulty(scheduler, error));
        for (int kind = 0; kind < WAVE_KINDS; kind++)
            TRY(start_wave(scheduler, kind, scheduler->waves_started == 0, error));
        while (scheduler->waves->oldest) {
            TRY(waves_retire(scheduler->waves, error));
            TRY(slices_tidy(scheduler, error));
        }
    } while (scheduler->faulty.count > 0);
    return WPX_OK;
}
