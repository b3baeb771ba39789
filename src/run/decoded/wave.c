#include "run/decoded/wave.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/transform.h"
#include "gpu/transform/launch.h"
#include "run/decoded/images.h"

#define IMAGES_PER_STEP 32

typedef struct member {
    const image *image;
    transform_load before;
} member;

typedef struct decoded_wave {
    wave base;
    image_group *group;
    transform_jobs jobs;
    size_t uploaded_bytes;
    buffer *own_work; /* for a lone image whose work memory is too large for the scratch cap */
    member members[];
} decoded_wave;

static void run_step(wave *base, size_t step)
{
    const decoded_wave *own = (decoded_wave *)base;
    size_t each = base->space ? IMAGES_PER_STEP : 1;
    for (size_t i = step * each; i < min_size((step + 1) * each, base->items); i++) {
        const image *one_image = own->members[i].image;
        wpx_view to;
        wpx_error error;
        batch_view(base->call->batch, one_image->index, &to);
        if (base->space)
            transform_describe(&own->jobs, &own->members[i].before, &one_image->steps, &to);
        else if (cpu_transform(own->jobs.request, own->jobs.plain, &one_image->steps, &to,
                               &error) != WPX_OK)
            call_fail(base->call, one_image->index, &error);
    }
}

/* Only the kernels that touch the caller's memory wait for the caller's stream. */
static wpx_status queue_work(wave *base, wpx_error *error)
{
    const decoded_wave *own = (decoded_wave *)base;
    const workspace *space = base->space;
    transform_describe_wave(&own->jobs);
    TRY(cuda_check(cuda.upload(space->device, space->pinned, own->uploaded_bytes, space->stream),
                   "copy to the GPU", error));
    TRY(transform_launch_work(space, &own->jobs, error));
    TRY(call_follow_gates(base->call, space->stream, error));
    return transform_launch_results(space, &own->jobs, error);
}

static wpx_status land(wave *base, bool sound, wpx_error *error)
{
    (void)error;
    decoded_wave *own = (decoded_wave *)base;
    const read_call *call = base->call;
    for (size_t i = 0; sound && i < base->items; i++) {
        size_t index = own->members[i].image->index;
        call->batch->items[index].route = call->decoded->batch->items[index].route;
    }
    buffer_release(own->own_work);
    group_release(own->group);
    free(own);
    return WPX_OK;
}

/* Takes images from `*next` on, for as long as they make a good wave. */
static void gather(decoded_wave *own, size_t *next)
{
    size_t most = waves_scale_size(SCRATCH_USUAL_PINNED, 1 + SCRATCH_DEVICE_RATIO);
    transform_load *sum = &own->jobs.load;
    for (size_t job_bytes = 0; *next < own->group->count; ++*next) {
        const image *one_image = &own->group->images[*next];
        if (one_image->way != WAY_DECODED)
            continue;
        transform_load load = transform_measure(&one_image->steps);
        job_bytes += transform_job_bytes(&load);
        if (sum->images > 0 && (job_bytes > most / 2 || sum->work_bytes + load.work_bytes >
                                                            most * (SCRATCH_DEVICE_RATIO - 1)))
            return;
        own->members[sum->images] = (member){one_image, *sum};
        transform_add_load(sum, &load);
    }
}

/* Returns the workspace that the wave needs. `space` is that, or NULL to measure only. */
static scratch_need lay_out(decoded_wave *own, const workspace *space)
{
    arena room = {0};
    transform_lay_out(&own->jobs, &room);
    own->uploaded_bytes = room.size;
    if (space)
        arena_guard(&room, space->device, space->size.device);
    size_t work = own->own_work ? 0 : arena_take(&room, own->jobs.load.work_bytes);
    if (space) {
        own->jobs.staged = space->pinned;
        own->jobs.uploaded = space->device;
        own->jobs.work = own->own_work ? (uintptr_t)own->own_work->data : space->device + work;
    }
    return (scratch_need){own->uploaded_bytes, room.size};
}

/* Sees to it that a lone image's wave stays under the scratch cap. */
static wpx_status fit_cap(decoded_wave *own, gpu_context *gpu, wpx_error *error)
{
    scratch_need need = lay_out(own, NULL);
    if (!gpu || own->jobs.load.images > 1 || need.pinned + need.device <= scratch_limit())
        return WPX_OK;
    if (2 * need.pinned > scratch_limit())
        return FAIL(error, WPX_ERROR_LIMIT, "its steps need more than the scratch cap of %zu bytes",
                    scratch_limit());
    return buffer_allocate(gpu, own->jobs.load.work_bytes, &own->own_work, error);
}

/* Takes the wave over. */
static wpx_status start(wave_queue *waves, decoded_wave *own, wpx_error *error)
{
    read_call *call = waves->call;
    wave *base = &own->base;
    wpx_error cause;
    wpx_status status = WPX_OK;
    base->items = own->jobs.load.images;
    if (base->items > 0 && fit_cap(own, call->gpu, &cause) != WPX_OK) {
        call_fail(call, own->members->image->index, &cause);
        base->items = 0;
    }
    if (base->items > 0)
        status = waves_make_room(waves, wave_pace_of(!call->gpu, false), lay_out(own, NULL), base,
                                 error);
    if (base->items == 0 || status != WPX_OK) {
        buffer_release(own->own_work);
        free(own);
        return status;
    }
    lay_out(own, base->space);
    own->group->references++;
    waves_start(waves, base, base->space ? divide_up(base->items, IMAGES_PER_STEP) : base->items,
                base->items == call->count);
    return WPX_OK;
}

wpx_status decoded_start_waves(wave_queue *waves, image_group *group, wpx_error *error)
{
    const read_call *call = waves->call;
    for (size_t next = 0; next < group->count;) {
        decoded_wave *own = malloc(sizeof *own + (group->count - next) * sizeof(member));
        if (!own)
            return FAIL_MEMORY(error);
        *own = (decoded_wave){.base = {.step = run_step, .queue = queue_work, .land = land},
                              .group = group,
                              .jobs = {&call->request, &call->decoded->plain}};
        gather(own, &next);
        TRY(start(waves, own, error));
    }
    return WPX_OK;
}
