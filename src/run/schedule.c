/* The calling thread takes the sources a group at a time: it has their headers read on the pool,
 * places their results, and cuts them into waves. It then moves on while the waves are staged,
 * uploaded and decoded, and comes back to retire the oldest when it needs the room. So the memory
 * of a call does not grow with its length, but for the results. */
#include "run/schedule.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "run/gather.h"
#include "run/group.h"
#include "run/other.h"
#include "run/remote.h"
#include "run/results.h"
#include "run/slices/order.h"
#include "run/slices/scheduler.h"
#include "run/stack.h"

/* Groups double from this size on, so that the GPU gets its first work soon. */
#define FIRST_GROUP 16
/* Sources on a GPU need no staging, and small waves only slow it down. */
#define FIRST_GROUP_ON_GPU 64
/* The calling thread plans the patches of an open file itself, and this many stay in its cache. */
#define PATCH_GROUP 16

typedef struct group_wave {
    whole_wave work;
    struct scheduler *state;
    image_group *images;
} group_wave;

typedef struct scheduler {
    read_call *call;
    wpx_error *error;
    wave_queue all;
    slice_scheduler *slices; /* once there is a slice of a file */
    size_t begun;
    bool long_running; /* some images on the GPU route are, and want few waves */
    gathered headers;
    image_group *ahead; /* its headers are being read */
    /* Images that the kernels found damaged. The codec's library has the last word on them, so that
     * both routes accept, refuse and salvage alike. */
    image_group *retries;
} scheduler;

static wpx_status retry_on_cpu(scheduler *state, image *entry)
{
    if (!state->retries || state->retries->count == GROUP_CAPACITY) {
        image_group *more = group_make(state->call);
        if (!more)
            return FAIL_MEMORY(state->error);
        more->next = state->retries;
        state->retries = more;
    }
    image *moved = &state->retries->images[state->retries->count++];
    *moved = *entry;
    moved->source = source_take(&entry->source);
    image_take_cpu_route(moved);
    return WPX_OK;
}

static wpx_status conclude(scheduler *state, const whole_wave *work, size_t member)
{
    read_call *call = state->call;
    image *entry = work->members[member].entry;
    batch_item *item = &call->batch->items[entry->index];
    wpx_error error;
    if (whole_wave_found_damage(work, member, &error) && !item->error) {
        if (!call->request.options.no_fallback)
            return retry_on_cpu(state, entry);
        (call->request.options.salvage ? call_warn : call_fail)(call, entry->index, &error);
    }
    item->route = work->route;
    call->finished++;
    return WPX_OK;
}

static wpx_status land(wave *base, bool sound, wpx_error *error)
{
    (void)error; /* it is the scheduler's */
    group_wave *own = (group_wave *)base;
    wpx_status status = WPX_OK;
    /* In a loop of its own, so that the misses overlap. */
    for (size_t i = 0; i < base->items; i++)
        claim_lines(&base->call->batch->items[own->work.members[i].entry->index],
                    sizeof(batch_item));
    for (size_t i = 0; i < base->items && sound && status == WPX_OK; i++)
        status = conclude(own->state, &own->work, i);
    group_release(own->images);
    free(own);
    return status;
}

/* A band's wave lives on the stack, and has nothing to conclude. */
static wpx_status land_band(wave *base, bool sound, wpx_error *error)
{
    (void)base;
    (void)sound;
    (void)error;
    return WPX_OK;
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
    wpx_status status = waves_drain(&state->all, state->error);
    for (size_t top = 0; top < height && status == WPX_OK; top += band_height) {
        entry->plan.height = (uint32_t)min_size(band_height, height - top);
        image_take_cpu_route(entry);
        whole_wave work;
        wave_member member;
        whole_wave_gather(&work, call, &entry, 1, &member);
        work.decoded = rows.data + top * rows.pitch;
        work.base.land = land_band;
        status = whole_wave_start(&work, &state->all, state->error);
        if (status == WPX_OK)
            status = waves_retire(&state->all, state->error);
        entry->plan.target.address += (uint64_t)entry->plan.target.row_stride * band_height;
    }
    free(rows.data);
    call->batch->items[entry->index].route = WPX_ROUTE_CPU;
    call->finished++;
    return status;
}

/* Starts one wave from the front of `chosen`, and says how many it took. */
static wpx_status start_wave(scheduler *state, image_group *images, image **chosen, size_t count,
                             size_t *taken)
{
    group_wave *next = malloc(sizeof *next);
    if (!next)
        return FAIL_MEMORY(state->error);
    whole_wave_gather(&next->work, state->call, chosen, count,
                      images->members + images->members_used);
    *taken = next->work.load.decode.images;
    next->work.base.land = land;
    next->state = state;
    next->images = images;
    wpx_status status = whole_wave_start(&next->work, &state->all, state->error);
    if (status != WPX_OK) {
        free(next);
        return status;
    }
    images->references++;
    images->members_used += *taken;
    return WPX_OK;
}

static wpx_status start_slices(scheduler *state, image_group *images)
{
    for (image *entry = images->images; entry < images->images + images->count; entry++) {
        slice_read *part = entry->part;
        if (part && entry->way != WAY_NONE) {
            entry->part = NULL;
            TRY(slices_add(&state->slices, &state->all, part, state->error));
        }
    }
    return WPX_OK;
}

static int compare_longest_first(const void *first, const void *second)
{
    size_t a = (*(image *const *)first)->load.staged_bytes;
    size_t b = (*(image *const *)second)->load.staged_bytes;
    return (a < b) - (a > b);
}

/* Brings the images that may share a wave together. */
static void sort_by_kind(image **chosen, size_t count)
{
    for (size_t sorted = 0; sorted < count;) {
        size_t first = sorted, kind = 0;
        for (size_t i = first; i < count; i++)
            kind = max_size(kind, chosen[i]->load.kind);
        for (size_t i = first; i < count; i++) {
            image *entry = chosen[i];
            if (entry->load.kind == kind) {
                chosen[i] = chosen[sorted];
                chosen[sorted++] = entry;
            }
        }
        if (chosen[first]->load.decode.coded.long_running)
            qsort((void *)(chosen + first), sorted - first, sizeof *chosen, compare_longest_first);
    }
}

static wpx_status start_route(scheduler *state, image_group *images, image_way way)
{
    const read_call *call = state->call;
    size_t count = 0;
    for (image *entry = images->images; entry < images->images + images->count; entry++) {
        if (entry->way != way)
            continue;
        if (way == WAY_CPU && call->gpu && !entry->plan.resized &&
            !load_fits(&entry->load, &call->request))
            TRY(read_in_bands(state, entry));
        else
            images->chosen[count++] = entry;
    }
    sort_by_kind(images->chosen, count);
    for (size_t done = 0, taken; done < count; done += taken)
        TRY(start_wave(state, images, images->chosen + done, count - done, &taken));
    return WPX_OK;
}

/* Has the next group's headers read, if there is one and it is still wanted. */
static wpx_status look_ahead(scheduler *state)
{
    read_call *call = state->call;
    /* Out of order, images before the failed one may be still to come. */
    bool stopped = call->request.options.stop_on_error && call_any_failed(call) && !call->order;
    if (state->begun == call->count || stopped)
        return WPX_OK;
    size_t size = min_size(state->begun + (call->source_gpu ? FIRST_GROUP_ON_GPU : FIRST_GROUP),
                           GROUP_CAPACITY);
    size = call->order ? PATCH_GROUP : state->long_running ? GROUP_CAPACITY : size;
    size = remote_group_size(call, state->begun, size);
    TRY(gather_sources(&state->all, state->begun, min_size(state->begun + size, call->count),
                       &state->headers, state->error));
    state->ahead = group_make(call);
    if (!state->ahead)
        return FAIL_MEMORY(state->error);
    group_read_headers(state->ahead, state->begun, min_size(size, call->count - state->begun));
    state->begun += state->ahead->count;
    return WPX_OK;
}

static wpx_status start_retries(scheduler *state)
{
    image_group *images = state->retries;
    state->retries = images->next;
    wpx_status status = state->call->abandoned ? WPX_OK : start_route(state, images, WAY_CPU);
    group_release(images);
    return status;
}

/* Ends the work on all images that have been given their places. */
static wpx_status finish_placed(scheduler *state)
{
    while (state->retries || state->slices || state->all.oldest) {
        if (state->retries) {
            TRY(start_retries(state));
        } else if (state->slices) {
            TRY(slices_finish(state->slices, state->error));
            slices_free(state->slices);
            state->slices = NULL;
        } else {
            TRY(waves_retire(&state->all, state->error));
        }
        TRY(call_report_progress(state->call, state->error));
    }
    return WPX_OK;
}

static wpx_status place(scheduler *state, image *images, size_t count)
{
    read_call *call = state->call;
    if (!call->request.options.stack)
        return results_place(call, images, count, state->error);
    bool agree = stack_agrees(call, images, count);
    if (!agree && stack_in_doubt(call))
        TRY(finish_placed(state));
    return stack_place(call, images, count, agree, state->error);
}

static wpx_status start_group(scheduler *state)
{
    read_call *call = state->call;
    image_group *images = state->ahead;
    size_t count = images->count;
    group_await_headers(images);
    state->ahead = NULL;
    for (size_t i = 0; i < count && state->begun < GROUP_CAPACITY; i++)
        state->long_running |=
            images->images[i].way == WAY_GPU && images->images[i].load.decode.coded.long_running;
    wpx_status status = call->waiting.stopped ? watch_fail(state->error) : look_ahead(state);
    if (status == WPX_OK)
        status = other_decode(call, &state->all, images->images, count, state->error);
    if (status == WPX_OK)
        status = place(state, images->images, count);
    for (size_t i = 0; call_any_failed(call) && i < count; i++)
        call->finished += images->images[i].way == WAY_NONE;
    /* The GPU's share goes first: it is staged in a moment, and then runs beside the rest. */
    if (status == WPX_OK)
        status = start_route(state, images, WAY_GPU);
    if (status == WPX_OK)
        status = start_slices(state, images);
    if (status == WPX_OK)
        status = start_route(state, images, WAY_CPU);
    group_release(images);
    return status;
}

static wpx_status read_all(scheduler *state)
{
    state->call->headers = &state->headers;
    TRY(call_await_sources(state->call, state->error));
    TRY(patches_sort(state->call, state->error));
    TRY(look_ahead(state));
    while (state->ahead) {
        TRY(state->retries ? start_retries(state) : start_group(state));
        TRY(call_report_progress(state->call, state->error));
    }
    return finish_placed(state);
}

wpx_status schedule_read(read_call *call, wpx_batch **batch, wpx_error *error)
{
    scheduler state = {.call = call, .error = error, .all = {call}};
    watch *outer = call_watch(call);
    wpx_status status = read_all(&state);
    atomic_store(&call->waiting.stopped, status != WPX_OK);
    /* Something is left only after a failure, whose message must stay. */
    atomic_store(&call->abandoned, true);
    state.error = NULL;
    if (state.ahead) {
        group_await_headers(state.ahead);
        group_release(state.ahead);
    }
    while (state.all.oldest)
        waves_retire(&state.all, NULL);
    slices_free(state.slices);
    gathered_free(&state.headers);
    while (state.retries)
        start_retries(&state);
    if (status == WPX_OK) {
        call_check_open_files(call, 0, call->count);
        status = results_finish(call, error);
    }
    watch_swap(outer);
    if (status == WPX_OK) {
        *batch = call->batch;
        call->batch = NULL;
    }
    call_end(call);
    return status;
}
