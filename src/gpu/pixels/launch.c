/* Lays out and writes the jobs of write_pixels, and launches it. */
#include "gpu/pixels/launch.h"

size_t pixel_blocks(const picture *plan)
{
    return divide_up(plan->width, ZONE_WIDTH) * divide_up(plan->height, ZONE_HEIGHT);
}

void pixel_lay_out(const read_request *request, size_t images, size_t blocks, arena *room,
                   pixel_layout *layout)
{
    layout->table = arena_take(room, request_table_bytes(request));
    layout->jobs = arena_take(room, images * sizeof(pixel_job));
    layout->job_of_block = arena_take(room, blocks * sizeof(uint32_t));
    layout->damage = arena_take(room, images * sizeof(uint32_t));
    layout->report = arena_take(room, images * sizeof(uint32_t));
}

pixel_job *pixel_describe(const picture *plan, const pixel_layout *layout, uint8_t *pinned,
                          size_t image, size_t first_block)
{
    map_blocks(pinned + layout->job_of_block, first_block, pixel_blocks(plan), image);
    pixel_job *job = (pixel_job *)(pinned + layout->jobs) + image;
    *job = (pixel_job){.target = plan->target,
                       .width = plan->width,
                       .height = plan->height,
                       .first_block = (uint32_t)first_block,
                       .colour = plan->colour,
                       .unmapped = plan->resized};
    return job;
}

void pixel_describe_interleaved(pixel_job *job, size_t offset, size_t pitch)
{
    size_t size = job->colour.bits > 8 ? 2 : 1;
    for (size_t i = 0; i < job->colour.samples; i++)
        job->planes[i] = (sample_plane){.offset = offset + i * size,
                                        .pitch = (uint32_t)pitch,
                                        .width = job->width,
                                        .height = job->height,
                                        .step = (uint8_t)(size * job->colour.samples),
                                        .across = 1,
                                        .down = 1};
}

void pixel_leave_out(const pixel_layout *layout, uint8_t *pinned, size_t image)
{
    ((pixel_job *)(pinned + layout->jobs))[image].height = 0;
}

void pixel_describe_wave(const read_request *request, const pixel_layout *layout, uint8_t *pinned,
                         size_t images)
{
    memcpy(pinned + layout->table, &request->table, request_table_bytes(request));
    memset(pinned + layout->damage, 0, images * sizeof(uint32_t));
    memset(pinned + layout->report, 0, images * sizeof(uint32_t));
}

wpx_status pixel_launch(const workspace *space, const read_request *request,
                        const pixel_layout *layout, size_t blocks, wpx_error *error)
{
    const uint8_t *memory = (const uint8_t *)space->device;
    pixel_args args = {.memory = memory,
                       .jobs = (const pixel_job *)(memory + layout->jobs),
                       .job_of_block = (const uint32_t *)(memory + layout->job_of_block),
                       .damage = (const uint32_t *)(memory + layout->damage),
                       .report = (uint32_t *)(space->pinned + layout->report),
                       .table = (const element_table *)(memory + layout->table),
                       .table_bytes = (uint32_t)request_table_bytes(request),
                       .mapped = request->mapped,
                       .salvage = pixel_salvages(request),
                       .values = request->values};
    return gpu_launch(space->gpu, KERNEL_write_pixels, blocks, PIXEL_THREADS,
                      PIXEL_FIXED_SHARED_BYTES + args.table_bytes, space->stream, &args, error);
}
