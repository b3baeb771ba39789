/* A source's region, resize, center crop and flip, worked out for one image. */
#ifndef WPX_PLAN_GEOMETRY_H
#define WPX_PLAN_GEOMETRY_H

#include "pixel/weights.h"
#include "plan/point_map.h"
#include "plan/region.h"

typedef struct geometry_axis {
    int64_t start;            /* of the region, in the image */
    uint32_t length, resized; /* the region's length before and after resizing */
    tap_span kept;            /* the resized pixels that the center crop keeps */
    uint32_t before, total;   /* in the result: the zeros before the kept pixels, and all pixels */
    tap_span used;            /* the region's pixels from which the kept ones are made */
    int64_t read_first;       /* the used pixels that lie in the image; any one if none does */
    uint32_t read_count;
} geometry_axis;

typedef struct geometry {
    geometry_axis axes[2]; /* rows, columns */
    wpx_interpolation filter;
    bool flip;
    bool rows_first; /* the rows are resized first */
    bool filled;     /* some of the pixels that are used lie outside the image */
} geometry;

/* Whether the source asks for more than a region. */
static inline bool geometry_wanted(const wpx_source *source)
{
    return source->resize_height || source->resize_width || source->resize_shorter ||
           source->fit_height || source->fit_width || source->center_height ||
           source->center_width || source->flip;
}

/* Takes all that geometry_wanted looks for out of the source. */
static inline void geometry_clear(wpx_source *source)
{
    source->resize_height = source->resize_width = source->resize_shorter = 0;
    source->fit_height = source->fit_width = source->center_height = source->center_width = 0;
    source->flip = false;
}

/* Whether the region lies wholly outside the image. */
static inline bool geometry_misses(const geometry *plan)
{
    for (const geometry_axis *axis = plan->axes; axis < plan->axes + 2; axis++)
        if (axis->read_first < axis->start || axis->read_first >= axis->start + axis->length)
            return true;
    return false;
}

/* Checks the source's sizes and its interpolation. */
wpx_status geometry_check_source(const wpx_source *source, wpx_error *error);

/* Returns the length that the source's resize gives to one of these two. */
int64_t geometry_resized_side(const wpx_source *source, const int64_t lengths[2], int axis);

/* Plans the geometry for an image with these sides. `indexed` says that its values cannot be
 * blended. */
wpx_status geometry_plan(const read_request *request, const wpx_source *source,
                         const int64_t sides[2], bool indexed, geometry *plan, wpx_error *error);

/* Returns the geometry that leaves an image with these sides as it is. */
geometry geometry_of_whole(uint32_t height, uint32_t width);

void geometry_map_points(const geometry *plan, point_map *map);

#endif
