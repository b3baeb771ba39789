/* Lays out a wave of chunks, stages their bytes, and queues the wave's kernels. */
#include "run/slices/wave.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/spares.h"
#include "run/slices/scheduler.h"
#include "run/slices/stage.h"

#define STEP_BYTES (256 * KIB)

/* A wave whose list has room for more pieces is not kept. */
#define LARGEST_SPARE_WAVE 4096

static spares spare_waves;

static void destroy(slice_wave *one_wave)
{
    chunk_list_free(&one_wave->list);
    free(one_wave);
}

slice_wave *slice_wave_make(void)
{
    slice_wave *one_wave = spares_take(&spare_waves);
    if (!one_wave)
        return calloc(1, sizeof *one_wave);
    *one_wave = (slice_wave){.list = one_wave->list};
    return one_wave;
}

void slice_wave_free(slice_wave *one_wave)
{
    chunk_list_clear(&one_wave->list);
    if (one_wave->list.piece_room > LARGEST_SPARE_WAVE || !spares_keep(&spare_waves, one_wave))
        destroy(one_wave);
}

void slices_free_spares(void)
{
    for (slice_wave *spare; (spare = spares_take(&spare_waves));)
        destroy(spare);
    stock_free_spares();
}

static const gpu_codec *kernels_of(codec_id codec)
{
    return codec_table[codec].stream_kernels;
}

/* Whether the staged bytes are the chunk's rows already. */
static bool stages_rows(codec_id codec)
{
    return codec == CODEC_NONE || codec == CODEC_ON_CPU;
}

/* Returns the scratch bytes that each of the chunk's streams needs. */
static size_t scratch_size_of(codec_id codec, const chunk *one_chunk)
{
    const gpu_codec *kernels = kernels_of(codec);
    if (!kernels)
        return 0;
    return round_up(one_chunk->run
                        ? kernels->scratch_bytes(one_chunk->run->largest, one_chunk->run->capacity)
                        : kernels->scratch_bytes(one_chunk->range.size, one_chunk->capacity),
                    16);
}

scratch_need chunk_need(codec_id codec, bool direct, const chunk *added, const piece *pieces)
{
    size_t staged = chunk_staged_size(codec, added) + WIDEST_GAP;
    size_t fetches = added->image ? added->image->load.coded.ranges : 1;
    size_t pinned = (direct ? fetches * sizeof(fetch_job) : staged) +
                    chunk_streams(added) * sizeof(chunk_job) + sizeof(predictor_job) +
                    2 * added->extent.rows + 4;
    for (size_t i = 0; i < added->piece_count; i++)
        pinned += sizeof(place_job) + 2 * (size_t)pieces[i].job.rows + 4;
    size_t scratch = chunk_streams(added) * scratch_size_of(codec, added);
    size_t device = stages_rows(codec) ? 0 : added->capacity + CHUNK_OUTPUT_ALIGNMENT + scratch;
    if (added->image) {
        scratch_need more = decode_need(&added->image->load);
        pinned += more.pinned;
        device += more.device;
    }
    return (scratch_need){pinned, pinned + device + (direct ? staged : 0)};
}

/* Returns a chunk's offset among the staged bytes. Neighbours in a file stay neighbours in pinned
 * memory, so that one read fetches them. */
static size_t staged_place(const slice_wave *one_wave, const chunk *added)
{
    const chunk *last = one_wave->list.count > 1 ? added - 1 : NULL;
    if (last && codec_stages_chunks(one_wave->codec) && last->place.page && added->place.page &&
        last->place.page->source == added->place.page->source) {
        uint64_t gap = added->range.offset - (last->range.offset + last->range.size);
        if (gap <= WIDEST_GAP)
            return one_wave->staged_bytes + gap;
    }
    return round_up(one_wave->staged_bytes, 16);
}

wpx_status slice_wave_add(slice_wave *one_wave, const chunk *added, const piece *pieces,
                          wpx_error *error)
{
    TRY(chunk_list_add(&one_wave->list, added, pieces, error));
    chunk *one_chunk = &one_wave->list.chunks[one_wave->list.count - 1];
    one_chunk->staged = staged_place(one_wave, one_chunk);
    one_wave->staged_bytes = one_chunk->staged + chunk_staged_size(one_wave->codec, one_chunk);
    one_chunk->output = one_wave->output_bytes;
    one_wave->output_bytes +=
        stages_rows(one_wave->codec) ? 0 : round_up(one_chunk->capacity, CHUNK_OUTPUT_ALIGNMENT);
    one_chunk->scratch = one_wave->scratch_bytes;
    one_chunk->stream_scratch = scratch_size_of(one_wave->codec, one_chunk);
    one_wave->scratch_bytes += chunk_streams(one_chunk) * one_chunk->stream_scratch;
    one_chunk->first_job = one_wave->streams;
    one_wave->streams += chunk_streams(one_chunk);
    if (one_chunk->image) {
        one_chunk->image->before = one_wave->decode;
        decode_add_load(&one_wave->decode, &one_chunk->image->load);
    }
    if (one_chunk->place.page && page_sums_in_place(one_chunk->place.page)) {
        predictor_job job = page_predictor(one_chunk->place.page, one_chunk->extent.rows);
        one_chunk->predictor_number = (uint32_t)one_wave->predictors.count;
        rows_count_predictor(&one_wave->predictors, &job);
        one_chunk->predictor_block = job.first_block;
        one_chunk->predictor_rows = job.block_rows;
    }
    for (size_t i = 0; i < one_chunk->piece_count; i++)
        rows_count_place(&one_wave->places, &one_wave->list.pieces[one_chunk->first_piece + i].job);
    return WPX_OK;
}

static size_t fetch_count(const slice_wave *one_wave)
{
    return one_wave->decode.kernels ? one_wave->decode.coded.ranges : one_wave->list.count;
}

static size_t take_staged(const slice_wave *one_wave, arena *room)
{
    return arena_take(room, one_wave->staged_bytes + 2 * (size_t)CHUNK_INPUT_MARGIN) +
           CHUNK_INPUT_MARGIN;
}

static size_t table_bytes(const read_request *request)
{
    return request->mapped ? request_table_bytes(request) : 0;
}

static void lay_out(slice_wave *one_wave, const read_request *request)
{
    slice_wave_layout *layout = &one_wave->layout;
    const workspace *space = one_wave->base.space;
    arena room = {0};
    if (one_wave->decode.kernels)
        decode_lay_out_upload(one_wave->plain, &one_wave->decode, &room, &layout->decode);
    layout->jobs = arena_take(&room, one_wave->streams * sizeof(chunk_job));
    rows_lay_out(&one_wave->predictors, &one_wave->places, table_bytes(request), &room);
    if (one_wave->direct)
        layout->fetch_jobs = arena_take(&room, fetch_count(one_wave) * sizeof(fetch_job));
    else
        layout->staged = take_staged(one_wave, &room);
    layout->need.pinned = room.size;
    if (space)
        arena_guard(&room, space->device, space->size.device);
    if (one_wave->direct)
        layout->staged = take_staged(one_wave, &room);
    if (!stages_rows(one_wave->codec)) {
        layout->outputs = arena_take(&room, one_wave->output_bytes);
        layout->scratch = arena_take(&room, one_wave->scratch_bytes);
    }
    decode_lay_out_device(&one_wave->decode, &room, &layout->decode);
    layout->need.device = room.size;
}

/* Returns the wave's fetch jobs, or NULL unless the wave is direct. */
static fetch_job *fetch_jobs_of(const slice_wave *one_wave)
{
    return one_wave->direct
               ? (fetch_job *)(one_wave->base.space->pinned + one_wave->layout.fetch_jobs)
               : NULL;
}

static void describe_fetch(const slice_wave *one_wave, size_t number)
{
    const chunk *one_chunk = &one_wave->list.chunks[number];
    fetch_job *job = fetch_jobs_of(one_wave) + number;
    *job = fetch_job_of(one_chunk->place.page->source, one_chunk->range.offset,
                        one_chunk->range.size, one_chunk->staged);
    job->reversed = one_chunk->place.page->reversed_bits;
}

static void describe_image(const slice_wave *one_wave, const chunk *one_chunk, size_t rows)
{
    const file_page *page = one_chunk->place.page;
    const workspace *space = one_wave->base.space;
    picture plan = chunk_picture(one_chunk, &one_chunk->image->header.facts,
                                 chunk_wants_luma(one_wave->base.call, page), space->device + rows);
    decode_place place = {.layout = &one_wave->layout.decode,
                          .before = &one_chunk->image->before,
                          .pinned = space->pinned,
                          .source = page->source,
                          .base = one_chunk->range.offset,
                          .staged = one_wave->layout.staged,
                          .offset = one_chunk->staged,
                          .fetch_jobs = fetch_jobs_of(one_wave)};
    decode_describe(&one_chunk->image->header, &plan, &place);
}

/* Writes a job for each of the chunk's streams, and returns how their rows lie from `rows` on. */
static row_gaps describe_streams(const slice_wave *one_wave, const chunk *one_chunk, size_t staged,
                                 size_t rows)
{
    const file_page *page = one_chunk->place.page;
    const strip_run *run = one_chunk->run;
    chunk_job *jobs =
        (chunk_job *)(one_wave->base.space->pinned + one_wave->layout.jobs) + one_chunk->first_job;
    size_t scratch = one_wave->layout.scratch + one_chunk->scratch,
           each = one_chunk->stream_scratch;
    size_t needed = one_chunk->extent.rows * page_row_bytes(page);
    size_t capacity = run ? run->capacity : one_chunk->capacity;
    size_t stride = round_up(capacity, CHUNK_OUTPUT_ALIGNMENT);
    for (size_t i = 0; i < chunk_streams(one_chunk); i++)
        jobs[i] =
            (chunk_job){.input = staged + (run ? run->strips[i].offset : 0),
                        .output = rows + i * stride,
                        .scratch = scratch + i * each,
                        .scratch_bytes = each,
                        .input_bytes = run ? run->strips[i].size : (uint32_t)one_chunk->range.size,
                        .output_bytes = (uint32_t)min_size(needed - i * capacity, capacity),
                        .capacity = (uint32_t)capacity};
    return (row_gaps){page->chunk_height, run ? (uint32_t)(stride - capacity) : 0};
}

static void describe(const slice_wave *one_wave, size_t number)
{
    const chunk *one_chunk = &one_wave->list.chunks[number];
    const slice_wave_layout *layout = &one_wave->layout;
    const file_page *page = one_chunk->place.page;
    uint8_t *pinned = one_wave->base.space->pinned;
    size_t staged = layout->staged + one_chunk->staged;
    size_t rows = stages_rows(one_wave->codec) ? staged : layout->outputs + one_chunk->output;
    if (one_chunk->image)
        describe_image(one_wave, one_chunk, rows);
    else if (one_wave->direct)
        describe_fetch(one_wave, number);
    row_gaps gaps = {0};
    if (kernels_of(one_wave->codec))
        gaps = describe_streams(one_wave, one_chunk, staged, rows);
    if (page && page_sums_in_place(page)) {
        predictor_job job = page_predictor(page, one_chunk->extent.rows);
        job.data = rows;
        job.gaps = gaps;
        job.first_block = one_chunk->predictor_block;
        job.block_rows = one_chunk->predictor_rows;
        rows_describe_predictor(&one_wave->predictors, pinned, one_chunk->predictor_number, &job);
    }
    for (size_t i = 0; i < one_chunk->piece_count; i++) {
        place_job job = chunk_place_job(&chunk_pieces(&one_wave->list, one_chunk)[i], rows);
        job.gaps = gaps;
        rows_describe_place(&one_wave->places, pinned, one_chunk->first_piece + i, &job);
    }
}

static size_t step_bytes(const slice_wave *one_wave)
{
    return STEP_BYTES * (one_wave->direct ? DIRECT_STEP_FACTOR : 1);
}

static void run_step(wave *base, size_t step)
{
    const slice_wave *one_wave = (slice_wave *)base;
    size_t from = step * step_bytes(one_wave), to = from + step_bytes(one_wave);
    size_t first = chunk_at_weight(one_wave, from), end = chunk_at_weight(one_wave, to);
    for (size_t i = first; base->space && i < end; i++) {
        const image_chunk *next = i + 1 < end ? one_wave->list.chunks[i + 1].image : NULL;
        if (next)
            prefetch_lines(next, IMAGE_CHUNK_USUAL_BYTES);
        describe(one_wave, i);
    }
    if (one_wave->codec == CODEC_ON_CPU)
        chunks_decode(base->call, &one_wave->list, first, end,
                      base->space ? base->space->pinned + one_wave->layout.staged : NULL);
    else
        stage_stored(one_wave, first, end, from, to);
}

static wpx_status queue_kernels(const slice_wave *one_wave, wpx_error *error)
{
    const workspace *space = one_wave->base.space;
    const slice_wave_layout *layout = &one_wave->layout;
    const gpu_codec *kernels = kernels_of(one_wave->codec);
    if (one_wave->decode.kernels)
        decode_describe_wave(one_wave->plain, &one_wave->decode, &layout->decode, space->pinned);
    const read_request *request = &one_wave->base.call->request;
    memcpy(space->pinned + one_wave->places.table, &request->table, table_bytes(request));
    TRY(cuda_check(cuda.upload(space->device, space->pinned, layout->need.pinned, space->stream),
                   "copy to the GPU", error));
    if (one_wave->direct)
        TRY(fetch_launch(space, layout->fetch_jobs, fetch_count(one_wave), layout->staged,
                         one_wave->staged_bytes, error));
    if (one_wave->decode.kernels)
        TRY(decode_launch(space, one_wave->plain, &one_wave->decode, &layout->decode, NULL, error));
    chunk_job *jobs = (chunk_job *)(space->pinned + layout->jobs);
    chunk_args args = {(uint8_t *)space->device, (chunk_job *)(space->device + layout->jobs),
                       (uint32_t)one_wave->streams};
    if (kernels)
        TRY(kernels->launch(space, &args, jobs, error));
    TRY(rows_launch(space, KERNEL_undo_predictor, &one_wave->predictors, error));
    /* Only this kernel touches the caller's memory. */
    TRY(call_follow_gates(one_wave->base.call, space->stream, error));
    TRY(rows_launch(space, KERNEL_place_rows, &one_wave->places, error));
    if (!kernels)
        return WPX_OK;
    return cuda_check(
        cuda.download(jobs, (device_address)args.jobs, args.count * sizeof *jobs, space->stream),
        "copy from the GPU", error);
}

/* Where there is nothing to release, the headers stay out of this core's cache. */
static void release_headers(slice_wave *one_wave)
{
    const image_kernels *kernels = one_wave->decode.kernels;
    for (size_t i = 0; kernels && kernels->release && i < one_wave->list.count; i++)
        chunk_release_header(&one_wave->list.chunks[i]);
}

static wpx_status queue_work(wave *base, wpx_error *error)
{
    slice_wave *one_wave = (slice_wave *)base;
    wpx_status status = queue_kernels(one_wave, error);
    release_headers(one_wave); /* here, to spare the calling thread */
    return status;
}

void slice_wave_return_headers(slice_wave *one_wave, header_stock **stock)
{
    release_headers(one_wave); /* a wave that was abandoned has not done so */
    for (size_t i = 0; one_wave->decode.kernels && i < one_wave->list.count; i++) {
        stock_return(stock, one_wave->list.chunks[i].image);
        one_wave->list.chunks[i].image = NULL;
    }
}

wpx_status slice_wave_start(slice_wave *one_wave, wave_queue *waves, bool now, wpx_error *error)
{
    lay_out(one_wave, &waves->call->request);
    wave_pace pace =
        wave_pace_of(one_wave->codec == CODEC_ON_CPU, one_wave->decode.coded.long_running);
    TRY(waves_make_room(waves, pace, one_wave->layout.need, &one_wave->base, error));
    lay_out(one_wave, &waves->call->request);
    one_wave->base.items = one_wave->list.count;
    one_wave->base.step = run_step;
    one_wave->base.queue = queue_work;
    waves_start(waves, &one_wave->base,
                divide_up(one_wave->staged_bytes + one_wave->list.count * CHUNK_WEIGHT,
                          step_bytes(one_wave)),
                now);
    return WPX_OK;
}

bool slice_wave_fault(const slice_wave *one_wave, const chunk *one_chunk, size_t stream,
                      wpx_error *error)
{
    static const char *const causes[] = {
        [CHUNK_SHORT] = "is truncated: it ends too soon",
        [CHUNK_CORRUPT] = "is corrupt",
        [CHUNK_CHECKSUM] = "is corrupt: it does not match its checksum",
        [CHUNK_FOREIGN] =
            "is of a kind that is decoded on the CPU only, and the fallback is turned off"};
    const workspace *space = one_wave->base.space;
    size_t number = one_chunk->first_job + stream;
    if (!kernels_of(one_wave->codec))
        return decode_found_damage(space, &one_wave->decode, &one_wave->layout.decode, number,
                                   error);
    uint32_t fault = ((const chunk_job *)(space->pinned + one_wave->layout.jobs))[number].fault;
    if (fault)
        error_set(error, fault == CHUNK_FOREIGN ? WPX_ERROR_UNSUPPORTED : WPX_ERROR_CORRUPT,
                  "the %s stream %s", one_chunk->place.page->compression, causes[fault]);
    return fault != 0;
}
