/* Settles the sizes that depend on the decoded images, and hands those to the scheduler. */
#include "run/decoded/images.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "format/file.h"
#include "run/schedule.h"

wpx_status decoded_plan(const read_call *call, size_t index, transform *plan, wpx_error *error)
{
    const wpx_batch *pixels = call->decoded->batch;
    wpx_view view;
    batch_view(pixels, index, &view);
    return transform_plan(&call->request, &call->sources[index], &view, &pixels->facts[index], plan,
                          error);
}

static bool is_sound(const read_call *call, size_t index)
{
    return !call->decoded->batch->items[index].error && !call->batch->items[index].error;
}

/* Finds the size that a source's resize starts from. False leaves the image to fail later. */
static bool find_size(const read_call *call, size_t index, int64_t size[2])
{
    const result_facts *facts = &call->decoded->batch->facts[index];
    region bounds;
    if (!is_sound(call, index) || facts->axes.rows < 0 || facts->axes.columns < 0 ||
        region_plan(&call->request, &call->sources[index], facts->map.size, &bounds, NULL) !=
            WPX_OK)
        return false;
    memcpy(size, bounds.length, sizeof bounds.length);
    return true;
}

static void take_size(read_call *call, size_t index, const int64_t size[2], wpx_source *steps)
{
    if (size[0] >= 1 && size[0] <= LONGEST_SIDE && size[1] >= 1 && size[1] <= LONGEST_SIDE) {
        steps->resize_height = (int32_t)size[0];
        steps->resize_width = (int32_t)size[1];
        return;
    }
    wpx_error error;
    if (size[0] == 0 && size[1] == 0)
        error_set(&error, WPX_ERROR_ARGUMENT, "no size was chosen for it");
    else
        error_set(&error, WPX_ERROR_ARGUMENT,
                  "the size that was chosen for resize is %" PRId64 " x %" PRId64
                  ", but both sides must be 1 to 2^31 - 1",
                  size[0], size[1]);
    call_fail(call, index, &error);
}

static wpx_status choose_sizes(read_call *call, wpx_source *steps, wpx_error *error)
{
    const wpx_read_options *options = &call->request.options;
    if (!options->choose_sizes)
        return WPX_OK;
    int64_t (*sizes)[2] = calloc(call->count + 1, sizeof *sizes + sizeof(size_t));
    if (!sizes)
        return FAIL_MEMORY(error);
    size_t *indices = (size_t *)(sizes + call->count), count = 0;
    for (size_t i = 0; i < call->count; i++)
        if (steps[i].size_is_chosen && find_size(call, i, sizes[count]))
            indices[count++] = i;
    bool goes_on = count == 0 || options->choose_sizes(options->user, count, indices, sizes);
    for (size_t i = 0; goes_on && i < count; i++)
        take_size(call, indices[i], sizes[i], &steps[indices[i]]);
    free(sizes);
    return goes_on ? WPX_OK : FAIL(error, WPX_ERROR_CANCELLED, "the call was cancelled");
}

static void pad_to_batch(const read_call *call, wpx_source *steps)
{
    size_t largest[2] = {1, 1};
    for (size_t i = 0; i < call->count; i++) {
        transform plan;
        if (steps[i].pad_height == WPX_PAD_TO_BATCH && is_sound(call, i) &&
            decoded_plan(call, i, &plan, NULL) == WPX_OK)
            for (int axis = 0; axis < 2; axis++)
                largest[axis] = max_size(largest[axis], plan.border.total[axis]);
    }
    for (wpx_source *source = steps; source < steps + call->count; source++) {
        if (source->pad_height != WPX_PAD_TO_BATCH)
            continue;
        source->pad_height = (int32_t)largest[0];
        source->pad_width = (int32_t)largest[1];
    }
}

/* The sources then only name the images. */
static void forget_files(read_call *call, wpx_source *steps)
{
    for (wpx_source *source = steps; source < steps + call->count; source++) {
        if (source->file && !source->name)
            source->name = file_name(source->file);
        source->file = NULL;
        source->data = NULL;
    }
    call->sources = steps;
    call->any_remote = call->any_open_file = false;
    call->source_gpu = NULL;
}

wpx_status decoded_finish(read_call *call, wpx_source *steps, const wpx_batch *pixels,
                          wpx_batch **batch, wpx_error *error)
{
    decoded_images images;
    images.batch = pixels;
    request_for_pixels(&call->request, &images.plain);
    call->decoded = &images;
    forget_files(call, steps);
    wpx_status status = choose_sizes(call, steps, error);
    if (status == WPX_OK) {
        pad_to_batch(call, steps);
        status = schedule_read(call, batch, error);
    } else {
        call_end(call);
    }
    call->decoded = NULL;
    return status;
}
