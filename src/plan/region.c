#include "plan/region.h"

#include <inttypes.h>

#include "base/error.h"

/* As many attempts as torchvision makes. */
#define DRAWS 10

/* Returns the next number of SplitMix64, scaled to lie from 0 up to 1. */
static double next_uniform(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static double next_between(uint64_t *state, double least, double most)
{
    return least + (most - least) * next_uniform(state);
}

static region draw(const wpx_region_ranges *ranges, uint64_t seed, const int64_t sides[2])
{
    double height = (double)sides[0], width = (double)sides[1];
    for (int i = 0; i < DRAWS; i++) {
        double area = height * width * next_between(&seed, ranges->least_area, ranges->most_area);
        double ratio = exp(next_between(&seed, log(ranges->least_ratio), log(ranges->most_ratio)));
        double rows = rint(sqrt(area / ratio)), columns = rint(sqrt(area * ratio));
        if (rows >= 1 && rows <= height && columns >= 1 && columns <= width) {
            double top = next_between(&seed, 0, height - rows + 1);
            double left = next_between(&seed, 0, width - columns + 1);
            return (region){{(int64_t)top, (int64_t)left}, {(int64_t)rows, (int64_t)columns}};
        }
    }
    /* Falls back on the largest region in the middle whose ratio is allowed. */
    int64_t rows = (int64_t)fmax(fmin(rint(width / ranges->least_ratio), height), 1);
    int64_t columns = (int64_t)fmax(fmin(rint(height * ranges->most_ratio), width), 1);
    return (region){{(sides[0] - rows) / 2, (sides[1] - columns) / 2}, {rows, columns}};
}

wpx_status wpx_random_region(const wpx_region_ranges *ranges, uint64_t seed, int64_t height,
                             int64_t width, int64_t bounds[4], wpx_error *error)
{
    TRY(request_check_ranges(ranges, error));
    if (height < 1 || width < 1 || height > LONGEST_SIDE || width > LONGEST_SIDE)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a region cannot be drawn on %" PRId64 " x %" PRId64
                    " pixels: the sides must be 1 to 2^31 - 1",
                    height, width);
    region drawn = draw(ranges, seed, (int64_t[]){height, width});
    memcpy(bounds, drawn.start, sizeof drawn.start);
    memcpy(bounds + 2, drawn.length, sizeof drawn.length);
    return WPX_OK;
}

wpx_status region_draw(const read_request *request, uint64_t seed, const int64_t sides[2],
                       region *drawn, wpx_error *error)
{
    int64_t box[4];
    TRY(wpx_random_region(&request->ranges, seed, sides[0], sides[1], box, error));
    *drawn = (region){{box[0], box[1]}, {box[2], box[3]}};
    return WPX_OK;
}

wpx_status region_check(const region *bounds, const int64_t sides[2], bool filled, wpx_error *error)
{
    bool sane = true, inside = true;
    for (int i = 0; i < 2; i++) {
        int64_t start = bounds->start[i], length = bounds->length[i];
        sane &=
            length >= 1 && length <= LONGEST_SIDE && start > INT64_MIN / 2 && start < INT64_MAX / 2;
        inside &= sane && start >= 0 && start + length <= sides[i];
    }
    if (inside || (sane && filled))
        return WPX_OK;
    return FAIL(error, WPX_ERROR_ARGUMENT,
                "the region (%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64
                ") %s the image's %" PRId64 " x %" PRId64 " pixels%s",
                bounds->start[0], bounds->start[1], bounds->length[0], bounds->length[1],
                sane ? "reaches outside" : "is no rectangle on", sides[0], sides[1],
                sane ? "; fill gives a value for that, as one number"
                     : ": its sides must be 1 to 2^31 - 1, and its origin within 2^62");
}

const wpx_source *region_clip(const read_request *request, const wpx_source *source,
                              const int64_t sides[2], wpx_source *copy)
{
    if (!request->clips_regions || !source->has_region)
        return source;
    region bounds = region_given(source);
    for (int i = 0; i < 2; i++) {
        int64_t first = bounds.start[i], end = first + bounds.length[i];
        first = first < 0 ? 0 : first < sides[i] ? first : sides[i] - 1;
        end = end <= first ? first + 1 : end < sides[i] ? end : sides[i];
        bounds.start[i] = first;
        bounds.length[i] = end - first;
    }
    *copy = *source;
    region_set(copy, bounds);
    return copy;
}

wpx_status region_plan(const read_request *request, const wpx_source *source,
                       const int64_t sides[2], region *bounds, wpx_error *error)
{
    *bounds = source->has_region ? region_given(source) : (region){{0, 0}, {sides[0], sides[1]}};
    if (source->has_region)
        TRY(region_check(bounds, sides, request->options.has_fill, error));
    if (!region_is_drawn(request, source))
        return WPX_OK;
    region drawn;
    TRY(region_draw(request, source->seed, bounds->length, &drawn, error));
    for (int i = 0; i < 2; i++)
        drawn.start[i] += bounds->start[i];
    *bounds = drawn;
    return WPX_OK;
}
