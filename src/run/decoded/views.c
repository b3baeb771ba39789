/* Splits each source's steps between the two rounds. The first takes all that the views can share,
 * so that it decodes and holds as little as possible. */
#include "run/decoded/views.h"

#include <stdlib.h>

#include "base/error.h"
#include "run/decoded/images.h"
#include "run/schedule.h"

static bool have_same_fill(const read_request *one, const read_request *other)
{
    return one->options.has_fill == other->options.has_fill &&
           (one->fill == other->fill || (isnan(one->fill) && isnan(other->fill)));
}

/* Sets the region of `shared` to the box around all views' regions, or to none. */
static wpx_status share_region(const read_call *calls, size_t view_count, size_t index,
                               wpx_source *shared, wpx_error *error)
{
    region box = region_given(shared);
    bool same_origin = true, any = false;
    for (const read_call *call = calls; call < calls + view_count; call++) {
        const wpx_source *source = &call->sources[index];
        region own = region_given(source);
        any |= source->has_region;
        shared->has_region &= source->has_region &&
                              have_same_fill(&call->request, &calls->request) &&
                              region_check(&own, own.length, true, NULL) == WPX_OK;
        for (int i = 0; shared->has_region && i < 2; i++) {
            int64_t end = box.start[i] + box.length[i], own_end = own.start[i] + own.length[i];
            same_origin &= own.start[i] == box.start[i];
            box.start[i] = own.start[i] < box.start[i] ? own.start[i] : box.start[i];
            box.length[i] = (own_end > end ? own_end : end) - box.start[i];
        }
    }
    shared->top = box.start[0];
    shared->left = box.start[1];
    shared->height = box.length[0];
    shared->width = box.length[1];
    if (shared->mpp != 0 && any && !(shared->has_region && same_origin))
        return FAIL(
            error, WPX_ERROR_ARGUMENT,
            "with mpp, the views need regions with the same top and left, and the same fill");
    return WPX_OK;
}

static wpx_status plan_first_round(const read_call *calls, size_t view_count, wpx_source *shared,
                                   wpx_error *error)
{
    for (size_t i = 0; i < calls->count; i++) {
        shared[i] = calls->sources[i];
        if (view_count > 1 || shared[i].size_is_chosen)
            geometry_clear(&shared[i]);
        if (view_count > 1)
            TRY(share_region(calls, view_count, i, &shared[i], error));
    }
    return WPX_OK;
}

/* Leaves in `steps` what the first round has not done. */
static void plan_second_round(read_call *call, bool alone, const wpx_source *shared,
                              wpx_source *steps)
{
    call->request.random_region &= !alone;
    for (size_t i = 0; i < call->count; i++) {
        steps[i] = call->sources[i];
        if (alone && !steps[i].size_is_chosen)
            geometry_clear(&steps[i]);
        steps[i].has_region &= !alone;
        steps[i].top -= shared[i].has_region ? shared[i].top : 0;
        steps[i].left -= shared[i].has_region ? shared[i].left : 0;
    }
}

static wpx_status decode(const read_call *calls, size_t view_count, wpx_source *shared,
                         wpx_batch **pixels, wpx_error *error)
{
    for (const read_call *call = calls; call < calls + view_count; call++)
        if (call->gpu != calls->gpu)
            return FAIL(error, WPX_ERROR_ARGUMENT, "all views must go to one device");
    TRY(plan_first_round(calls, view_count, shared, error));
    TRY(call_await_sources(calls, error));
    read_call call;
    TRY(call_begin_decoding(&call, calls, shared, error));
    call.request.random_region &= view_count == 1;
    return schedule_read(&call, pixels, error);
}

wpx_status views_read(read_call *calls, size_t view_count, wpx_batch **batches, wpx_error *error)
{
    if (view_count == 1 && !calls->any_transformed)
        return schedule_read(calls, batches, error);
    size_t count = calls->count, made = 0;
    wpx_source *shared = malloc(multiply_saturating(2 * count + 1, sizeof *shared));
    wpx_batch *pixels = NULL;
    wpx_status status =
        shared ? decode(calls, view_count, shared, &pixels, error) : FAIL_MEMORY(error);
    for (read_call *call = calls; call < calls + view_count; call++) {
        if (status != WPX_OK) {
            call_end(call);
            continue;
        }
        plan_second_round(call, view_count == 1, shared, shared + count);
        status = decoded_finish(call, shared + count, pixels, &batches[made], error);
        made += status == WPX_OK;
    }
    while (status != WPX_OK && made > 0)
        wpx_batch_free(batches[--made]);
    wpx_batch_free(pixels);
    free(shared);
    return status;
}
