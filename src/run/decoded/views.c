/* Splits each source's steps between the two rounds. The first takes all that the views can share,
 * so that it decodes and holds as little as possible. */
#include "run/decoded/views.h"

#include <stdlib.h>

#include "base/error.h"
#include "run/decoded/images.h"
#include "run/schedule.h"

/* Whether the second round takes a source's region. The first then decodes only what lies in the
 * image, since a fill need not be a value of the file's dtype. */
static bool leaves_region(const read_call *calls, size_t view_count, const wpx_source *source)
{
    return view_count > 1 || ((source->has_region || source->has_bounds) &&
                              calls->request.options.has_fill && source->mpp == 0);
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
        shared->has_region &=
            source->has_region && region_check(&own, own.length, true, NULL) == WPX_OK;
        for (int i = 0; shared->has_region && i < 2; i++) {
            int64_t end = box.start[i] + box.length[i], own_end = own.start[i] + own.length[i];
            same_origin &= own.start[i] == box.start[i];
            box.start[i] = own.start[i] < box.start[i] ? own.start[i] : box.start[i];
            box.length[i] = (own_end > end ? own_end : end) - box.start[i];
        }
    }
    region_set(shared, box);
    shared->draw_within_region = false;
    if (shared->has_bounds && any)
        return FAIL(error, WPX_ERROR_ARGUMENT, "give either bounds or a region");
    if (shared->mpp != 0 && any && !(shared->has_region && same_origin))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "with mpp, the views need regions with the same top and left");
    return WPX_OK;
}

static wpx_status plan_first_round(const read_call *calls, size_t view_count, wpx_source *shared,
                                   wpx_error *error)
{
    for (size_t i = 0; i < calls->count; i++) {
        shared[i] = calls->sources[i];
        bool leaves = leaves_region(calls, view_count, &shared[i]);
        if (leaves || shared[i].size_is_chosen)
            geometry_clear(&shared[i]);
        if (leaves)
            TRY(share_region(calls, view_count, i, &shared[i], error));
    }
    return WPX_OK;
}

/* Moves a source's region from its image to the box that has been decoded. */
static void move_region(read_call *call, size_t index, const point_map *map, wpx_source *steps)
{
    region own = region_given(steps);
    wpx_error error;
    if (steps->mpp == 0 &&
        region_check(&own, map->source_size, call->request.options.has_fill, &error) != WPX_OK) {
        call_fail(call, index, &error);
        return;
    }
    for (int i = 0; i < 2; i++)
        own.start[i] = steps->mpp == 0 ? own.start[i] + (int64_t)map->matrix[i][2] : 0;
    region_set(steps, own);
}

/* Leaves in `steps` what the first round has not done. */
static void plan_second_round(read_call *call, size_t view_count, const wpx_batch *pixels,
                              wpx_source *steps)
{
    for (size_t i = 0; i < call->count; i++) {
        const result_facts *facts = &pixels->facts[i];
        steps[i] = call->sources[i];
        if (pixels->items[i].error || facts->axes.rows < 0 || facts->axes.columns < 0)
            continue;
        if (leaves_region(call, view_count, &steps[i])) {
            if (steps[i].has_bounds) {
                region_set(&steps[i], facts->of_bounds);
                steps[i].has_region = steps[i].draw_within_region = true;
            }
            if (steps[i].has_region)
                move_region(call, i, &facts->map, &steps[i]);
            continue;
        }
        if (!steps[i].size_is_chosen)
            geometry_clear(&steps[i]);
        /* A region of its own keeps the source from drawing another. */
        region_set(&steps[i], (region){{0, 0}, {facts->map.size[0], facts->map.size[1]}});
        steps[i].has_region = true;
        steps[i].draw_within_region = false;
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
    call.request.clips_regions = view_count > 1 || call.request.options.has_fill;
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
        plan_second_round(call, view_count, pixels, shared + count);
        status = decoded_finish(call, shared + count, pixels, &batches[made], error);
        made += status == WPX_OK;
    }
    while (status != WPX_OK && made > 0)
        wpx_batch_free(batches[--made]);
    wpx_batch_free(pixels);
    free(shared);
    return status;
}
