#include "run/slices/wave.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/spares.h"
#include "cpu/rows.h"
#include "run/slices/scheduler.h"

#define STEP_BYTES (256 * KIB)
/* Describing a chunk takes about as long as reading this. */
#define CHUNK_WEIGHT KIB

/* A wave whose list has room for more pieces is not kept. */
#define LARGEST_SPARE_WAVE 4096

static spares spare_waves;

static void destroy(slice_wave *work)
{
    chunk_list_free(&work->list);
    free(work);
}

slice_wave *slice_wave_make(void)
{
    slice_wave *work = spares_take(&spare_waves);
    if (!work)
        return calloc(1, sizeof *work);
    *work = (slice_wave){.list = work->list};
    return work;
}

void slice_wave_free(slice_wave *work)
{
    chunk_list_clear(&work->list);
    if (work->list.piece_room > LARGEST_SPARE_WAVE || !spares_keep(&spare_waves, work))
        destroy(work);
}

void slices_free_spares(void)
{
    for (slice_wave *spare; (spare = spares_take(&spare_waves));)
        destroy(spare);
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

static size_t staged_size(codec_id codec, const chunk *at)
{
    if (at->image)
        return at->image->staged_bytes;
    return codec == CODEC_ON_CPU ? at->capacity : at->range.size;
}

/* Of each of its streams. */
static size_t scratch_size_of(codec_id codec, const chunk *at)
{
    const gpu_codec *kernels = kernels_of(codec);
    if (!kernels)
        return 0;
    return round_up(at->run ? kernels->scratch_bytes(at->run->largest, at->run->capacity)
                            : kernels->scratch_bytes(at->range.size, at->capacity),
                    16);
}

scratch_need chunk_need(codec_id codec, bool direct, const chunk *added, const piece *pieces)
{
    size_t staged = staged_size(codec, added) + WIDEST_GAP;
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

/* Neighbours in a file stay neighbours in pinned memory, so that one read fetches them. */
static size_t staged_place(const slice_wave *work, const chunk *added)
{
    const chunk *last = work->list.count > 1 ? added - 1 : NULL;
    if (last && codec_stages_chunks(work->codec) && last->place.page && added->place.page &&
        last->place.page->source == added->place.page->source) {
        uint64_t gap = added->range.offset - (last->range.offset + last->range.size);
        if (gap <= WIDEST_GAP)
            return work->staged_bytes + gap;
    }
    return round_up(work->staged_bytes, 16);
}

wpx_status slice_wave_add(slice_wave *work, const chunk *added, const piece *pieces,
                          wpx_error *error)
{
    TRY(chunk_list_add(&work->list, added, pieces, error));
    chunk *at = &work->list.chunks[work->list.count - 1];
    at->staged = staged_place(work, at);
    work->staged_bytes = at->staged + staged_size(work->codec, at);
    at->output = work->output_bytes;
    work->output_bytes +=
        stages_rows(work->codec) ? 0 : round_up(at->capacity, CHUNK_OUTPUT_ALIGNMENT);
    at->scratch = work->scratch_bytes;
    work->scratch_bytes += chunk_streams(at) * scratch_size_of(work->codec, at);
    at->first_job = work->streams;
    work->streams += chunk_streams(at);
    if (at->image) {
        at->image->before = work->decode;
        decode_add_load(&work->decode, &at->image->load);
    }
    if (at->place.page && page_sums_in_place(at->place.page)) {
        predictor_job job = page_predictor(at->place.page, at->extent.rows);
        at->predictor_number = (uint32_t)work->predictors.count;
        rows_count_predictor(&work->predictors, &job);
        at->predictor_block = job.first_block;
        at->predictor_rows = job.block_rows;
    }
    for (size_t i = 0; i < at->piece_count; i++)
        rows_count_place(&work->places, &work->list.pieces[at->first_piece + i].job);
    return WPX_OK;
}

static size_t fetch_count(const slice_wave *work)
{
    return work->decode.kernels ? work->decode.coded.ranges : work->list.count;
}

static size_t take_staged(const slice_wave *work, arena *room)
{
    return arena_take(room, work->staged_bytes + 2 * (size_t)CHUNK_INPUT_MARGIN) +
           CHUNK_INPUT_MARGIN;
}

static void lay_out(slice_wave *work)
{
    slice_wave_layout *layout = &work->layout;
    const workspace *space = work->base.space;
    arena room = {0};
    if (work->decode.kernels)
        decode_lay_out_upload(work->plain, &work->decode, &room, &layout->decode);
    layout->jobs = arena_take(&room, work->streams * sizeof(chunk_job));
    rows_lay_out(&work->predictors, &work->places, &room);
    if (work->direct)
        layout->fetch_jobs = arena_take(&room, fetch_count(work) * sizeof(fetch_job));
    else
        layout->staged = take_staged(work, &room);
    layout->need.pinned = room.size;
    if (space)
        arena_guard(&room, space->device, space->size.device);
    if (work->direct)
        layout->staged = take_staged(work, &room);
    if (!stages_rows(work->codec)) {
        layout->outputs = arena_take(&room, work->output_bytes);
        layout->scratch = arena_take(&room, work->scratch_bytes);
    }
    decode_lay_out_device(&work->decode, &room, &layout->decode);
    layout->need.device = room.size;
}

static const piece *pieces_of(const slice_wave *work, const chunk *at)
{
    return &work->list.pieces[at->first_piece];
}

/* NULL unless the wave is direct. */
static fetch_job *fetch_jobs_of(const slice_wave *work)
{
    return work->direct ? (fetch_job *)(work->base.space->pinned + work->layout.fetch_jobs) : NULL;
}

static void describe_fetch(const slice_wave *work, size_t number)
{
    const chunk *at = &work->list.chunks[number];
    fetch_job *job = fetch_jobs_of(work) + number;
    *job = fetch_job_of(at->place.page->source, at->range.offset, at->range.size, at->staged);
    job->reversed = at->place.page->reversed_bits;
}

static void describe_image(const slice_wave *work, const chunk *at, size_t rows)
{
    const file_page *page = at->place.page;
    const workspace *space = work->base.space;
    picture plan = chunk_picture(page, &at->image->header.facts,
                                 chunk_wants_luma(work->base.call, page), space->device + rows);
    decode_place place = {.layout = &work->layout.decode,
                          .before = &at->image->before,
                          .pinned = space->pinned,
                          .source = page->source,
                          .base = at->range.offset,
                          .staged = work->layout.staged,
                          .offset = at->staged,
                          .fetch_jobs = fetch_jobs_of(work)};
    decode_describe(&at->image->header, &plan, &place);
}

/* Returns how the streams' rows lie, from `rows` on. */
static row_gaps describe_streams(const slice_wave *work, const chunk *at, size_t staged,
                                 size_t rows)
{
    const file_page *page = at->place.page;
    const strip_run *run = at->run;
    chunk_job *jobs = (chunk_job *)(work->base.space->pinned + work->layout.jobs) + at->first_job;
    size_t scratch = work->layout.scratch + at->scratch, each = scratch_size_of(work->codec, at);
    size_t needed = at->extent.rows * page_row_bytes(page);
    size_t capacity = run ? run->capacity : at->capacity;
    size_t stride = round_up(capacity, CHUNK_OUTPUT_ALIGNMENT);
    for (size_t i = 0; i < chunk_streams(at); i++)
        jobs[i] = (chunk_job){.input = staged + (run ? run->strips[i].offset : 0),
                              .output = rows + i * stride,
                              .scratch = scratch + i * each,
                              .input_bytes = run ? run->strips[i].size : (uint32_t)at->range.size,
                              .output_bytes = (uint32_t)min_size(needed - i * capacity, capacity),
                              .capacity = (uint32_t)capacity};
    return (row_gaps){page->chunk_height, run ? (uint32_t)(stride - capacity) : 0};
}

static void describe(const slice_wave *work, size_t number)
{
    const chunk *at = &work->list.chunks[number];
    const slice_wave_layout *layout = &work->layout;
    const file_page *page = at->place.page;
    uint8_t *pinned = work->base.space->pinned;
    size_t staged = layout->staged + at->staged;
    size_t rows = stages_rows(work->codec) ? staged : layout->outputs + at->output;
    if (at->image)
        describe_image(work, at, rows);
    else if (work->direct)
        describe_fetch(work, number);
    row_gaps gaps = {0};
    if (kernels_of(work->codec))
        gaps = describe_streams(work, at, staged, rows);
    if (page && page_sums_in_place(page)) {
        predictor_job job = page_predictor(page, at->extent.rows);
        job.data = rows;
        job.gaps = gaps;
        job.first_block = at->predictor_block;
        job.block_rows = at->predictor_rows;
        rows_describe_predictor(&work->predictors, pinned, at->predictor_number, &job);
    }
    for (size_t i = 0; i < at->piece_count; i++) {
        place_job job = chunk_place_job(&pieces_of(work, at)[i], rows);
        job.gaps = gaps;
        rows_describe_place(&work->places, pinned, at->first_piece + i, &job);
    }
}

/* Bytes of the chunks from `first` to `last`, which lie alike in the file and in pinned memory. */
typedef struct stretch {
    const chunk *first, *last;
    size_t from, to; /* from the start of `first` */
} stretch;

static void stage_stretch(const slice_wave *work, direct_reader *direct, stretch bytes)
{
    if (bytes.to <= bytes.from)
        return;
    const chunk *at = bytes.first;
    const byte_source *source = at->place.page->source;
    const workspace *space = work->base.space;
    uint8_t *staged =
        (direct ? (uint8_t *)space->device : space->pinned) + work->layout.staged + at->staged;
    wpx_error error;
    wpx_status status = at->image
                            ? decode_stage(direct, &at->image->header, source, at->range.offset,
                                           bytes.from, bytes.to, staged, &error)
                            : stage_range(direct, source, at->range.offset + bytes.from,
                                          bytes.to - bytes.from, staged + bytes.from, &error);
    if (at->place.page->reversed_bits && !direct)
        cpu_reverse_bits(staged + bytes.from, bytes.to - bytes.from);
    for (; status != WPX_OK && at <= bytes.last; at++)
        chunk_report(work->base.call, at, pieces_of(work, at), &error);
}

static bool continues(stretch bytes, const chunk *next)
{
    const chunk *at = bytes.first;
    return at && !next->image && next == bytes.last + 1 &&
           next->place.page->source == at->place.page->source &&
           next->place.page->reversed_bits == at->place.page->reversed_bits &&
           next->range.offset - at->range.offset == next->staged - at->staged;
}

/* Steps cut the wave evenly by this measure, so a large chunk is read by several threads. */
static size_t weight_before(const slice_wave *work, size_t number)
{
    return work->list.chunks[number].staged + number * CHUNK_WEIGHT;
}

/* The number of the first chunk that begins at this weight or later. */
static size_t first_from(const slice_wave *work, size_t weight)
{
    size_t first = 0;
    for (size_t end = work->list.count; first < end;) {
        size_t middle = (first + end) / 2;
        if (weight_before(work, middle) < weight)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* Stages what the chunks from `first` to `end` have between these two weights. */
static void stage_stored(const slice_wave *work, size_t first, size_t end, size_t from, size_t to)
{
    direct_reader scheduler = {.gpu = work->base.call->gpu},
                  *direct = work->direct ? &scheduler : NULL;
    stretch bytes = {0};
    for (size_t i = first; i < end; i++) {
        const chunk *at = &work->list.chunks[i];
        size_t start = weight_before(work, i), skipped = max_size(from, start) - start;
        size_t last = min_size(to - start, staged_size(work->codec, at));
        if (skipped >= last)
            continue;
        if (continues(bytes, at)) {
            bytes.last = at;
            bytes.to = at->staged - bytes.first->staged + last;
        } else {
            stage_stretch(work, direct, bytes);
            bytes = (stretch){at, at, skipped, last};
        }
    }
    stage_stretch(work, direct, bytes);
    direct_end(&scheduler);
}

static size_t step_bytes(const slice_wave *work)
{
    return STEP_BYTES * (work->direct ? DIRECT_STEP_FACTOR : 1);
}

static void run_step(wave *base, size_t step)
{
    const slice_wave *work = (slice_wave *)base;
    size_t from = step * step_bytes(work), to = from + step_bytes(work);
    size_t first = first_from(work, from), end = first_from(work, to);
    for (size_t i = first; base->space && i < end; i++)
        describe(work, i);
    if (work->codec == CODEC_ON_CPU)
        chunks_decode(base->call, &work->list, first, end,
                      base->space ? base->space->pinned + work->layout.staged : NULL);
    else
        stage_stored(work, first - (first > 0), end, from, to);
}

static wpx_status queue_kernels(const slice_wave *work, wpx_error *error)
{
    const workspace *space = work->base.space;
    const slice_wave_layout *layout = &work->layout;
    const gpu_codec *kernels = kernels_of(work->codec);
    if (work->decode.kernels)
        decode_describe_wave(work->plain, &work->decode, &layout->decode, space->pinned);
    TRY(cuda_check(cuda.upload(space->device, space->pinned, layout->need.pinned, space->stream),
                   "copy to the GPU", error));
    if (work->direct)
        TRY(fetch_launch(space, layout->fetch_jobs, fetch_count(work), layout->staged,
                         work->staged_bytes, error));
    if (work->decode.kernels)
        TRY(decode_launch(space, work->plain, &work->decode, &layout->decode, NULL, error));
    chunk_job *jobs = (chunk_job *)(space->pinned + layout->jobs);
    chunk_args args = {(uint8_t *)space->device, (chunk_job *)(space->device + layout->jobs),
                       (uint32_t)work->streams};
    if (kernels)
        TRY(kernels->launch(space, &args, jobs, error));
    TRY(rows_launch(space, KERNEL_undo_predictor, &work->predictors, error));
    /* Only this kernel touches the caller's memory. */
    TRY(call_follow_gates(work->base.call, space->stream, error));
    TRY(rows_launch(space, KERNEL_place_rows, &work->places, error));
    if (!kernels)
        return WPX_OK;
    return cuda_check(
        cuda.download(jobs, (device_address)args.jobs, args.count * sizeof *jobs, space->stream),
        "copy from the GPU", error);
}

static wpx_status queue_work(wave *base, wpx_error *error)
{
    slice_wave *work = (slice_wave *)base;
    wpx_status status = queue_kernels(work, error);
    /* Here, to spare the calling thread. */
    for (size_t i = 0; work->decode.kernels && i < work->list.count; i++) {
        free(work->list.chunks[i].image);
        work->list.chunks[i].image = NULL;
    }
    return status;
}

wpx_status slice_wave_start(slice_wave *work, wave_queue *all, bool now, wpx_error *error)
{
    lay_out(work);
    wave_pace pace = work->codec == CODEC_ON_CPU       ? PACE_OF_CORES
                     : work->decode.coded.long_running ? PACE_OF_SCANS
                                                       : PACE_OF_LINK;
    TRY(waves_make_room(all, pace, work->layout.need, &work->base.space, error));
    lay_out(work);
    work->base.items = work->list.count;
    work->base.step = run_step;
    work->base.queue = queue_work;
    waves_start(all, &work->base,
                divide_up(work->staged_bytes + work->list.count * CHUNK_WEIGHT, step_bytes(work)),
                now);
    return WPX_OK;
}

bool slice_wave_fault(const slice_wave *work, const chunk *at, size_t stream, wpx_error *error)
{
    static const char *const causes[] = {
        [CHUNK_SHORT] = "is truncated: it ends too soon",
        [CHUNK_CORRUPT] = "is corrupt",
        [CHUNK_CHECKSUM] = "is corrupt: it does not match its checksum",
        [CHUNK_FOREIGN] =
            "is of a kind that is decoded on the CPU only, and the fallback is turned off"};
    const workspace *space = work->base.space;
    size_t number = at->first_job + stream;
    if (!kernels_of(work->codec))
        return decode_found_damage(space, &work->decode, &work->layout.decode, number, error);
    uint32_t fault = ((const chunk_job *)(space->pinned + work->layout.jobs))[number].fault;
    if (fault)
        error_set(error, fault == CHUNK_FOREIGN ? WPX_ERROR_UNSUPPORTED : WPX_ERROR_CORRUPT,
                  "the %s stream %s", at->place.page->compression, causes[fault]);
    return fault != 0;
}
