/* The calling thread takes the sources a window at a time: it has their headers read on the pool,
 * places their results, and cuts them into waves. It then moves on while the waves are staged,
 * uploaded and decoded, and comes back to retire the oldest when it needs the room. So the memory
 * of a call does not grow with its length, but for the results. */
#include "run/schedule.h"

#include <stdlib.h>

#include "base/error.h"
#include "run/results.h"
#include "run/window.h"

/* Windows double from this size on, so that the GPU gets its first work soon. */
#define FIRST_WINDOW 8
/* Enough for staging, upload and the kernels' slow tails to overlap. */
#define WAVES_IN_FLIGHT 8
/* On the CPU route, enough to keep the other threads busy while one decodes a large image. */
#define IMAGES_PER_THREAD 16

typedef struct flight {
    wave work;
    window *images;
    struct flight *next;
} flight;

typedef struct scheduler {
    read_call *call;
    wpx_error *error;
    flight *oldest, *newest;
    size_t waves, images; /* in flight */
    size_t begun, finished;
    window *ahead; /* its headers are being read */
    /* Images that the kernels found damaged. libjpeg-turbo has the last word on them, so that both
     * routes accept, refuse and salvage alike. */
    window *retries;
} scheduler;

static wpx_status retry_on_cpu(scheduler *state, image *entry)
{
    if (!state->retries || state->retries->count == WINDOW_CAPACITY) {
        window *more = window_make(state->call);
        if (!more)
            return FAIL_MEMORY(state->error);
        more->next = state->retries;
        state->retries = more;
    }
    image *moved = &state->retries->images[state->retries->count++];
    *moved = *entry;
    entry->source.loaded = NULL;
    image_take_cpu_route(moved);
    return WPX_OK;
}

static wpx_status conclude(scheduler *state, const wave *work, size_t member)
{
    read_call *call = state->call;
    image *entry = work->members[member].entry;
    batch_item *item = &call->batch->items[entry->index];
    uint32_t damage = wave_damage(work, member);
    if (damage && !item->error) {
        if (!call->request.options.no_fallback)
            return retry_on_cpu(state, entry);
        wpx_error error;
        jpeg_explain_damage(damage, &error);
        (call->request.options.salvage ? call_warn : call_fail)(call, entry->index, &error);
    }
    item->route = work->route;
    state->finished++;
    return WPX_OK;
}

static wpx_status retire_oldest(scheduler *state)
{
    flight *oldest = state->oldest;
    wave *work = &oldest->work;
    wpx_status status = wave_finish(work, state->error);
    for (size_t i = 0; i < work->load.images && status == WPX_OK && !state->call->abandoned; i++)
        status = conclude(state, work, i);
    if (work->space)
        scratch_return(work->space);
    state->oldest = oldest->next;
    state->waves--;
    state->images -= work->load.images;
    window_release(oldest->images);
    free(oldest);
    return status;
}

static wpx_status report_progress(const scheduler *state)
{
    const wpx_read_options *options = &state->call->request.options;
    if (options->progress && !options->progress(options->user, state->finished, state->call->count))
        return FAIL(state->error, WPX_ERROR_CANCELLED, "the call was cancelled");
    return WPX_OK;
}

static wpx_status acquire_workspace(scheduler *state, wave *work)
{
    gpu_context *gpu = state->call->gpu;
    for (;;) {
        TRY(gpu_enter(gpu, state->error));
        wpx_status status =
            scratch_acquire(gpu, work->layout.need, !state->oldest, &work->space, state->error);
        gpu_leave();
        if (status != WPX_OK || work->space)
            return status;
        TRY(retire_oldest(state));
    }
}

/* An image whose samples alone are above the scratch cap is decoded into ordinary memory, and
 * goes up in bands of rows. */
static wpx_status read_in_bands(scheduler *state, image *entry)
{
    read_call *call = state->call;
    sample_rows rows = image_allocate_rows(entry);
    image_aim(entry, call);
    size_t height = image_decode(entry, call, rows) ? entry->plan.height : 0;
    size_t band_height = max_size(min_size(scratch_limit() / 4, 64 * MIB) / rows.pitch, 1);
    wpx_status status = WPX_OK;
    for (size_t top = 0; top < height && status == WPX_OK; top += band_height) {
        entry->plan.height = (uint32_t)min_size(band_height, height - top);
        image_take_cpu_route(entry);
        wave work;
        wave_member member;
        wave_gather(&work, call, &entry, 1, &member);
        work.decoded = rows.data + top * rows.pitch;
        status = acquire_workspace(state, &work);
        if (status != WPX_OK)
            break;
        wave_start(&work, true);
        status = wave_finish(&work, state->error);
        scratch_return(work.space);
        entry->plan.target.address += (uint64_t)entry->plan.target.row_stride * band_height;
    }
    free(rows.data);
    call->batch->items[entry->index].route = WPX_ROUTE_CPU;
    state->finished++;
    return status;
}

/* Starts one wave from the front of `chosen`, and says how many it took. */
static wpx_status start_wave(scheduler *state, window *images, image **chosen, size_t count,
                             size_t *taken)
{
    read_call *call = state->call;
    size_t least_images =
        chosen[0]->route == WPX_ROUTE_CPU ? IMAGES_PER_THREAD * (size_t)pool_threads() : 0;
    while (state->waves >= WAVES_IN_FLIGHT && state->images >= least_images) {
        TRY(retire_oldest(state));
        TRY(report_progress(state));
    }
    flight *next = malloc(sizeof *next);
    if (!next)
        return FAIL_MEMORY(state->error);
    wave_gather(&next->work, call, chosen, count, images->members + images->members_used);
    wpx_status status = call->gpu ? acquire_workspace(state, &next->work) : WPX_OK;
    if (status != WPX_OK) {
        free(next);
        return status;
    }
    *taken = next->work.load.images;
    next->images = images;
    next->next = NULL;
    images->references++;
    images->members_used += *taken;
    *(state->oldest ? &state->newest->next : &state->oldest) = next;
    state->newest = next;
    state->waves++;
    state->images += *taken;
    wave_start(&next->work, *taken == call->count);
    return WPX_OK;
}

static wpx_status start_route(scheduler *state, window *images, wpx_route route)
{
    const read_call *call = state->call;
    size_t count = 0;
    for (image *entry = images->images; entry < images->images + images->count; entry++) {
        if (entry->route != route)
            continue;
        if (route == WPX_ROUTE_CPU && call->gpu && !load_fits(&entry->load, &call->request))
            TRY(read_in_bands(state, entry));
        else
            images->chosen[count++] = entry;
    }
    for (size_t done = 0, taken; done < count; done += taken)
        TRY(start_wave(state, images, images->chosen + done, count - done, &taken));
    return WPX_OK;
}

/* Has the next window's headers read, if there is one and it is still wanted. */
static wpx_status look_ahead(scheduler *state)
{
    read_call *call = state->call;
    state->ahead = NULL;
    if (state->begun == call->count || (call->request.options.stop_on_error && call->any_failed))
        return WPX_OK;
    state->ahead = window_make(call);
    if (!state->ahead)
        return FAIL_MEMORY(state->error);
    size_t size = min_size(state->begun + FIRST_WINDOW, WINDOW_CAPACITY);
    window_read_headers(state->ahead, state->begun, min_size(size, call->count - state->begun));
    state->begun += state->ahead->count;
    return WPX_OK;
}

static wpx_status start_window(scheduler *state)
{
    read_call *call = state->call;
    window *images = state->ahead;
    size_t count = images->count;
    window_await_headers(images);
    wpx_status status = look_ahead(state);
    if (status == WPX_OK)
        status = results_place(call, images->images, count, state->error);
    for (size_t i = 0; call->any_failed && i < count; i++)
        state->finished += images->images[i].route == WPX_ROUTE_NONE;
    /* The GPU's share goes first: it is staged in a moment, and then runs beside the rest. */
    if (status == WPX_OK)
        status = start_route(state, images, WPX_ROUTE_GPU);
    if (status == WPX_OK)
        status = start_route(state, images, WPX_ROUTE_CPU);
    window_release(images);
    return status;
}

static wpx_status start_retries(scheduler *state)
{
    window *images = state->retries;
    state->retries = images->next;
    wpx_status status = state->call->abandoned ? WPX_OK : start_route(state, images, WPX_ROUTE_CPU);
    window_release(images);
    return status;
}

static wpx_status read_all(scheduler *state)
{
    TRY(look_ahead(state));
    while (state->retries || state->ahead || state->oldest) {
        if (state->retries)
            TRY(start_retries(state));
        else if (state->ahead)
            TRY(start_window(state));
        else
            TRY(retire_oldest(state));
        TRY(report_progress(state));
    }
    return WPX_OK;
}

wpx_status schedule_read(read_call *call, wpx_batch **batch, wpx_error *error)
{
    scheduler state = {.call = call, .error = error};
    wpx_status status = read_all(&state);
    /* Something is left only after a failure, whose message must stay. */
    atomic_store(&call->abandoned, true);
    state.error = NULL;
    if (state.ahead) {
        window_await_headers(state.ahead);
        window_release(state.ahead);
    }
    while (state.oldest)
        retire_oldest(&state);
    while (state.retries)
        start_retries(&state);
    if (status == WPX_OK)
        status = results_finish(call, error);
    if (status == WPX_OK) {
        *batch = call->batch;
        call->batch = NULL;
    }
    call_end(call);
    return status;
}
