/* Measures, describes and runs the resizing of a whole image. */
#include "run/whole/resized.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/pixels.h"
#include "cpu/resize.h"

static size_t box_pitch(const picture *plan)
{
    return round_up((size_t)plan->width * plan->colour.channels, 16);
}

void resized_measure(image *one_image)
{
    one_image->load.resize = resize_measure(&one_image->resize);
    one_image->load.work_bytes = box_pitch(&one_image->plan) * one_image->plan.height +
                                 passes_work_bytes(&one_image->resize);
}

static void aim_at_box(picture *plan, uint64_t address, size_t pitch)
{
    plan->target = (pixel_target){address, (int64_t)pitch, plan->colour.channels, 1, WPX_UINT8, 1};
}

static plane_place result_place(const image *one_image, const read_call *call)
{
    wpx_view view;
    batch_view(call->batch, one_image->index, &view);
    int rows = call->request.options.layout == WPX_LAYOUT_CHW;
    return (plane_place){(uintptr_t)view.data,
                         {view.strides[rows], view.strides[rows + 1]},
                         view.ndim == 2 ? 0 : view.strides[rows ? 0 : 2]};
}

void resized_describe(image *one_image, const read_call *call, resize_place place, uint64_t memory,
                      uint64_t damage)
{
    picture *plan = &one_image->plan;
    aim_at_box(plan, memory, box_pitch(plan));
    place.work = memory + box_pitch(plan) * plan->height;
    plane_place from = picture_read_place(plan, &one_image->header.facts, &one_image->resize.shape);
    plane_place to = result_place(one_image, call);
    resize_describe(&call->request, &one_image->resize, &place, 0, &from, &to)->damage = damage;
}

wpx_status resized_write_to_host(image *one_image, const read_call *call, sample_rows rows,
                                 wpx_error *error)
{
    picture *plan = &one_image->plan;
    uint8_t *converted = NULL;
    aim_at_box(plan, (uintptr_t)rows.data, rows.pitch);
    if (!colour_unchanged(plan->colour)) {
        converted = malloc(box_pitch(plan) * plan->height + 1);
        if (!converted)
            return FAIL_MEMORY(error);
        aim_at_box(plan, (uintptr_t)converted, box_pitch(plan));
        cpu_pixels_write(&call->request, plan, rows);
    }
    plane_place from = picture_read_place(plan, &one_image->header.facts, &one_image->resize.shape);
    plane_place to = result_place(one_image, call);
    wpx_status status = cpu_resize(&call->request, &one_image->resize, &from, &to, error);
    free(converted);
    return status;
}
