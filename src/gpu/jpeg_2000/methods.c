#include "gpu/jpeg_2000/methods.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/view.h"
#include "gpu/jpeg_2000/launch.h"
#include "gpu/jpeg_2000/work.h"

/* The block decoders load whole words, and so read this far past a contribution. */
#define STAGED_MARGIN 16

static void release(image_header *header)
{
    file_arena_free(&header->jpeg_2000.work->arena);
    free(header->jpeg_2000.work);
}

static wpx_status measure(image_header *header, const image_wish *wish, image_load *load,
                          size_t *staged_bytes, wpx_error *error)
{
    if (dtype_size(header->facts.dtype) > 2)
        return j2k_decline("samples of more than 16 bits", error);
    j2k_work *work = header->jpeg_2000.work = calloc(1, sizeof *work);
    if (!work)
        return FAIL_MEMORY(error);
    wpx_status status = j2k_plan_work(wish->stream, &header->jpeg_2000, wish->box, work, error);
    if (status != WPX_OK) {
        release(header);
        return status;
    }
    load->jpeg_2000 = work->load;
    load->jpeg_2000.multiprocessors = (uint32_t)wish->gpu->multiprocessors;
    load->ranges = work->coded.ranges.size / sizeof(byte_range);
    load->long_running = true;
    *staged_bytes = work->coded.staged_bytes + STAGED_MARGIN;
    return WPX_OK;
}

static void add_load(image_load *sum, const image_load *more)
{
    j2k_load *to = &sum->jpeg_2000;
    const j2k_load *added = &more->jpeg_2000;
    to->coefficients += added->coefficients;
    to->samples += added->samples;
    to->code_blocks += added->code_blocks;
    to->contributions += added->contributions;
    to->wavelets += added->wavelets;
    to->planes += added->planes;
    to->tiles += added->tiles;
    to->zones += added->zones;
    to->multiprocessors = added->multiprocessors;
}

static void lay_out_upload(const image_load *whole, arena *room, image_layout *layout)
{
    const j2k_load *load = &whole->jpeg_2000;
    j2k_layout *at = &layout->jpeg_2000;
    at->load = *load;
    at->code_blocks = arena_take(room, load->code_blocks * sizeof(j2k_code_block));
    at->contributions = arena_take(room, load->contributions * sizeof(j2k_contribution));
    at->wavelets = arena_take(room, load->wavelets * sizeof(j2k_wavelet_job));
    at->planes = arena_take(room, load->planes * sizeof(j2k_plane_job));
    at->tiles = arena_take(room, load->tiles * sizeof(j2k_tile_job));
    at->order = arena_take(room, load->code_blocks * sizeof(uint32_t));
    at->warps = arena_take(room, load->code_blocks * sizeof(j2k_warp_job));
    at->job_of_zone = arena_take(room, load->zones * sizeof(uint32_t));
    at->schedule = arena_take(room, sizeof(j2k_schedule));
}

static void lay_out_device(const image_load *whole, arena *room, image_layout *layout)
{
    const j2k_load *load = &whole->jpeg_2000;
    layout->jpeg_2000.coefficients =
        arena_take(room, round_up(load->coefficients, 4) * sizeof(uint32_t));
    layout->jpeg_2000.samples = arena_take(room, load->samples * sizeof(uint32_t));
}

static scratch_need need(const image_load *load)
{
    arena pinned = {0}, device = {0};
    image_layout layout;
    lay_out_upload(load, &pinned, &layout);
    lay_out_device(load, &device, &layout);
    return (scratch_need){pinned.size, device.size};
}

static void describe_code_blocks(const j2k_work *work, const image_place *place)
{
    const j2k_layout *at = &place->layout->jpeg_2000;
    const j2k_load *before = &place->before->jpeg_2000;
    for (size_t i = 0; i < work->load.code_blocks; i++) {
        j2k_code_block block = ((const j2k_code_block *)work->coded.blocks.data)[i];
        block.place += (uint32_t)before->coefficients;
        block.first += block.first == J2K_NO_CONTRIBUTION ? 0 : before->contributions;
        block.image = (uint32_t)place->image;
        ((j2k_code_block *)(place->pinned + at->code_blocks))[before->code_blocks + i] = block;
    }
    for (size_t i = 0; i < work->load.contributions; i++) {
        j2k_contribution one = ((const j2k_contribution *)work->coded.contributions.data)[i];
        one.offset += (uint32_t)place->data;
        one.next += one.next == J2K_NO_CONTRIBUTION ? 0 : before->contributions;
        ((j2k_contribution *)(place->pinned + at->contributions))[before->contributions + i] = one;
    }
}

static void move_samples(j2k_samples *samples, const j2k_load *before)
{
    samples->place += (uint32_t)(samples->coded ? before->coefficients : before->samples);
}

static void describe(const image_header *header, const image_place *place, pixel_job *pixels)
{
    const j2k_work *work = header->jpeg_2000.work;
    const j2k_layout *at = &place->layout->jpeg_2000;
    const j2k_load *before = &place->before->jpeg_2000;
    describe_code_blocks(work, place);
    for (size_t i = 0; i < work->load.wavelets; i++) {
        j2k_wavelet_job job = ((const j2k_wavelet_job *)work->wavelets.data)[i];
        for (size_t subband = 0; subband < COUNT_OF(job.subbands); subband++)
            move_samples(&job.subbands[subband], before);
        move_samples(&job.made, before);
        ((j2k_wavelet_job *)(place->pinned + at->wavelets))[before->wavelets + i] = job;
    }
    for (size_t i = 0; i < work->load.planes; i++) {
        j2k_plane_job job = ((const j2k_plane_job *)work->planes.data)[i];
        move_samples(&job.samples, before);
        ((j2k_plane_job *)(place->pinned + at->planes))[before->planes + i] = job;
    }
    for (size_t i = 0; i < work->load.tiles; i++) {
        j2k_tile_job job = ((const j2k_tile_job *)work->tiles.data)[i];
        job.sample_bytes = (uint8_t)pixels->target.element_size;
        job.pitch = (size_t)pixels->target.row_stride;
        job.to = pixels->target.address + job.top * job.pitch +
                 (size_t)job.left * job.plane_count * job.sample_bytes;
        job.first_plane += before->planes;
        ((j2k_tile_job *)(place->pinned + at->tiles))[before->tiles + i] = job;
    }
    pixels->height = 0;
}

static void describe_fetch(const image_header *header, const byte_source *source, size_t base,
                           size_t to, fetch_job *jobs)
{
    const byte_list *list = &header->jpeg_2000.work->coded.ranges;
    for (size_t i = 0; i < list->size / sizeof(byte_range); i++) {
        byte_range range = ((const byte_range *)list->data)[i];
        jobs[i] = fetch_job_of(source, base + range.offset, range.size, to);
        to += round_up(range.size, J2K_RANGE_ALIGNMENT);
    }
}

static wpx_status stage(direct_reader *direct, const image_header *header,
                        const byte_source *source, size_t base, size_t from, size_t to,
                        uint8_t *staged, wpx_error *error)
{
    const byte_list *list = &header->jpeg_2000.work->coded.ranges;
    for (size_t i = 0, start = 0; i < list->size / sizeof(byte_range) && start < to; i++) {
        byte_range range = ((const byte_range *)list->data)[i];
        size_t first = max_size(from, start), end = min_size(to, start + range.size);
        if (first < end)
            TRY(stage_range(direct, source, base + range.offset + (first - start), end - first,
                            staged + first, error));
        start += round_up(range.size, J2K_RANGE_ALIGNMENT);
    }
    return WPX_OK;
}

static void describe_wave(const image_layout *layout, uint8_t *pinned)
{
    j2k_schedule_wave(&layout->jpeg_2000, pinned);
}

static wpx_status launch(const workspace *space, const image_load *load, const image_layout *layout,
                         size_t damage, wpx_error *error)
{
    (void)load;
    return j2k_launch(space, &layout->jpeg_2000, damage, error);
}

/* Classic code-blocks have no redundancy by which damage would show. */
static void explain(uint32_t damage, wpx_error *error)
{
    (void)damage;
    jpeg_2000_fail("an HT code-block is not valid", error);
}

const image_kernels gpu_jpeg_2000 = {.measure = measure,
                                     .release = release,
                                     .add_load = add_load,
                                     .need = need,
                                     .lay_out_upload = lay_out_upload,
                                     .lay_out_device = lay_out_device,
                                     .describe = describe,
                                     .describe_fetch = describe_fetch,
                                     .stage = stage,
                                     .describe_wave = describe_wave,
                                     .launch = launch,
                                     .explain = explain,
                                     .long_wave_factor = 4};
