#include "run/wave.h"

#include "base/bytes.h"
#include "base/error.h"

/* One thread copies this in about 15 us. */
#define STEP_BYTES (128 * KIB)
/* Describing an image takes about as long as copying this. */
#define IMAGE_WEIGHT (4 * KIB)

void wave_gather(wave *work, read_call *call, image *const *images, size_t count,
                 wave_member *members)
{
    /* Under a small cap, several waves should still fit side by side. */
    size_t most = SCRATCH_USUAL_PINNED;
    while (most * (1 + SCRATCH_DEVICE_RATIO) > scratch_limit() / 4 && most > 64 * KIB)
        most /= 2;
    *work = (wave){.call = call, .route = images[0]->route, .members = members};
    for (size_t i = 0; i < count; i++) {
        wave_load load = work->load;
        wave_layout layout;
        load_add(&load, &images[i]->load);
        load_lay_out(&load, &call->request, NULL, &layout);
        if (i > 0 &&
            (layout.need.pinned > most || layout.need.device > most * SCRATCH_DEVICE_RATIO))
            break;
        members[i] = (wave_member){images[i], work->load};
        work->load = load;
        work->layout.need = layout.need;
    }
}

/* Steps cut the wave evenly by this measure, so a large image is copied by several threads. */
static size_t weight(const wave_load *load)
{
    return load->staged_bytes + load->images * IMAGE_WEIGHT;
}

static pixel_job *describe_pixels(const wave *work, const wave_member *member)
{
    if (!work->decoded)
        image_aim(member->entry, work->call);
    return pixel_describe(&member->entry->plan, &work->layout.pixels, work->space->pinned,
                          member->before.images, member->before.pixel_blocks);
}

/* Copies what lies from `from` to `to` in the member's staged bytes. */
static void copy_scans(const wave *work, const wave_member *member, size_t from, size_t to)
{
    const image *entry = member->entry;
    uint8_t *staged = work->space->pinned + work->layout.staged + member->before.staged_bytes;
    size_t start = 0;
    for (int i = 0; i < entry->header.scan_count; i++) {
        const jpeg_scan *scan = &entry->header.scans[i];
        size_t first = max_size(from, start), end = min_size(to, start + scan->size);
        wpx_error error;
        if (first < end && source_copy(&entry->source, scan->offset + first - start, end - first,
                                       staged + first, &error) != WPX_OK)
            call_fail(work->call, entry->index, &error);
        start += jpeg_staged_bytes(scan);
    }
}

static void stage_for_kernels(const wave *work, size_t step)
{
    size_t from = step * STEP_BYTES, to = from + STEP_BYTES;
    size_t first = 0;
    for (size_t end = work->load.images; end - first > 1;) {
        size_t middle = (first + end) / 2;
        *(weight(&work->members[middle].before) <= from ? &first : &end) = middle;
    }
    for (size_t i = first; i < work->load.images && weight(&work->members[i].before) < to; i++) {
        const wave_member *member = &work->members[i];
        size_t start = weight(&member->before);
        if (start >= from) {
            jpeg_place place = {&work->layout.jpeg, &member->before.jpeg, work->space->pinned, i,
                                work->layout.staged + member->before.staged_bytes};
            jpeg_describe(&member->entry->header, work->call->count, &place,
                          describe_pixels(work, member));
        }
        copy_scans(work, member, max_size(from, start) - start, to - start);
    }
}

static void stage_samples(const wave *work, const wave_member *member)
{
    size_t offset = work->layout.staged + member->before.staged_bytes;
    sample_rows rows = {work->space->pinned + offset, image_pitch(member->entry)};
    pixel_describe_interleaved(describe_pixels(work, member), offset, rows.pitch);
    if (work->decoded)
        copy_past_cache(rows.data, work->decoded, work->load.staged_bytes);
    else
        image_decode(member->entry, work->call, rows);
}

static wpx_status queue_work(const wave *work, wpx_error *error)
{
    const read_call *call = work->call;
    const workspace *space = work->space;
    const wave_layout *layout = &work->layout;
    pixel_describe_wave(&call->request, &layout->pixels, space->pinned, work->load.images);
    for (size_t i = 0; call->any_failed && i < work->load.images; i++)
        if (call->batch->items[work->members[i].entry->index].error)
            pixel_leave_out(&layout->pixels, space->pinned, i);
    if (work->route == WPX_ROUTE_GPU)
        jpeg_describe_wave(&layout->jpeg, space->pinned);
    TRY(cuda_check(cuda.upload(space->device, space->pinned, layout->need.pinned, space->stream),
                   "copy to the GPU", error));
    if (work->route == WPX_ROUTE_GPU)
        TRY(jpeg_launch(space, &work->load.jpeg, &layout->jpeg, layout->pixels.damage, error));
    /* Only the last kernel touches the caller's memory. */
    for (int i = 0; i < GATE_COUNT; i++)
        if (call->gates[i])
            TRY(cuda_check(cuda.stream_follow(space->stream, call->gates[i], 0),
                           "wait for the caller's stream", error));
    return pixel_launch(space, &call->request, &layout->pixels, work->load.pixel_blocks, error);
}

static void run_step(void *context, size_t step)
{
    wave *work = context;
    read_call *call = work->call;
    if (call->abandoned)
        return;
    if (!work->space)
        image_read_to_host(work->members[step].entry, call);
    else if (work->route == WPX_ROUTE_GPU)
        stage_for_kernels(work, step);
    else
        stage_samples(work, &work->members[step]);
    if (atomic_fetch_sub(&work->steps_left, 1) == 1 && work->space &&
        gpu_enter(call->gpu, &work->error) == WPX_OK) {
        queue_work(work, &work->error);
        gpu_leave();
    }
}

void wave_start(wave *work, bool now)
{
    if (work->space)
        load_lay_out(&work->load, &work->call->request, work->space, &work->layout);
    size_t steps = work->route == WPX_ROUTE_GPU ? divide_up(weight(&work->load), STEP_BYTES)
                                                : work->load.images;
    work->steps = (task){.run = run_step, .context = work, .steps = steps, .owner = work->call};
    atomic_store(&work->steps_left, steps);
    if (now)
        pool_run(&work->steps);
    else
        pool_post(&work->steps);
}

wpx_status wave_finish(wave *work, wpx_error *error)
{
    pool_finish(&work->steps);
    if (!work->space)
        return WPX_OK;
    /* A stream names its context, so this cannot fail for want of a current one. */
    wpx_status entered = gpu_enter(work->call->gpu, error);
    wpx_status drained = gpu_drain(work->space->stream, error);
    if (entered == WPX_OK)
        gpu_leave();
    if (work->error.status != WPX_OK)
        return error_copy(error, &work->error);
    return entered != WPX_OK ? entered : drained;
}

uint32_t wave_damage(const wave *work, size_t member)
{
    if (work->route != WPX_ROUTE_GPU)
        return 0;
    return ((const uint32_t *)(work->space->pinned + work->layout.pixels.report))[member];
}
