#include "gpu/transform/launch.h"

#include "base/error.h"

/* Returns the size of each of the two buffers between which one plane's sweeps go. */
static size_t words_bytes(const transform *plan)
{
    size_t pixels = plan->sweeps.jobs ? (size_t)plan->chain.height * plan->chain.width : 0;
    return round_up(pixels * sizeof(uint32_t), 16);
}

/* The work memory starts with that of the one resizing that has any. */
static size_t resizing_bytes(const transform *plan)
{
    return passes_work_bytes(plan->first.planes ? &plan->first : &plan->last);
}

static size_t border_blocks(const transform *plan)
{
    return divide_up(border_pixels(&plan->border), BORDER_BLOCK_PIXELS);
}

transform_load transform_measure(const transform *plan)
{
    size_t planes = plan->last.planes;
    return (transform_load){.images = 1,
                            .work_bytes = resizing_bytes(plan) + planes * 2 * words_bytes(plan),
                            .first = resize_measure(&plan->first),
                            .last = resize_measure(&plan->last),
                            .sweeps = {planes * plan->sweeps.jobs, planes * plan->sweeps.blocks,
                                       planes * plan->sweeps.extra_bytes},
                            .borders = border_blocks(plan) > 0 ? planes : 0,
                            .border_blocks = planes * border_blocks(plan)};
}

void transform_add_load(transform_load *sum, const transform_load *more)
{
    sum->images += more->images;
    sum->work_bytes += more->work_bytes;
    resize_add_load(&sum->first, &more->first);
    resize_add_load(&sum->last, &more->last);
    sum->sweeps.jobs += more->sweeps.jobs;
    sum->sweeps.blocks += more->sweeps.blocks;
    sum->sweeps.extra_bytes += more->sweeps.extra_bytes;
    sum->borders += more->borders;
    sum->border_blocks += more->border_blocks;
}

size_t transform_job_bytes(const transform_load *load)
{
    size_t blocks = load->first.blocks[0] + load->first.blocks[1] + load->last.blocks[0] +
                    load->last.blocks[1] + load->sweeps.blocks + load->border_blocks;
    return blocks * sizeof(uint32_t) +
           (load->first.planes + load->last.planes) * 2 * (sizeof(pass_job) + sizeof(weights_job)) +
           load->sweeps.jobs * sizeof(sweep_job) + load->sweeps.extra_bytes +
           load->borders * sizeof(border_job);
}

void transform_lay_out(transform_jobs *jobs, arena *room)
{
    const transform_load *load = &jobs->load;
    resize_lay_out(jobs->plain, &load->first, room, &jobs->first);
    resize_lay_out(jobs->request, &load->last, room, &jobs->last);
    jobs->sweeps = arena_take(room, load->sweeps.jobs * sizeof(sweep_job));
    jobs->extra = arena_take(room, load->sweeps.extra_bytes);
    jobs->sweep_order = arena_take(room, load->sweeps.jobs * sizeof(uint32_t));
    jobs->sweep_of_block = arena_take(room, load->sweeps.blocks * sizeof(uint32_t));
    jobs->counters = arena_take(room, (1 + load->sweeps.jobs) * sizeof(uint32_t));
    jobs->borders = arena_take(room, load->borders * sizeof(border_job));
    jobs->border_of_block = arena_take(room, load->border_blocks * sizeof(uint32_t));
}

static plane_place moved(plane_place place, int64_t rows, int64_t columns)
{
    place.address += (uint64_t)(rows * place.strides[0] + columns * place.strides[1]);
    return place;
}

/* Describes all that comes before the last resizing of a plane, and returns where that reads. */
static plane_place describe_ops(const transform_jobs *jobs, const transform_load *before,
                                const transform *plan, size_t plane)
{
    const geometry_axis *read = (plan->sweeps.jobs ? &plan->first : &plan->last)->shape.axes;
    plane_place from = moved(view_plane(&plan->from, plan->from_axes, plane), read[0].read_first,
                             read[1].read_first);
    if (plan->sweeps.jobs == 0)
        return from;
    uint64_t work = jobs->work + before->work_bytes;
    uint64_t words = work + resizing_bytes(plan) + plane * 2 * words_bytes(plan);
    size_t extra = jobs->extra + before->sweeps.extra_bytes + plane * plan->sweeps.extra_bytes;
    sweep_place place = {(sweep_job *)(jobs->staged + jobs->sweeps) + before->sweeps.jobs +
                             plane * plan->sweeps.jobs,
                         jobs->staged + extra,
                         jobs->uploaded + extra,
                         {words, words + words_bytes(plan)}};
    if (plan->first.planes) {
        plane_place resized = {
            place.words[1], {(int64_t)sizeof(uint32_t) * plan->chain.width, sizeof(uint32_t)}, 1};
        resize_describe(jobs->request, &plan->first,
                        &(resize_place){&jobs->first, &before->first, jobs->staged, work}, plane,
                        &from, &resized);
        from = resized;
    }
    return sweeps_describe(&plan->chain, &from, &place);
}

static void describe_border(const transform_jobs *jobs, const transform_load *before,
                            const transform *plan, size_t plane, const plane_place *to)
{
    border_job job = plan->border;
    job.to = to->address;
    memcpy(job.strides, to->strides, sizeof job.strides);
    job.channel_stride = to->channel_stride;
    job.first_block = (uint32_t)(before->border_blocks + plane * border_blocks(plan));
    ((border_job *)(jobs->staged + jobs->borders))[before->borders + plane] = job;
    map_blocks(jobs->staged + jobs->border_of_block, job.first_block, border_blocks(plan),
               before->borders + plane);
}

void transform_describe(const transform_jobs *jobs, const transform_load *before,
                        const transform *plan, const wpx_view *to)
{
    resize_place place = {&jobs->last, &before->last, jobs->staged,
                          jobs->work + before->work_bytes};
    for (size_t plane = 0; plane < plan->last.planes; plane++) {
        plane_place from = describe_ops(jobs, before, plan, plane);
        plane_place whole = view_plane(to, plan->facts.axes, plane);
        plane_place inside = moved(whole, plan->border.before[0], plan->border.before[1]);
        resize_describe(jobs->request, &plan->last, &place, plane, &from, &inside);
        if (border_blocks(plan) > 0)
            describe_border(jobs, before, plan, plane, &whole);
    }
}

/* Numbers the blocks of all first sweeps, then those of the second ones, and so on. A block then
 * seldom has to wait. */
static void order_sweeps(const transform_jobs *jobs)
{
    sweep_job *sweeps = (sweep_job *)(jobs->staged + jobs->sweeps);
    uint32_t *order = (uint32_t *)(jobs->staged + jobs->sweep_order), queued = 0, blocks = 0;
    size_t count = jobs->load.sweeps.jobs;
    for (uint32_t i = 0; i < count; i++)
        if (!sweeps[i].follows)
            order[queued++] = i;
    for (uint32_t i = 0; i < queued; i++) {
        uint32_t number = order[i];
        sweeps[number].first_block = blocks;
        map_blocks(jobs->staged + jobs->sweep_of_block, blocks, sweeps[number].blocks, number);
        blocks += sweeps[number].blocks;
        if (number + 1 < count && sweeps[number + 1].follows)
            order[queued++] = number + 1;
    }
    memset(jobs->staged + jobs->counters, 0, (1 + count) * sizeof(uint32_t));
}

void transform_describe_wave(const transform_jobs *jobs)
{
    resize_describe_wave(jobs->plain, &jobs->first, jobs->staged);
    resize_describe_wave(jobs->request, &jobs->last, jobs->staged);
    order_sweeps(jobs);
}

static wpx_status launch_pass(const workspace *space, const transform_jobs *jobs, bool last,
                              int pass, wpx_error *error)
{
    resize_args args =
        resize_parameter(last ? jobs->request : jobs->plain, last ? &jobs->last : &jobs->first,
                         (const uint8_t *)jobs->uploaded, pass);
    return resize_launch(space->gpu, space->stream, last ? &jobs->load.last : &jobs->load.first,
                         args, pass, error);
}

wpx_status transform_launch_work(const workspace *space, const transform_jobs *jobs,
                                 wpx_error *error)
{
    uint8_t *memory = (uint8_t *)jobs->uploaded;
    uint32_t *counters = (uint32_t *)(memory + jobs->counters);
    sweep_args args = {(const sweep_job *)(memory + jobs->sweeps),
                       (const uint32_t *)(memory + jobs->sweep_of_block), counters, counters + 1};
    for (int pass = 0; pass < 2; pass++)
        TRY(launch_pass(space, jobs, false, pass, error));
    TRY(gpu_launch(space->gpu, KERNEL_run_sweeps, jobs->load.sweeps.blocks, SWEEP_THREADS,
                   sizeof(sweep_shared), space->stream, &args, error));
    return launch_pass(space, jobs, true, 0, error);
}

wpx_status transform_launch_results(const workspace *space, const transform_jobs *jobs,
                                    wpx_error *error)
{
    const uint8_t *memory = (const uint8_t *)jobs->uploaded;
    border_args args = {(const border_job *)(memory + jobs->borders),
                        (const uint32_t *)(memory + jobs->border_of_block),
                        resize_parameter(jobs->request, &jobs->last, memory, 1).rule.values};
    TRY(launch_pass(space, jobs, true, 1, error));
    return gpu_launch(space->gpu, KERNEL_fill_borders, jobs->load.border_blocks, BORDER_THREADS, 0,
                      space->stream, &args, error);
}
