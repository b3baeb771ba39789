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
    chunk at = whole->run ? run_strip(whole, stream) : *whole;
    piece part = whole->run ? run_piece(pieces, stream) : *pieces;
    pieces = whole->run ? &part : pieces;
    /* The kernels have written what they could of a damaged image. */
    if (codec_table[at.place.page->codec].image_kernels && pixel_salvages(&scheduler->plain)) {
        chunk_warn(scheduler->call, &at, pieces, cause);
        return WPX_OK;
    }
    if (scheduler->call->request.options.no_fallback &&
        !chunk_report(scheduler->call, &at, pieces, cause))
        return WPX_OK;
    pieces_hold(pieces, at.piece_count);
    return chunk_list_add(&scheduler->faulty, &at, pieces, error);
}

static wpx_status land(wave *base, bool sound, wpx_error *error)
{
    slice_wave *work = (slice_wave *)base;
    wpx_status status = WPX_OK;
    /* In a loop of its own, so that the misses overlap. */
    for (size_t i = 0; i < work->list.piece_count; i++)
        claim_lines(work->list.pieces[i].owner, sizeof(slice_read));
    for (size_t i = 0; i < work->list.count && sound && status == WPX_OK; i++) {
        const chunk *at = &work->list.chunks[i];
        const piece *pieces = &work->list.pieces[at->first_piece];
        wpx_error cause;
        for (size_t stream = 0; stream < chunk_streams(at) && status == WPX_OK; stream++)
            if (slice_wave_fault(work, at, stream, &cause))
                status = land_faulty(work->owner, at, stream, pieces, &cause, error);
        pieces_drop(pieces, at->piece_count);
    }
    slice_wave_free(work);
    return status;
}

static wpx_status start_wave(slice_scheduler *scheduler, int kind, bool now, wpx_error *error)
{
    if (scheduler->filling[kind])
        TRY(slice_wave_start(scheduler->filling[kind], scheduler->all, now, error));
    scheduler->waves += scheduler->filling[kind] != NULL;
    scheduler->filling[kind] = NULL;
    return WPX_OK;
}

static bool is_direct(const slice_scheduler *scheduler, codec_id codec, const chunk *at,
                      const piece *pieces)
{
    const byte_source *source =
        at->place.page && codec != CODEC_ON_CPU ? at->place.page->source : NULL;
    return source && (source->gpu == scheduler->call->gpu ||
                      (source->path && ((slice_read *)pieces->owner)->through_cufile));
}

/* How much pinned memory the wave that is being filled may take. */
static size_t wave_room(const slice_scheduler *scheduler, const slice_wave *work)
{
    bool sparse = work && codec_table[work->codec].few_blocks && work->streams < STREAMS_WANTED;
    size_t usual = waves_scale_size((sparse ? 2 : 1) * WAVE_PINNED, 1 + WAVE_DEVICE_RATIO);
    return usual >> (SMALLER_WAVES - min_size(scheduler->waves, SMALLER_WAVES));
}

static wpx_status add_to_wave(slice_scheduler *scheduler, codec_id codec, chunk *at,
                              const piece *pieces, wpx_error *error)
{
    bool direct = is_direct(scheduler, codec, at, pieces);
    int kind = wave_kind(codec, at->image && at->image->load.coded.long_running, direct);
    scratch_need need = chunk_need(codec, direct, at, pieces), *filled = &scheduler->filled[kind];
    size_t most = wave_room(scheduler, scheduler->filling[kind]);
    if (filled->pinned + need.pinned > most ||
        filled->device + need.device > most * WAVE_DEVICE_RATIO)
        TRY(start_wave(scheduler, kind, false, error));
    slice_wave *work = scheduler->filling[kind];
    if (!work) {
        work = scheduler->filling[kind] = slice_wave_make();
        if (!work)
            return FAIL_MEMORY(error);
        work->base.land = land;
        work->owner = scheduler;
        work->codec = codec;
        work->direct = direct;
        work->plain = &scheduler->plain;
        *filled = (scratch_need){min_size(SLICE_WAVE_OVERHEAD, most / 4),
                                 min_size(SLICE_WAVE_OVERHEAD, most)};
    }
    TRY(slice_wave_add(work, at, pieces, error));
    at->image = NULL;
    at->run = NULL;
    filled->pinned += need.pinned;
    filled->device += need.device;
    return WPX_OK;
}

static bool fits(codec_id codec, const chunk *at, const piece *pieces)
{
    scratch_need need = chunk_need(codec, false, at, pieces);
    return need.pinned + need.device + 2 * SLICE_WAVE_OVERHEAD <= scratch_limit();
}

static codec_id codec_for_rows(const slice_scheduler *scheduler)
{
    return scheduler->call->gpu ? CODEC_NONE : CODEC_ON_CPU;
}

static wpx_status await_bytes(slice_scheduler *scheduler, chunk *at, piece *pieces,
                              wpx_error *error)
{
    if (at->place.page && source_is_remote(at->place.page->source))
        return arrivals_add(scheduler, at, pieces, error);
    return route_arrived(scheduler, at, pieces, error);
}

/* Bytes that are not wanted are read all the same, up to this many for each row. */
#define MOST_WASTED (64 * KIB)

/* The bytes of a row that a piece needs: all of them, unless it is a small part of a long row. */
static byte_range needed_of_row(const piece *part)
{
    const file_page *page = part->place.page;
    const place_job *job = &part->job;
    size_t pitch = page_row_bytes(page), element = page->bits / 8;
    size_t size = element * ((size_t)(job->columns - 1) * job->column_step +
                             (size_t)(job->samples - 1) * job->sample_step + 1);
    bool narrow = page->bits % 8 == 0 && page->predictor == 1 && size + MOST_WASTED < pitch;
    return narrow ? (byte_range){job->first * element, size} : (byte_range){0, pitch};
}

/* Of an uncompressed chunk, only the rows that a piece spans are read, a few at a time. Fills are
 * cut likewise. */
static wpx_status route_bands(slice_scheduler *scheduler, const chunk *at, const piece *whole,
                              wpx_error *error)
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
        piece part = *whole;
        part.first_row = 0;
        part.job.rows = (uint32_t)min_size(most, whole->job.rows - done);
        part.job.to += (uint64_t)((int64_t)done * part.job.to_row);
        part.job.first = needed.size < pitch ? 0 : part.job.first;
        size_t rows = (part.job.rows - 1) * step + 1, size = (rows - 1) * pitch + needed.size;
        chunk band = {
            .place = whole->place,
            .number = at->number,
            .range = {at->range.offset + (whole->first_row + done * step) * pitch + needed.offset,
                      size},
            .extent = {rows, at->extent.columns},
            .capacity = size,
            .is_band = true,
            .piece_count = 1};
        pieces_hold(&part, 1);
        TRY(await_bytes(scheduler, &band, &part, error));
    }
    pieces_drop(whole, 1);
    return WPX_OK;
}

static wpx_status route_fills(slice_scheduler *scheduler, const chunk *at, piece *pieces,
                              long double value, wpx_error *error)
{
    for (size_t i = 0; i < at->piece_count; i++) {
        piece_fill(&pieces[i], at->place.page->dtype, value);
        TRY(route_bands(scheduler, at, &pieces[i], error));
    }
    return WPX_OK;
}

wpx_status route_failed(slice_scheduler *scheduler, const chunk *at, piece *pieces,
                        const wpx_error *cause, wpx_error *error)
{
    if (chunk_report(scheduler->call, at, pieces, cause))
        return route_fills(scheduler, at, pieces, 0, error);
    pieces_drop(pieces, at->piece_count);
    return WPX_OK;
}

/* Of an uncompressed chunk that ends too soon, `salvage` keeps the complete rows. */
static wpx_status route_cut_short(slice_scheduler *scheduler, const chunk *at, piece *pieces,
                                  wpx_error *error)
{
    static const wpx_error cause = {WPX_ERROR_CORRUPT, 0,
                                    "its data is truncated: it ends too soon"};
    if (!chunk_report(scheduler->call, at, pieces, &cause)) {
        pieces_drop(pieces, at->piece_count);
        return WPX_OK;
    }
    size_t complete = at->range.size / page_row_bytes(at->place.page);
    for (piece *part = pieces; part < pieces + at->piece_count; part++) {
        size_t held = divide_up(complete - min_size(part->first_row, complete), part->row_step);
        piece lost = *part;
        part->job.rows = (uint32_t)min_size(held, part->job.rows);
        lost.job.rows -= part->job.rows;
        lost.job.to += (uint64_t)(part->job.rows * lost.job.to_row);
        piece_fill(&lost, at->place.page->dtype, 0);
        pieces_hold(&lost, 1);
        TRY(route_bands(scheduler, at, part, error));
        TRY(route_bands(scheduler, at, &lost, error));
    }
    return WPX_OK;
}

/* A chunk above the scratch cap is decoded into ordinary memory, and read from there as if it had
 * been stored uncompressed. */
static wpx_status route_through_host(slice_scheduler *scheduler, const chunk *at, piece *pieces,
                                     wpx_error *error)
{
    uint8_t *rows = malloc(at->capacity);
    wpx_error cause;
    if (!rows) {
        (void)FAIL_MEMORY(&cause);
        return route_failed(scheduler, at, pieces, &cause, error);
    }
    if (!chunk_decode(scheduler->call, at, pieces, NULL, rows)) {
        free(rows);
        if (chunk_is_wanted(scheduler->call, at, pieces))
            return route_fills(scheduler, at, pieces, 0, error);
        pieces_drop(pieces, at->piece_count);
        return WPX_OK;
    }
    byte_source source = {.data = rows, .size = at->capacity, .descriptor = -1};
    file_page page = *at->place.page;
    page.source = &source;
    page.reversed_bits = false;
    chunk decoded = {.number = at->number, .extent = at->extent};
    wpx_status status = WPX_OK;
    for (size_t i = 0; i < at->piece_count && status == WPX_OK; i++) {
        pieces[i].place.page = &page;
        status = route_bands(scheduler, &decoded, &pieces[i], error);
    }
    if (status == WPX_OK)
        status = start_wave(scheduler, wave_kind(CODEC_NONE, false, false), false, error);
    /* No wave may outlive the page above, whatever has failed. */
    while (scheduler->all->oldest) {
        wpx_status retired = waves_retire(scheduler->all, status == WPX_OK ? error : NULL);
        status = status == WPX_OK ? retired : status;
    }
    free(rows);
    return status;
}

wpx_status route_to_cpu(slice_scheduler *scheduler, chunk *at, piece *pieces,
                        const wpx_error *obstacle, wpx_error *error)
{
    const read_call *call = scheduler->call;
    if (call->gpu && call->request.options.no_fallback)
        return route_failed(scheduler, at, pieces, obstacle, error);
    for (size_t i = 0; i < at->piece_count; i++)
        ((slice_read *)pieces[i].owner)->used_cpu = true;
    if (call->gpu && !fits(CODEC_ON_CPU, at, pieces))
        return route_through_host(scheduler, at, pieces, error);
    return add_to_wave(scheduler, CODEC_ON_CPU, at, pieces, error);
}

wpx_status route_to_kernels(slice_scheduler *scheduler, chunk *at, piece *pieces, wpx_error *error)
{
    codec_id codec = at->place.page->codec;
    bool small = at->image || max_size(at->capacity, at->range.size) <= LARGEST_GPU_CHUNK;
    if (small && fits(codec, at, pieces))
        return add_to_wave(scheduler, codec, at, pieces, error);
    free(at->image);
    at->image = NULL;
    wpx_error too_large;
    decode_refuse_size(&too_large);
    return route_to_cpu(scheduler, at, pieces, &too_large, error);
}

wpx_status route_chunk(slice_scheduler *scheduler, chunk *at, piece *pieces, wpx_error *error)
{
    const file_page *page = at->place.page;
    if (!page)
        return route_bands(scheduler, at, pieces, error);
    if (at->range.size == 0)
        return route_fills(scheduler, at, pieces, page->sparse_value, error);
    bool raw = page->codec == CODEC_NONE && !page->subsampled;
    if (raw && at->range.size >= at->extent.rows * page_row_bytes(page)) {
        for (size_t i = 0; i < at->piece_count; i++)
            TRY(route_bands(scheduler, at, &pieces[i], error));
        return WPX_OK;
    }
    /* A tile at the edge may be stored cropped. */
    if (raw && at->extent.columns == page->chunk_width)
        return route_cut_short(scheduler, at, pieces, error);
    return await_bytes(scheduler, at, pieces, error);
}

static bool takes_runs(const slice_scheduler *scheduler, const file_page *page)
{
    return !page->subsampled &&
           (page->codec == CODEC_NONE || (codec_table[page->codec].stream_kernels &&
                                          scheduler->call->gpu && !source_is_remote(page->source)));
}

size_t route_run_bytes(const slice_scheduler *scheduler, const slice_read *part)
{
    return takes_runs(scheduler, part->plan->array.key) ? wave_pinned() / RUNS_PER_WAVE : 0;
}

wpx_status route_run(slice_scheduler *scheduler, piece *whole, const byte_range *ranges,
                     bool *taken, wpx_error *error)
{
    const file_page *page = whole->place.page;
    chunk at = {.place = whole->place, .number = whole->chunk, .piece_count = 1};
    *taken = takes_runs(scheduler, page) && run_join(&at, ranges, piece_strips(whole));
    if (*taken && !at.run)
        return route_bands(scheduler, &at, whole, error);
    *taken = *taken && fits(page->codec, &at, whole);
    wpx_status status = *taken ? add_to_wave(scheduler, page->codec, &at, whole, error) : WPX_OK;
    free(at.run);
    return status;
}

wpx_status route_arrived(slice_scheduler *scheduler, chunk *at, piece *pieces, wpx_error *error)
{
    static const wpx_error no_kernels = {
        WPX_ERROR_UNSUPPORTED, 0, "it is decoded on the CPU only, and the fallback is turned off"};
    const file_page *page = at->place.page;
    if (at->is_band)
        return add_to_wave(scheduler, codec_for_rows(scheduler), at, pieces, error);
    if (page->codec == CODEC_NONE || !scheduler->call->gpu || !page_has_kernels(page) ||
        slice_read_prefers_cpu(scheduler->call, pieces->owner, at->place.page, at->range.size))
        return route_to_cpu(scheduler, at, pieces, &no_kernels, error);
    if (!codec_table[page->codec].image_kernels)
        return route_to_kernels(scheduler, at, pieces, error);
    return headers_add(scheduler, at, pieces, error);
}

wpx_status route_faulty(slice_scheduler *scheduler, wpx_error *error)
{
    /* Waves that land meanwhile add to the reader's list. */
    chunk_list list = scheduler->faulty;
    scheduler->faulty = (chunk_list){0};
    wpx_status status = WPX_OK;
    for (size_t i = 0; i < list.count && status == WPX_OK; i++) {
        chunk *at = &list.chunks[i];
        piece *pieces = &list.pieces[at->first_piece];
        /* Without the fallback, only chunks that have been reported as salvaged come here. */
        status = scheduler->call->request.options.no_fallback
                     ? route_fills(scheduler, at, pieces, 0, error)
                     : route_to_cpu(scheduler, at, pieces, NULL, error);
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
            TRY(start_wave(scheduler, kind, scheduler->waves == 0, error));
        TRY(waves_drain(scheduler->all, error));
    } while (scheduler->faulty.count > 0);
    return WPX_OK;
}
