/* The region that a source asks for, or that its seed draws. */
#ifndef WPX_PLAN_REGION_H
#define WPX_PLAN_REGION_H

#include "plan/request.h"

/* A limit on sides that is far above any image, and far below what would overflow. */
#define LONGEST_SIDE ((int64_t)INT32_MAX)

/* A rectangle on an image. Each array has the rows first, and then the columns. */
typedef struct region {
    int64_t start[2], length[2];
} region;

static inline bool region_wanted(const read_request *request, const wpx_source *source)
{
    return source->has_region || request->random_region;
}

static inline bool region_is_drawn(const read_request *request, const wpx_source *source)
{
    return request->random_region && (!source->has_region || source->draw_within_region);
}

static inline region region_given(const wpx_source *source)
{
    return (region){{source->top, source->left}, {source->height, source->width}};
}

static inline void region_set(wpx_source *source, region bounds)
{
    source->top = bounds.start[0];
    source->left = bounds.start[1];
    source->height = bounds.length[0];
    source->width = bounds.length[1];
}

/* Returns the source, or `copy` with its region clipped if the request asks for that. A region that
 * misses the image becomes the nearest row or column. */
const wpx_source *region_clip(const read_request *request, const wpx_source *source,
                              const int64_t sides[2], wpx_source *copy);

/* Draws the request's random region on an image with these sides. */
wpx_status region_draw(const read_request *request, uint64_t seed, const int64_t sides[2],
                       region *drawn, wpx_error *error);

/* Refuses what is no rectangle and, without `filled`, one that reaches outside these sides. */
wpx_status region_check(const region *bounds, const int64_t sides[2], bool filled,
                        wpx_error *error);

/* Finds the source's region on an image with these sides; the whole image if none is wanted. */
wpx_status region_plan(const read_request *request, const wpx_source *source,
                       const int64_t sides[2], region *bounds, wpx_error *error);

#endif
