#include "run/whole/wave.h"

#include "base/bytes.h"
#include "base/error.h"
#include "run/whole/resized.h"

/* One thread copies this in about 15 us. */
#define STEP_BYTES (128 * KIB)
/* Describing an image takes about as long as copying this. */
#define IMAGE_WEIGHT (4 * KIB)
#define FIRST_STRIDE 16
/* A file up to this size is read, and then closed, by the step in which it begins. */
#define LARGEST_UNSHARED_FILE (4 * STEP_BYTES)

void whole_wave_gather(whole_wave *work, read_call *call, image *const *images, size_t count,
                       wave_member *members)
{
    /* A progressive wave lasts as long as its longest scan, and only eight streams run at once. */
    size_t most = images[0]->load.decode.coded.long_running
                      ? waves_scale_size(4 * SCRATCH_USUAL_PINNED, SCRATCH_DEVICE_RATIO)
                      : waves_scale_size(SCRATCH_USUAL_PINNED, 1 + SCRATCH_DEVICE_RATIO);
    *work = (whole_wave){.route = images[0]->way == WAY_GPU ? WPX_ROUTE_GPU : WPX_ROUTE_CPU,
                         .members = members};
    /* Laying out costs more than adding up, so it tries several images at a time. */
    for (size_t stride = FIRST_STRIDE; stride > 0 && work->load.decode.images < count;) {
        whole_load load = work->load;
        whole_layout layout;
        bool alike = true;
        for (size_t i = load.decode.images, end = min_size(i + stride, count); i < end; i++) {
            members[i] = (wave_member){images[i], load};
            load_add(&load, &images[i]->load);
            alike &= images[i]->load.kind == images[0]->load.kind;
        }
        load_lay_out(&load, &call->request, NULL, &layout);
        if (load.decode.images > 1 && (!alike || layout.need.pinned > most ||
                                       layout.need.device > most * SCRATCH_DEVICE_RATIO)) {
            stride /= 4;
            continue;
        }
        work->load = load;
        work->layout.need = layout.need;
    }
}

/* Steps cut the wave evenly by this measure, so a large image is copied by several threads. */
static size_t weight(const whole_load *load)
{
    return load->staged_bytes + load->decode.images * IMAGE_WEIGHT;
}

static size_t step_bytes(const whole_wave *work)
{
    return STEP_BYTES * (work->load.direct ? DIRECT_STEP_FACTOR : 1);
}

static resize_place resize_place_of(const whole_wave *work, const wave_member *member)
{
    return (resize_place){&work->layout.resize, &member->before.resize, work->base.space->pinned,
                          0};
}

/* Gives the plan of a member its target: the result, or the memory that resizing reads. */
static void aim(const whole_wave *work, const wave_member *member)
{
    const read_call *call = work->base.call;
    uint64_t memory = work->base.space->device;
    uint64_t damage = memory + work->layout.decode.pixels.damage +
                      member->before.decode.images * sizeof(uint32_t);
    if (member->entry->plan.resized)
        resized_describe(member->entry, call, resize_place_of(work, member),
                         memory + work->layout.work + member->before.work_bytes,
                         pixel_salvages(&call->request) ? 0 : damage);
    else if (!work->decoded)
        image_aim(member->entry, call);
}

static void describe_for_kernels(const whole_wave *work, const wave_member *member)
{
    const image *entry = member->entry;
    uint8_t *pinned = work->base.space->pinned;
    decode_place place = {
        .layout = &work->layout.decode,
        .before = &member->before.decode,
        .pinned = pinned,
        .source = &entry->source,
        .staged = work->layout.staged,
        .offset = member->before.staged_bytes,
        .fetch_jobs = work->load.direct ? (fetch_job *)(pinned + work->layout.fetch_jobs) : NULL};
    aim(work, member);
    decode_describe(&entry->header, &entry->plan, &place);
}

static void stage_for_kernels(const whole_wave *work, size_t step)
{
    const workspace *space = work->base.space;
    direct_reader reader = {.gpu = space->gpu}, *direct = work->load.direct ? &reader : NULL;
    uint8_t *staged = (direct ? (uint8_t *)space->device : space->pinned) + work->layout.staged;
    size_t from = step * step_bytes(work), to = from + step_bytes(work);
    size_t first = 0;
    for (size_t end = work->load.decode.images; end - first > 1;) {
        size_t middle = (first + end) / 2;
        *(weight(&work->members[middle].before) <= from ? &first : &end) = middle;
    }
    for (size_t i = first; i < work->load.decode.images && weight(&work->members[i].before) < to;
         i++) {
        const wave_member *member = &work->members[i];
        size_t start = weight(&member->before);
        image *entry = member->entry;
        bool whole = entry->source.path && entry->load.staged_bytes <= LARGEST_UNSHARED_FILE;
        if (start >= from)
            describe_for_kernels(work, member);
        else if (whole)
            continue;
        wpx_error error;
        if (decode_stage(direct, &entry->header, &entry->source, 0, max_size(from, start) - start,
                         whole ? SIZE_MAX : to - start, staged + member->before.staged_bytes,
                         &error) != WPX_OK)
            call_fail(work->base.call, entry->index, &error);
        if (whole)
            source_suspend(&entry->source);
    }
    direct_end(&reader);
}

static void stage_samples(const whole_wave *work, const wave_member *member)
{
    size_t offset = work->layout.staged + member->before.staged_bytes;
    sample_rows rows = {work->base.space->pinned + offset, image_pitch(member->entry)};
    const decode_load *before = &member->before.decode;
    aim(work, member);
    pixel_describe_interleaved(pixel_describe(&member->entry->plan, &work->layout.decode.pixels,
                                              work->base.space->pinned, before->images,
                                              before->pixel_blocks),
                               offset, rows.pitch);
    if (work->decoded)
        copy_past_cache(rows.data, work->decoded, work->load.staged_bytes);
    else
        image_decode(member->entry, work->base.call, rows);
}

static void leave_out_failed(const whole_wave *work)
{
    for (size_t i = 0; i < work->load.decode.images; i++) {
        const wave_member *member = &work->members[i];
        if (!work->base.call->batch->items[member->entry->index].error)
            continue;
        resize_place place = resize_place_of(work, member);
        pixel_leave_out(&work->layout.decode.pixels, work->base.space->pinned, i);
        if (member->entry->plan.resized)
            resize_leave_out(&place);
    }
}

static wpx_status queue_pass(const whole_wave *work, int pass, wpx_error *error)
{
    const workspace *space = work->base.space;
    return resize_launch(space->gpu, space->stream, &work->load.resize,
                         resize_parameter(&work->base.call->request, &work->layout.resize,
                                          (const uint8_t *)space->device, pass),
                         pass, error);
}

/* Only the kernels that touch the caller's memory wait for the caller's stream. */
static wpx_status queue_kernels(const whole_wave *work, wpx_error *error)
{
    const read_call *call = work->base.call;
    const workspace *space = work->base.space;
    bool all_resized = work->load.resize.images == work->load.decode.images;
    TRY(decode_launch(space, &call->request, &work->load.decode, &work->layout.decode,
                      all_resized ? NULL : call, error));
    if (work->load.resize.images == 0)
        return WPX_OK;
    TRY(queue_pass(work, 0, error));
    if (all_resized)
        TRY(call_follow_gates(call, space->stream, error));
    return queue_pass(work, 1, error);
}

static wpx_status queue_work(wave *base, wpx_error *error)
{
    const whole_wave *work = (whole_wave *)base;
    const read_call *call = work->base.call;
    const workspace *space = work->base.space;
    const whole_layout *layout = &work->layout;
    decode_describe_wave(&call->request, &work->load.decode, &layout->decode, space->pinned);
    if (call_any_failed(call))
        leave_out_failed(work);
    if (work->load.resize.images > 0)
        resize_describe_wave(&call->request, &layout->resize, space->pinned);
    TRY(cuda_check(cuda.upload(space->device, space->pinned, layout->need.pinned, space->stream),
                   "copy to the GPU", error));
    if (work->load.direct)
        TRY(fetch_launch(space, layout->fetch_jobs, work->load.decode.coded.ranges, layout->staged,
                         work->load.staged_bytes, error));
    return queue_kernels(work, error);
}

static void run_step(wave *base, size_t step)
{
    const whole_wave *work = (whole_wave *)base;
    if (!base->space)
        image_read_to_host(work->members[step].entry, base->call);
    else if (work->route == WPX_ROUTE_GPU)
        stage_for_kernels(work, step);
    else
        stage_samples(work, &work->members[step]);
}

wpx_status whole_wave_start(whole_wave *work, wave_queue *all, wpx_error *error)
{
    wave *base = &work->base;
    bool decodes = work->route == WPX_ROUTE_CPU;
    TRY(waves_make_room(all,
                        decodes                                ? PACE_OF_CORES
                        : work->load.decode.coded.long_running ? PACE_OF_SCANS
                                                               : PACE_OF_LINK,
                        work->layout.need, &base->space, error));
    if (base->space)
        load_lay_out(&work->load, &all->call->request, base->space, &work->layout);
    base->items = work->load.decode.images;
    base->step = run_step;
    base->queue = queue_work;
    waves_start(all, base, decodes ? base->items : divide_up(weight(&work->load), step_bytes(work)),
                base->items == all->call->count);
    return WPX_OK;
}
