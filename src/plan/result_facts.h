/* What a result's view does not tell about it. */
#ifndef WPX_PLAN_RESULT_FACTS_H
#define WPX_PLAN_RESULT_FACTS_H

#include "plan/point_map.h"
#include "plan/region.h"
#include "warpix.h"

/* Which of a view's axes these are; -1 for one that it lacks. */
typedef struct image_axes {
    int8_t rows, columns, channels;
} image_axes;

typedef struct result_facts {
    point_map map;    /* valid only with rows and columns */
    region of_bounds; /* with clips_regions: what the source's bounds cover, before clipping */
    image_axes axes;
    uint8_t sample_dtype, sample_bits; /* before scaling and the cast */
    bool alpha;                        /* the last channel is alpha */
    bool indexed;                      /* the values cannot be blended */
} result_facts;

/* Returns the axes of one image of `ndim` axes, which are 2 or 3. */
static inline image_axes image_axes_of(int ndim, wpx_layout layout)
{
    return ndim == 2                  ? (image_axes){0, 1, -1}
           : layout == WPX_LAYOUT_CHW ? (image_axes){1, 2, 0}
                                      : (image_axes){0, 1, 2};
}

#endif
