#include "plan/passes.h"

#include "base/sizes.h"
#include "base/view.h"

/* Offsets in the work memory. */
typedef struct work_layout {
    size_t spans[2], weights[2], between;
    size_t pixel_bytes, plane_bytes; /* between the passes */
} work_layout;

static bool is_resized(const geometry_axis *axis)
{
    return axis->resized != axis->length;
}

static bool is_filtered(const geometry *shape, int axis)
{
    return is_resized(&shape->axes[axis]) && shape->filter != WPX_NEAREST;
}

static bool has_two_passes(const geometry *shape)
{
    return is_filtered(shape, 0) && is_filtered(shape, 1);
}

/* Returns the axis along which the last pass works. */
static int last_axis(const geometry *shape)
{
    return has_two_passes(shape) ? shape->rows_first : !is_filtered(shape, 0);
}

/* Whether colours are weighted by alpha. Pillow does that, and only for 8 bits. */
static bool weighs_by_alpha(const resizing *plan)
{
    return plan->alpha && plan->dtype == WPX_UINT8 && plan->bits == 8 &&
           (is_filtered(&plan->shape, 0) || is_filtered(&plan->shape, 1));
}

bool passes_are_simple(const resizing *plan)
{
    bool usual = plan->channels == 1 || plan->channels == 3 || plan->channels == 4;
    return usual && plan->dtype == WPX_UINT8 && plan->bits == 8 && !plan->shape.filled &&
           !weighs_by_alpha(plan);
}

static wpx_dtype dtype_between(const resizing *plan)
{
    if (plan->dtype == WPX_UINT8)
        return WPX_UINT8;
    return resizes_in_float32(plan->dtype) ? WPX_FLOAT32 : WPX_FLOAT64;
}

wpx_dtype passes_exact_dtype(const resizing *plan)
{
    bool filtered = is_filtered(&plan->shape, 0) || is_filtered(&plan->shape, 1);
    return filtered ? dtype_between(plan) : plan->dtype;
}

static work_layout lay_out(const resizing *plan)
{
    const geometry *shape = &plan->shape;
    work_layout layout = {0};
    for (int i = 0; i < 2; i++) {
        const geometry_axis *axis = &shape->axes[i];
        size_t count = is_resized(axis) ? axis->kept.count : 0;
        double reach = filter_reach(shape->filter, resize_step(axis->length, axis->resized));
        size_t taps = is_filtered(shape, i) ? min_size((size_t)(2 * reach) + 2, axis->length) : 0;
        layout.spans[i] = layout.between;
        layout.weights[i] = layout.spans[i] + count * sizeof(tap_span);
        layout.between = round_up(
            layout.weights[i] +
                count * taps * (plan->dtype == WPX_UINT8 ? sizeof(int32_t) : sizeof(double)),
            16);
    }
    if (has_two_passes(shape)) {
        int last = last_axis(shape);
        size_t pixels = (size_t)shape->axes[!last].kept.count * shape->axes[last].used.count;
        layout.pixel_bytes = passes_are_simple(plan) && plan->channels > 1
                                 ? sizeof(uint32_t)
                                 : plan->channels * dtype_size(dtype_between(plan));
        layout.plane_bytes = round_up(multiply_saturating(pixels, layout.pixel_bytes), 16);
    }
    return layout;
}

size_t passes_work_bytes(const resizing *plan)
{
    work_layout layout = lay_out(plan);
    return round_up(layout.between + multiply_saturating(layout.plane_bytes, plan->planes), 16);
}

size_t passes_zones(const resizing *plan, int pass)
{
    const geometry_axis *axes = plan->shape.axes;
    int last = last_axis(&plan->shape);
    if (pass == 1)
        return divide_up(axes[0].total, PASS_ZONE) * divide_up(axes[1].total, PASS_ZONE);
    if (!has_two_passes(&plan->shape))
        return 0;
    return divide_up(axes[!last].kept.count, PASS_ZONE) *
           divide_up(axes[last].used.count, PASS_ZONE);
}

void passes_describe_weights(const resizing *plan, uint64_t work, weights_job jobs[2])
{
    work_layout layout = lay_out(plan);
    for (int i = 0; i < 2; i++) {
        const geometry_axis *axis = &plan->shape.axes[i];
        jobs[i] = (weights_job){0};
        if (is_resized(axis))
            jobs[i] =
                (weights_job){work + layout.spans[i], work + layout.weights[i], axis->length,
                              axis->resized,          axis->kept.first,         axis->kept.count,
                              plan->shape.filter,     plan->dtype == WPX_UINT8};
    }
}

/* Describes an axis as if one pass went from the image to the result. */
static pass_axis whole_way(const geometry_axis *axis, uint64_t spans, int64_t from_stride,
                           int64_t to_stride)
{
    bool resized = is_resized(axis);
    return (pass_axis){.spans = resized ? spans : 0,
                       .from_stride = from_stride,
                       .to_stride = to_stride,
                       .shift = axis->start - axis->read_first + (resized ? 0 : axis->kept.first),
                       .inside = axis->read_count,
                       .length = axis->total,
                       .before = axis->before,
                       .count = axis->kept.count};
}

/* Takes the filtering across out of jobs[1], and makes it jobs[0]. */
static void split(const resizing *plan, const work_layout *layout, uint64_t between,
                  uint64_t weights, pass_job jobs[2])
{
    pass_job *first = &jobs[0], *last = &jobs[1];
    tap_span lines = plan->shape.axes[last_axis(&plan->shape)].used;
    *first = *last;
    first->along = last->across;
    first->along.length = first->along.count;
    first->along.before = 0;
    first->across = (pass_axis){.from_stride = last->along.from_stride,
                                .shift = last->along.shift + lines.first,
                                .inside = last->along.inside,
                                .length = lines.count,
                                .count = lines.count};
    first->vertical = !last->vertical;
    first->weights = weights;
    first->last = first->divides = last->premultiplies = false;

    int64_t pixel = (int64_t)layout->pixel_bytes, row = pixel * pass_columns(first);
    last->from = first->to = between;
    last->from_dtype = first->to_dtype = (uint8_t)dtype_between(plan);
    last->from_size = first->to_size = (uint8_t)dtype_size(dtype_between(plan));
    last->from_channel = first->to_channel = first->to_size;
    last->apart = false;
    last->from_words = last->simple && plan->channels > 1;
    last->across.from_stride = first->along.to_stride = first->vertical ? row : pixel;
    last->along.from_stride = first->across.to_stride = first->vertical ? pixel : row;
    last->along.shift = -(int64_t)lines.first;
    last->along.inside = lines.count;
    last->across.spans = 0;
    last->across.shift = 0;
    last->across.inside = last->across.count;
}

void passes_describe(const resizing *plan, long double fill, uint64_t work, size_t plane,
                     const plane_place *from, const plane_place *to, pass_job jobs[2])
{
    const geometry *shape = &plan->shape;
    work_layout layout = lay_out(plan);
    pass_axis axes[2];
    for (int i = 0; i < 2; i++)
        axes[i] =
            whole_way(&shape->axes[i], work + layout.spans[i], from->strides[i], to->strides[i]);
    int64_t mirrored = shape->flip ? (axes[1].length - 1) * axes[1].to_stride : 0;
    axes[1].to_stride *= shape->flip ? -1 : 1;

    int along = last_axis(shape);
    bool filtered = is_filtered(shape, along);
    if (plan->to_dtype == WPX_BOOL)
        fill = fill != 0;
    else if (filtered && plan->dtype == WPX_UINT8)
        fill = (double)integer_bits((double)fill, 1, false);
    jobs[0] = (pass_job){0};
    jobs[1] =
        (pass_job){.along = axes[along],
                   .across = axes[!along],
                   .from = from->address,
                   .to = to->address + (uint64_t)mirrored,
                   .weights = filtered ? work + layout.weights[along] : 0,
                   .from_channel = from->channel_stride,
                   .to_channel = to->channel_stride,
                   .fill = (double)fill,
                   .fill_bits = exact_element(fill, plan->to_dtype),
                   .channels = plan->channels,
                   .from_dtype = (uint8_t)plan->dtype,
                   .to_dtype = (uint8_t)plan->to_dtype,
                   .from_size = (uint8_t)dtype_size(plan->dtype),
                   .to_size = (uint8_t)dtype_size(plan->to_dtype),
                   .sample_dtype = (uint8_t)(plan->sample_dtype ? plan->sample_dtype : plan->dtype),
                   .sample_bits = plan->bits,
                   .vertical = along == 0,
                   .last = true,
                   .premultiplies = weighs_by_alpha(plan),
                   .divides = weighs_by_alpha(plan),
                   .simple = passes_are_simple(plan),
                   .apart = plan->apart,
                   .from_words = plan->from_words};
    if (has_two_passes(shape))
        split(plan, &layout, work + layout.between + plane * layout.plane_bytes,
              work + layout.weights[!along], jobs);
}
