/* Gathers whole files into a wave, stages them, and queues the wave's kernels. */
#include "run/whole/wave.h"

#include "base/bytes.h"
#include "base/error.h"
#include "run/whole/resized.h"

/* One thread copies this in about 15 us. */
#define STEP_BYTES (128 * KIB)
/* Describing an image takes about as long as copying this. */
#define IMAGE_WEIGHT (4 * KIB)
/* A smaller image is staged before a part of it would be on its way. */
#define SMALLEST_IN_PARTS (2 * MIB)
#define FIRST_STRIDE 16
/* A file up to this size is read, and then closed, by the step in which it begins. */
#define LARGEST_UNSHARED_FILE (4 * STEP_BYTES)

void whole_wave_gather(whole_wave *one_wave, read_call *call, image *const *images, size_t count,
                       wave_member *members)
{
    const decode_load *first = &images[0]->load.decode;
    size_t most = first->coded.long_running
                      ? waves_scale_size(first->kernels->long_wave_factor * SCRATCH_USUAL_PINNED,
                                         SCRATCH_DEVICE_RATIO)
                      : waves_scale_size(SCRATCH_USUAL_PINNED, 1 + SCRATCH_DEVICE_RATIO);
    *one_wave = (whole_wave){.route = images[0]->way != WAY_GPU ? WPX_ROUTE_CPU
                                      : first->coded.hybrid     ? WPX_ROUTE_HYBRID
                                                                : WPX_ROUTE_GPU,
                             .members = members};
    /* Laying out costs more than adding up, so the loop tries several images at a time. */
    for (size_t stride = FIRST_STRIDE; stride > 0 && one_wave->load.decode.images < count;) {
        whole_load load = one_wave->load;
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
        one_wave->load = load;
        one_wave->layout.need = layout.need;
    }
}

/* Steps cut the wave evenly by this measure, so a large image is copied by several threads. */
static size_t weight(const whole_load *load)
{
    return load->staged_bytes + load->decode.images * IMAGE_WEIGHT;
}

static size_t step_bytes(const whole_wave *one_wave)
{
    return STEP_BYTES * (one_wave->load.direct ? DIRECT_STEP_FACTOR : 1);
}

static resize_place resize_place_of(const whole_wave *one_wave, const wave_member *member)
{
    return (resize_place){&one_wave->layout.resize, &member->before.resize,
                          one_wave->base.space->pinned, 0};
}

/* Gives the plan of a member its target: the result, or the memory that resizing reads. */
static void aim(const whole_wave *one_wave, const wave_member *member)
{
    const read_call *call = one_wave->base.call;
    uint64_t memory = one_wave->base.space->device;
    uint64_t damage = memory + one_wave->layout.decode.pixels.damage +
                      member->before.decode.images * sizeof(uint32_t);
    if (member->image->plan.resized)
        resized_describe(member->image, call, resize_place_of(one_wave, member),
                         memory + one_wave->layout.work + member->before.work_bytes,
                         pixel_salvages(&call->request) ? 0 : damage);
    else if (!one_wave->decoded)
        image_aim(member->image, call);
}

static void describe_for_kernels(const whole_wave *one_wave, const wave_member *member)
{
    const image *one_image = member->image;
    uint8_t *pinned = one_wave->base.space->pinned;
    decode_place place = {.layout = &one_wave->layout.decode,
                          .before = &member->before.decode,
                          .pinned = pinned,
                          .source = &one_image->source,
                          .staged = one_wave->layout.staged,
                          .offset = member->before.staged_bytes,
                          .fetch_jobs = one_wave->load.direct
                                            ? (fetch_job *)(pinned + one_wave->layout.fetch_jobs)
                                            : NULL};
    aim(one_wave, member);
    decode_describe(&one_image->header, &one_image->plan, &place);
}

static void stage_for_kernels(const whole_wave *one_wave, size_t step)
{
    const workspace *space = one_wave->base.space;
    direct_reader reader = {.gpu = space->gpu}, *direct = one_wave->load.direct ? &reader : NULL;
    uint8_t *staged = (direct ? (uint8_t *)space->device : space->pinned) + one_wave->layout.staged;
    size_t from = step * step_bytes(one_wave), to = from + step_bytes(one_wave);
    size_t first = 0;
    for (size_t end = one_wave->load.decode.images; end - first > 1;) {
        size_t middle = (first + end) / 2;
        *(weight(&one_wave->members[middle].before) <= from ? &first : &end) = middle;
    }
    for (size_t i = first;
         i < one_wave->load.decode.images && weight(&one_wave->members[i].before) < to; i++) {
        const wave_member *member = &one_wave->members[i];
        size_t start = weight(&member->before);
        image *one_image = member->image;
        bool whole =
            one_image->source.path && one_image->load.staged_bytes <= LARGEST_UNSHARED_FILE;
        if (start >= from)
            describe_for_kernels(one_wave, member);
        else if (whole)
            continue;
        if (i + 1 < one_wave->load.decode.images)
            prefetch_lines(member[1].image, IMAGE_USUAL_BYTES);
        wpx_error error;
        if (decode_stage(direct, &one_image->header, &one_image->source, 0,
                         max_size(from, start) - start, whole ? SIZE_MAX : to - start,
                         staged + member->before.staged_bytes, &error) != WPX_OK)
            call_fail(one_wave->base.call, one_image->index, &error);
        if (whole)
            source_suspend(&one_image->source);
    }
    direct_end(&reader);
}

static void stage_samples(const whole_wave *one_wave, const wave_member *member)
{
    size_t offset = one_wave->layout.staged + member->before.staged_bytes;
    sample_rows rows = {one_wave->base.space->pinned + offset, image_pitch(member->image)};
    const decode_load *before = &member->before.decode;
    aim(one_wave, member);
    pixel_describe_interleaved(pixel_describe(&member->image->plan, &one_wave->layout.decode.pixels,
                                              one_wave->base.space->pinned, before->images,
                                              before->pixel_blocks),
                               offset, rows.pitch);
    if (one_wave->decoded)
        copy_past_cache(rows.data, one_wave->decoded, one_wave->load.staged_bytes);
    else
        image_decode(member->image, one_wave->base.call, rows);
}

static void leave_out_failed(const whole_wave *one_wave)
{
    for (size_t i = 0; i < one_wave->load.decode.images; i++) {
        const wave_member *member = &one_wave->members[i];
        if (!one_wave->base.call->batch->items[member->image->index].error)
            continue;
        resize_place place = resize_place_of(one_wave, member);
        pixel_leave_out(&one_wave->layout.decode.pixels, one_wave->base.space->pinned, i);
        if (member->image->plan.resized)
            resize_leave_out(&place);
    }
}

static wpx_status queue_pass(const whole_wave *one_wave, int pass, wpx_error *error)
{
    const workspace *space = one_wave->base.space;
    return resize_launch(space->gpu, space->stream, &one_wave->load.resize,
                         resize_parameter(&one_wave->base.call->request, &one_wave->layout.resize,
                                          (const uint8_t *)space->device, pass),
                         pass, error);
}

/* Only the kernels that touch the caller's memory wait for the caller's stream. */
static wpx_status queue_kernels(const whole_wave *one_wave, wpx_error *error)
{
    const read_call *call = one_wave->base.call;
    const workspace *space = one_wave->base.space;
    bool all_resized = one_wave->load.resize.images == one_wave->load.decode.images;
    TRY(decode_launch(space, &call->request, &one_wave->load.decode, &one_wave->layout.decode,
                      all_resized ? NULL : call, error));
    if (one_wave->load.resize.images == 0)
        return WPX_OK;
    TRY(queue_pass(one_wave, 0, error));
    if (all_resized)
        TRY(call_follow_gates(call, space->stream, error));
    return queue_pass(one_wave, 1, error);
}

static wpx_status upload(const whole_wave *one_wave, size_t from, size_t to, wpx_error *error)
{
    const workspace *space = one_wave->base.space;
    return cuda_check(
        cuda.upload(space->device + from, space->pinned + from, to - from, space->stream),
        "copy to the GPU", error);
}

static size_t part_start(const whole_wave *one_wave, size_t part)
{
    return one_wave->layout.staged + part * one_wave->part_steps * STEP_BYTES;
}

/* Uploads the early parts that this step completes. All wait for the first step, since describing
 * the image may write anywhere among its staged bytes. */
static void upload_early(whole_wave *one_wave, size_t step)
{
    for (size_t part = 0; part < EARLY_PARTS; part++) {
        if ((step > 0 && step / one_wave->part_steps != part) || --one_wave->awaited[part] > 0)
            continue;
        bool entered = gpu_enter(one_wave->base.space->gpu, NULL) == WPX_OK;
        if (!entered || upload(one_wave, part_start(one_wave, part), part_start(one_wave, part + 1),
                               NULL) != WPX_OK)
            one_wave->part_failed = true;
        if (entered)
            gpu_leave();
    }
}

static wpx_status upload_rest(const whole_wave *one_wave, wpx_error *error)
{
    size_t end = one_wave->layout.need.pinned;
    if (one_wave->part_steps == 0 || one_wave->part_failed)
        return upload(one_wave, 0, end, error);
    TRY(upload(one_wave, 0, part_start(one_wave, 0), error));
    return upload(one_wave, part_start(one_wave, EARLY_PARTS), end, error);
}

static wpx_status queue_work(wave *base, wpx_error *error)
{
    const whole_wave *one_wave = (whole_wave *)base;
    const read_call *call = one_wave->base.call;
    const workspace *space = one_wave->base.space;
    const whole_layout *layout = &one_wave->layout;
    decode_describe_wave(&call->request, &one_wave->load.decode, &layout->decode, space->pinned);
    if (call_any_failed(call))
        leave_out_failed(one_wave);
    if (one_wave->load.resize.images > 0)
        resize_describe_wave(&call->request, &layout->resize, space->pinned);
    TRY(upload_rest(one_wave, error));
    if (one_wave->load.direct)
        TRY(fetch_launch(space, layout->fetch_jobs, one_wave->load.decode.coded.ranges,
                         layout->staged, one_wave->load.staged_bytes, error));
    return queue_kernels(one_wave, error);
}

static void run_step(wave *base, size_t step)
{
    whole_wave *one_wave = (whole_wave *)base;
    if (!base->space)
        image_read_to_host(one_wave->members[step].image, base->call);
    else if (one_wave->route != WPX_ROUTE_CPU)
        stage_for_kernels(one_wave, step);
    else
        stage_samples(one_wave, &one_wave->members[step]);
    if (one_wave->part_steps > 0)
        upload_early(one_wave, step);
}

wpx_status whole_wave_start(whole_wave *one_wave, wave_queue *waves, wpx_error *error)
{
    wave *base = &one_wave->base;
    bool decodes = one_wave->route == WPX_ROUTE_CPU;
    TRY(waves_make_room(waves, wave_pace_of(decodes, one_wave->load.decode.coded.long_running),
                        one_wave->layout.need, base, error));
    if (base->space)
        load_lay_out(&one_wave->load, &waves->call->request, base->space, &one_wave->layout);
    base->items = one_wave->load.decode.images;
    base->step = run_step;
    base->queue = queue_work;
    if (waves->call->count == 1 && one_wave->route == WPX_ROUTE_GPU && !one_wave->load.direct &&
        one_wave->load.staged_bytes >= SMALLEST_IN_PARTS)
        one_wave->part_steps = one_wave->load.staged_bytes / STEP_BYTES / (EARLY_PARTS + 1);
    for (size_t part = 0; part < EARLY_PARTS; part++)
        atomic_init(&one_wave->awaited[part], one_wave->part_steps + (part > 0));
    waves_start(waves, base,
                decodes ? base->items : divide_up(weight(&one_wave->load), step_bytes(one_wave)),
                base->items == waves->call->count);
    return WPX_OK;
}
