/* Lays out a wave of boxes, stages their pixels, and queues the encoding kernels. */
#include "run/write/wave.h"

#include "run/codecs.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "cpu/encode/cut.h"
#include "gpu/encode/codec.h"
#include "gpu/encode/cuts.h"
#include "gpu/fetch/stage.h"

#define STEP_BYTES (256 * KIB)
/* Longer results come to the host without pinned memory. */
#define MOST_PINNED_OUTPUT (32 * MIB)

static const gpu_compressor *compressor_of(const encode_rule *rule)
{
    return codec_for_writing(rule->compression)->gpu_encoder;
}

static bool is_jpeg(const encode_task *job)
{
    return job->rule->compression == WPX_COMPRESSION_JPEG;
}

size_t write_wave_bound(const encode_rule *rule, const encode_box *box)
{
    size_t bytes = box_bytes(box, rule->cut);
    if (!compressor_of(rule) || bytes > LARGEST_ENCODED_CHUNK)
        return 0;
    return compressor_of(rule)->measure(bytes, box_row_bytes(box, rule->cut)).bound;
}

/* Returns the box without its padding. */
static encode_box own_pixels(encode_box box)
{
    box.full_rows = box.rows;
    box.full_columns = box.columns;
    return box;
}

static void add_box(const encode_task *job, const encode_box *box, write_load *sum)
{
    const encode_rule *rule = job->rule;
    encode_box own = own_pixels(*box);
    size_t bytes = box_bytes(box, rule->cut);
    sum->boxes++;
    sum->staged += job->holder ? 0 : box_bytes(&own, rule->cut);
    sum->raw += compressor_of(rule) ? round_up(bytes, 16) : bytes;
    if (is_jpeg(job)) {
        sum->blocks += jpeg_encode_blocks(&rule->jpeg, box);
        sum->output += jpeg_encode_room(&rule->jpeg, box);
        return;
    }
    compress_need need = {.bound = bytes};
    if (compressor_of(rule))
        need = compressor_of(rule)->measure(bytes, box_row_bytes(box, rule->cut));
    sum->blocks += divide_up((size_t)box->full_rows * box->full_columns, CUT_BLOCK_PIXELS);
    sum->output += round_up(need.bound, 16);
    sum->scratch += round_up(need.scratch, 16);
    sum->portions += need.portions;
}

static void lay_out(write_wave *work)
{
    const write_load *load = &work->load;
    write_layout *layout = &work->layout;
    arena room = {0};
    work->jpeg.settings = &work->job->rule->jpeg;
    work->jpeg.images = load->boxes;
    work->jpeg.blocks = load->blocks;
    if (is_jpeg(work->job)) {
        jpeg_encode_lay_out_upload(&work->jpeg, &room);
    } else {
        layout->cuts = arena_take(&room, load->boxes * sizeof(cut_job));
        layout->cut_of_block = arena_take(&room, load->blocks * sizeof(uint32_t));
        layout->streams = arena_take(&room, load->boxes * sizeof(compress_job));
        layout->job_of_portion = arena_take(&room, load->portions * sizeof(uint32_t));
    }
    layout->staged = arena_take(&room, load->staged);
    layout->uploaded = room.size;
    layout->ends = arena_take(&room, load->boxes * sizeof(uint64_t));
    size_t download = min_size(load->output, min_size(MOST_PINNED_OUTPUT, scratch_limit() / 8));
    layout->need.pinned = max_size(room.size, work->job->keep_on_gpu ? 0 : download);
    if (work->space)
        arena_guard(&room, work->space->device, work->space->size.device);

    if (is_jpeg(work->job))
        jpeg_encode_lay_out_device(&work->jpeg, &room);
    if (compressor_of(work->job->rule)) {
        layout->outputs = arena_take(&room, load->output);
        layout->scratch = arena_take(&room, load->scratch);
        layout->fetches = arena_take(&room, load->boxes * sizeof(fetch_job));
    }
    /* The streams are packed over the raw chunks, which fit here since no bound is below its
     * chunk's size. */
    layout->raw = layout->packed = arena_take(&room, load->output + 16);
    layout->need.device = room.size;
}

static size_t memory_of(const write_wave *work)
{
    return work->layout.need.pinned + work->layout.need.device;
}

void write_wave_gather(write_wave *work, const encode_task *job, size_t first, size_t end,
                       size_t raw, size_t memory)
{
    *work = (write_wave){.job = job, .first = first};
    for (size_t i = first; i < end; i++) {
        write_load before = work->load;
        add_box(job, &job->boxes[i], &work->load);
        lay_out(work);
        if (i > first && (work->load.raw > raw || memory_of(work) > memory)) {
            work->load = before;
            lay_out(work);
            return;
        }
    }
}

bool write_wave_takes(const encode_task *job, size_t box)
{
    if (!is_jpeg(job) && box_bytes(&job->boxes[box], job->rule->cut) > LARGEST_ENCODED_CHUNK)
        return false;
    write_wave alone;
    write_wave_gather(&alone, job, box, box + 1, 0, 0);
    return memory_of(&alone) <= scratch_limit();
}

typedef struct staging {
    const write_wave *work;
    const size_t *starts; /* each box's offset among the staged bytes */
} staging;

/* Stages the rows that begin within the step's bytes. */
static void stage_step(void *context, size_t step)
{
    const staging *state = context;
    const write_wave *work = state->work;
    cut_rule plain = {work->job->rule->cut.size, 1};
    size_t from = step * STEP_BYTES, to = from + STEP_BYTES, box = 0;
    for (size_t end = work->load.boxes; end - box > 1;) {
        size_t middle = (box + end) / 2;
        *(state->starts[middle] <= from ? &box : &end) = middle;
    }
    for (; box < work->load.boxes && state->starts[box] < to; box++) {
        encode_box own = own_pixels(work->job->boxes[work->first + box]);
        size_t start = state->starts[box], pitch = box_row_bytes(&own, plain);
        for (size_t row = divide_up(max_size(from, start) - start, pitch);
             row < own.rows && start + row * pitch < to; row++)
            cpu_cut_row(&own, plain, (uint32_t)row,
                        work->space->pinned + work->layout.staged + start + row * pitch);
    }
}

static void describe_chunk(const write_wave *work, const encode_box *box, const write_load *before,
                           const write_load *after)
{
    const write_layout *layout = &work->layout;
    uint8_t *pinned = work->space->pinned;
    cut_rule rule = work->job->rule->cut;
    size_t number = before->boxes, raw = layout->raw + before->raw;
    ((cut_job *)(pinned + layout->cuts))[number] = (cut_job){*box, raw, (uint32_t)before->blocks};
    ((compress_job *)(pinned + layout->streams))[number] =
        (compress_job){raw,
                       layout->outputs + before->output,
                       layout->scratch + before->scratch,
                       (uint32_t)box_bytes(box, rule),
                       (uint32_t)box_row_bytes(box, rule),
                       (uint32_t)before->portions,
                       0};
    map_blocks(pinned + layout->cut_of_block, before->blocks, after->blocks - before->blocks,
               number);
    map_blocks(pinned + layout->job_of_portion, before->portions,
               after->portions - before->portions, number);
    /* This is the end of an uncompressed chunk. The kernels write the ends of compressed
     * streams. */
    ((uint64_t *)(pinned + layout->ends))[number] = after->raw;
}

static void describe(write_wave *work, size_t *starts)
{
    const encode_task *job = work->job;
    uint8_t *pinned = work->space->pinned;
    if (is_jpeg(job))
        jpeg_encode_describe_wave(&work->jpeg, pinned);
    write_load sum = {0};
    for (size_t i = 0; i < work->load.boxes; i++) {
        encode_box box = job->boxes[work->first + i];
        write_load before = sum;
        add_box(job, &box, &sum);
        starts[i] = before.staged;
        if (!job->holder) {
            box.data = work->space->device + work->layout.staged + before.staged;
            box.strides[2] = job->rule->cut.size;
            box.strides[1] = box.strides[2] * box.samples;
            box.strides[0] = box.strides[1] * box.columns;
        }
        if (is_jpeg(job))
            jpeg_encode_describe(&work->jpeg, pinned, &box, i, before.blocks);
        else
            describe_chunk(work, &box, &before, &sum);
    }
}

static wpx_status queue_chunks(const write_wave *work, wpx_error *error)
{
    const workspace *space = work->space;
    const write_layout *layout = &work->layout;
    const gpu_compressor *compressor = compressor_of(work->job->rule);
    uint8_t *memory = (uint8_t *)space->device;
    compress_args streams = {memory, (compress_job *)(memory + layout->streams),
                             (uint32_t *)(memory + layout->job_of_portion),
                             (uint32_t)work->load.boxes, (uint32_t)work->load.portions};
    cut_args cuts = {memory,
                     (cut_job *)(memory + layout->cuts),
                     (uint32_t *)(memory + layout->cut_of_block),
                     work->job->rule->cut,
                     streams.jobs,
                     (fetch_job *)(memory + layout->fetches),
                     (uint64_t *)(space->pinned + layout->ends),
                     streams.count};
    TRY(gpu_launch(space->gpu, KERNEL_cut_chunks, work->load.blocks, CUT_THREADS, 0, space->stream,
                   &cuts, error));
    if (!compressor)
        return WPX_OK;
    TRY(compressor->launch(space, streams, error));
    TRY(gpu_launch(space->gpu, KERNEL_list_streams, 1, PACK_THREADS,
                   PACK_THREADS / 32 * sizeof(uint32_t), space->stream, &cuts, error));
    return fetch_launch(space, layout->fetches, streams.count, layout->packed, work->load.output,
                        error);
}

wpx_status write_wave_start(write_wave *work, wpx_error *error)
{
    const workspace *space = work->space;
    const write_layout *layout = &work->layout;
    size_t *starts = malloc(work->load.boxes * sizeof *starts);
    if (!starts)
        return FAIL_MEMORY(error);
    lay_out(work);
    describe(work, starts);
    if (work->load.staged > 0)
        pool_run(&(task){.run = stage_step,
                         .context = &(staging){work, starts},
                         .steps = divide_up(work->load.staged, STEP_BYTES),
                         .owner = work});
    free(starts);
    TRY(cuda_check(cuda.upload(space->device, space->pinned, layout->uploaded, space->stream),
                   "copy to the GPU", error));
    if (!is_jpeg(work->job))
        return queue_chunks(work, error);
    return jpeg_encode_launch(&work->jpeg, space, (uint8_t *)space->device + layout->packed,
                              work->load.output, (uint64_t *)(space->pinned + layout->ends), false,
                              error);
}
