/* Lays out a wave of the JPEG encoder, writes its jobs, and launches its kernels. */
#include "gpu/jpeg/encode/launch.h"

#include "base/error.h"

static jpeg_frame frame_of(const jpeg_settings *settings, const encode_box *box)
{
    return jpeg_frame_of(settings, box->full_rows, box->full_columns, box->samples);
}

static size_t unit_count(const jpeg_frame *frame)
{
    return (size_t)frame->mcus_across * frame->mcus_down * frame->mcu_units;
}

size_t jpeg_encode_blocks(const jpeg_settings *settings, const encode_box *box)
{
    jpeg_frame frame = frame_of(settings, box);
    return divide_up(unit_count(&frame), ENCODE_THREADS);
}

size_t jpeg_encode_room(const jpeg_settings *settings, const encode_box *box)
{
    jpeg_frame frame = frame_of(settings, box);
    return JPEG_MOST_HEADER_BYTES + settings->preamble_size +
           unit_count(&frame) * (settings->quality > 92 ? 32 : 16);
}

void jpeg_encode_lay_out_upload(jpeg_encoding *work, arena *room)
{
    jpeg_encode_layout *layout = &work->layout;
    layout->jobs = arena_take(room, work->images * sizeof(encode_job));
    layout->job_of_block = arena_take(room, work->blocks * sizeof(uint32_t));
    layout->reciprocals = arena_take(room, COUNT_OF(work->quantisers) * 64 * sizeof(float));
    layout->tickets = arena_take(room, 2 * sizeof(uint32_t));
    layout->preamble = arena_take(room, work->settings->preamble_size);
    if (!work->settings->optimize)
        layout->tables = arena_take(room, sizeof(coding_tables));
}

void jpeg_encode_lay_out_device(jpeg_encoding *work, arena *room)
{
    jpeg_encode_layout *layout = &work->layout;
    layout->units = arena_take(room, work->blocks * sizeof(unit_block));
    layout->records = arena_take(room, 2 * work->blocks * sizeof(block_records));
    if (work->settings->optimize) {
        layout->histograms = arena_take(room, work->images * COUNT_SHARED_BYTES);
        layout->tables = arena_take(room, work->images * sizeof(coding_tables));
    }
}

void jpeg_encode_describe_wave(jpeg_encoding *work, uint8_t *pinned)
{
    const jpeg_settings *settings = work->settings;
    const jpeg_encode_layout *layout = &work->layout;
    jpeg_quantisers(settings->quality, work->quantisers);
    size_t count = COUNT_OF(work->quantisers) * 64;
    /* The excess makes an exact half round away from zero. With coefficients below 2^15, it is too
     * small to change any other result. */
    const double excess = 1 + 0x1p-20;
    for (size_t i = 0; i < count; i++) {
        int step = 8 * work->quantisers[i / 64][i % 64];
        ((float *)(pinned + layout->reciprocals))[i] = (float)(excess / step);
    }
    memset(pinned + layout->tickets, 0, 2 * sizeof(uint32_t));
    if (settings->preamble_size > 0)
        memcpy(pinned + layout->preamble, settings->preamble, settings->preamble_size);
    if (settings->optimize)
        return;
    coding_tables *set = (coding_tables *)(pinned + layout->tables);
    memcpy(set->tables, standard_huffman, sizeof set->tables);
    for (int i = 0; i < 4; i++)
        assign_codes(set, i / 2, i % 2);
}

void jpeg_encode_describe(const jpeg_encoding *work, uint8_t *pinned, const encode_box *box,
                          size_t image, size_t first_block)
{
    encode_job *job = (encode_job *)(pinned + work->layout.jobs) + image;
    job->box = *box;
    job->frame = frame_of(work->settings, box);
    job->first_block = (uint32_t)first_block;
    job->blocks = (uint32_t)divide_up(unit_count(&job->frame), ENCODE_THREADS);
    job->frame_size = (uint32_t)jpeg_write_frame(&job->frame, (const uint8_t *)work->quantisers,
                                                 job->frame_bytes);
    job->scan_size = (uint32_t)jpeg_write_scan(&job->frame, job->scan_bytes);
    map_blocks(pinned + work->layout.job_of_block, first_block, job->blocks, image);
}

wpx_status jpeg_encode_launch(const jpeg_encoding *work, const workspace *space, uint8_t *output,
                              uint8_t *twin, size_t capacity, uint64_t *ends, bool again,
                              wpx_error *error)
{
    const jpeg_encode_layout *layout = &work->layout;
    uint8_t *memory = (uint8_t *)space->device;
    encode_args args = {.jobs = (encode_job *)(memory + layout->jobs),
                        .job_of_block = (uint32_t *)(memory + layout->job_of_block),
                        .reciprocals = (float *)(memory + layout->reciprocals),
                        .units = (unit_block *)(memory + layout->units),
                        .histograms = (uint32_t *)(memory + layout->histograms),
                        .tables = (coding_tables *)(memory + layout->tables),
                        .optimize = work->settings->optimize,
                        .records =
                            (block_records *)(memory + layout->records) + again * work->blocks,
                        .tickets = (uint32_t *)(memory + layout->tickets) + again,
                        .preamble = memory + layout->preamble,
                        .preamble_size = (uint32_t)work->settings->preamble_size,
                        .capacity = capacity};
    args.output = output;
    args.twin = twin;
    args.ends = ends;
    if (!again)
        TRY(gpu_launch(space->gpu, KERNEL_jpeg_transform, work->blocks * TRANSFORM_SPLIT,
                       TRANSFORM_THREADS, TRANSFORM_SHARED_BYTES, space->stream, &args, error));
    if (!again && args.optimize) {
        TRY(gpu_launch(space->gpu, KERNEL_jpeg_count, work->blocks, ENCODE_THREADS,
                       COUNT_SHARED_BYTES, space->stream, &args, error));
        TRY(gpu_launch(space->gpu, KERNEL_jpeg_tables, work->images, TABLE_THREADS,
                       TABLE_SHARED_BYTES, space->stream, &args, error));
    }
    return gpu_launch(space->gpu, KERNEL_jpeg_emit, work->blocks, ENCODE_THREADS, EMIT_SHARED_BYTES,
                      space->stream, &args, error);
}
