#include "plan/geometry.h"

#include <inttypes.h>

#include "base/error.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)

/* A float holds every length up to this, and an axis's weights can be counted in 32 bits. */
#define LONGEST_RESIZED ((int64_t)1 << 24)

static wpx_status check_pair(const char *name, int32_t height, int32_t width, wpx_error *error)
{
    if ((height == 0 && width == 0) || (height > 0 && width > 0))
        return WPX_OK;
    return WRONG(error, "%s is %d x %d, but both sides must be at least 1", name, height, width);
}

wpx_status geometry_check_source(const wpx_source *source, wpx_error *error)
{
    TRY(check_pair("the size to resize to", source->resize_height, source->resize_width, error));
    TRY(check_pair("the size to fit into", source->fit_height, source->fit_width, error));
    if (source->fit_height && (source->resize_height || source->resize_shorter))
        return WRONG(error, "give either resize or fit");
    TRY(check_pair("the center crop", source->center_height, source->center_width, error));
    if (source->resize_shorter < 0 || (source->resize_shorter && source->resize_height))
        return WRONG(error,
                     "resize_shorter is %d, but must be positive, or 0 where both sides are set",
                     source->resize_shorter);
    if ((unsigned)source->interpolation > WPX_NEAREST)
        return WRONG(error, "interpolation is not one of its constants");
    return WPX_OK;
}

/* The side that does not reach the box is rounded half to even, as in ImageOps.contain. */
static int64_t fitted_side(const wpx_source *source, const int64_t lengths[2], int axis)
{
    const double box[2] = {source->fit_height, source->fit_width};
    double wideness = (double)lengths[1] / (double)lengths[0] - box[1] / box[0];
    if (axis == 0 ? wideness <= 0 : wideness >= 0)
        return (int64_t)box[axis];
    return (int64_t)fmax(rint((double)lengths[axis] / (double)lengths[!axis] * box[!axis]), 1);
}

/* As torchvision has it, the longer side is rounded down. */
int64_t geometry_resized_side(const wpx_source *source, const int64_t lengths[2], int axis)
{
    int64_t own = lengths[axis], other = lengths[!axis];
    if (source->fit_height)
        return fitted_side(source, lengths, axis);
    if (source->resize_shorter)
        return source->resize_shorter * own / (own < other ? own : other);
    if (source->resize_height)
        return axis == 0 ? source->resize_height : source->resize_width;
    return own;
}

/* Applies the center crop. torchvision rounds the offset half to even, and the border down.
 * transformers rounds the offset down, also where it is negative. */
static void keep_middle(geometry_axis *axis, uint32_t size, bool rounds_down)
{
    axis->total = size ? size : axis->resized;
    if (axis->total > axis->resized) {
        axis->kept = (tap_span){0, axis->resized};
        axis->before = (axis->total - axis->resized + rounds_down) / 2;
    } else {
        double offset = (axis->resized - axis->total) / 2.0;
        axis->kept = (tap_span){(uint32_t)(rounds_down ? offset : rint(offset)), axis->total};
    }
}

/* Finds the pixels that the filter uses. Returns whether some of them lie outside the image. */
static bool find_used(geometry_axis *axis, wpx_interpolation filter, int64_t side)
{
    axis->used = axis->kept;
    if (axis->resized != axis->length) {
        double step = resize_step(axis->length, axis->resized);
        uint32_t first = taps_of(filter, axis->length, step, axis->kept.first).first;
        tap_span last =
            taps_of(filter, axis->length, step, axis->kept.first + axis->kept.count - 1);
        axis->used = (tap_span){first, last.first + last.count - first};
    }
    int64_t first = axis->start + axis->used.first, end = first + axis->used.count;
    bool outside = first < 0 || end > side;
    first = first < 0 ? 0 : first;
    end = end > side ? side : end;
    axis->read_first = first < end ? first : 0;
    axis->read_count = first < end ? (uint32_t)(end - first) : 1;
    return outside;
}

static bool resizes_rows_first(const geometry *plan, int pillow_version)
{
    const geometry_axis *rows = &plan->axes[0], *columns = &plan->axes[1];
    int64_t fewer_rows = (int64_t)rows->length - rows->resized;
    if (pillow_version >= 1300)
        return fewer_rows > 0 && fewer_rows > 2 * ((int64_t)columns->length - columns->resized);
    return pillow_version >= 1202 && fewer_rows > 0 &&
           rows->length > 100 * (int64_t)columns->length;
}

/* Checks the sizes of what is read, what lies between the passes, and the result. */
static wpx_status check_work(const geometry *plan, uint64_t most, wpx_error *error)
{
    const geometry_axis *first = &plan->axes[!plan->rows_first];
    const geometry_axis *second = &plan->axes[plan->rows_first];
    const uint64_t sizes[] = {(uint64_t)first->used.count * second->used.count,
                              (uint64_t)first->kept.count * second->used.count,
                              (uint64_t)first->total * second->total};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if (sizes[i] > most)
            return FAIL(error, WPX_ERROR_LIMIT,
                        "making %u x %u pixels from %u x %u takes %" PRIu64
                        " at once, above the limit of %" PRIu64 "; max_pixels raises it",
                        plan->axes[0].total, plan->axes[1].total, plan->axes[0].length,
                        plan->axes[1].length, sizes[i], most);
    return WPX_OK;
}

wpx_status geometry_plan(const read_request *request, const wpx_source *source,
                         const int64_t sides[2], bool indexed, geometry *plan, wpx_error *error)
{
    region bounds;
    TRY(geometry_check_source(source, error));
    TRY(region_plan(request, source, sides, &bounds, error));
    if (sides[0] < 1 || sides[1] < 1 || bounds.length[0] > LONGEST_SIDE ||
        bounds.length[1] > LONGEST_SIDE)
        return WRONG(error,
                     "%" PRId64 " x %" PRId64 " pixels cannot be resized, cropped or flipped: the "
                     "sides must be 1 to 2^31 - 1",
                     sides[0], sides[1]);
    *plan =
        (geometry){.filter = indexed ? WPX_NEAREST : source->interpolation, .flip = source->flip};
    for (int i = 0; i < 2; i++) {
        geometry_axis *axis = &plan->axes[i];
        int64_t resized = geometry_resized_side(source, bounds.length, i);
        if (resized != bounds.length[i] &&
            (resized > LONGEST_RESIZED || bounds.length[i] > LONGEST_RESIZED))
            return FAIL(error, WPX_ERROR_LIMIT,
                        "a side of %" PRId64 " pixels would be resized to %" PRId64
                        ", and both may be 2^24 at most",
                        bounds.length[i], resized);
        axis->start = bounds.start[i];
        axis->length = (uint32_t)bounds.length[i];
        axis->resized = (uint32_t)resized;
        keep_middle(axis, (uint32_t)(i == 0 ? source->center_height : source->center_width),
                    source->center_rounds_down);
        plan->filled |= find_used(axis, plan->filter, sides[i]);
    }
    int version = request->options.pillow_version;
    plan->rows_first = resizes_rows_first(plan, version ? version : 1300);
    return check_work(plan, request->options.max_pixels, error);
}

static geometry_axis whole_axis(uint32_t length)
{
    return (geometry_axis){.length = length,
                           .resized = length,
                           .kept = {0, length},
                           .total = length,
                           .used = {0, length},
                           .read_count = length};
}

geometry geometry_of_whole(uint32_t height, uint32_t width)
{
    return (geometry){.axes = {whole_axis(height), whole_axis(width)}};
}

void geometry_map_points(const geometry *plan, point_map *map)
{
    for (int i = 0; i < 2; i++) {
        const geometry_axis *axis = &plan->axes[i];
        double scale = (double)axis->resized / axis->length;
        point_map_axis(map, i, scale,
                       (double)axis->before - axis->kept.first - scale * (double)axis->start,
                       axis->total);
    }
    if (plan->flip)
        point_map_axis(map, 1, -1, plan->axes[1].total, plan->axes[1].total);
}
