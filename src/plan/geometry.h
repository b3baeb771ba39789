/* A source's region, resize, center window and flip, worked out for one image. */
#ifndef WPX_PLAN_GEOMETRY_H
#define WPX_PLAN_GEOMETRY_H

#include "pixel/weights.h"
#include "plan/region.h"

typedef struct geometry_axis {
    int64_t start;            /* of the region, in the image */
    uint32_t length, resized; /* of the region */
    tap_span kept;            /* of the resized pixels */
    uint32_t before, total;   /* in the result: zeros before those, and all pixels */
    tap_span used;            /* the region's pixels from which the kept ones are made */
    int64_t read_first;       /* the image's pixels among those; some pixel if there is none */
    uint32_t read_count;
} geometry_axis;

typedef struct geometry {
    geometry_axis axes[2]; /* rows, columns */
    wpx_interpolation filter;
    bool flip;
    bool rows_first; /* are resized first */
    bool filled;     /* some of the pixels that are used lie outside the image */
} geometry;

/* Whether it asks for more than a region. */
static inline bool geometry_wanted(const wpx_source *source)
{
    return source->resize_height || source->resize_width || source->resize_shorter ||
           source->center_height || source->center_width || source->flip;
}

/* For an image with these sides. `indexed` says that its values cannot be blended. */
wpx_status geometry_plan(const read_request *request, const wpx_source *source,
                         const int64_t sides[2], bool indexed, geometry *plan, wpx_error *error);

#endif
