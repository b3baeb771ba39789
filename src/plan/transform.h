/* What a source's steps make of pixels that are decoded already. */
#ifndef WPX_PLAN_TRANSFORM_H
#define WPX_PLAN_TRANSFORM_H

#include "pixel/border.h"
#include "plan/result_facts.h"
#include "plan/sweeps.h"

/* The pixels go through `first`, the sweeps and `last`, which writes the result within its border.
 * Without ops, `last` does it all. */
typedef struct transform {
    wpx_view from;
    image_axes from_axes;
    wpx_view result; /* the dtype, the shape and C-ordered strides */
    result_facts facts;
    resizing first; /* has no planes if it is not needed */
    op_chain chain;
    sweep_counts sweeps; /* of one plane */
    resizing last;
    border_job border; /* without its place; it has no pixels if there is no pad */
} transform;

/* Whether the source has a step that only decoded pixels can take. */
static inline bool transform_wanted(const wpx_source *source)
{
    return source->op_count || source->pad_height || source->pad_width || source->size_is_chosen;
}

/* Checks the source's ops and pad. */
wpx_status transform_check_source(const wpx_source *source, wpx_error *error);

/* Plans the source's steps from the region on, for `pixels` that have these facts. A pad's size
 * must be known by now, and so must one that is chosen. */
wpx_status transform_plan(const read_request *request, const wpx_source *source,
                          const wpx_view *pixels, const result_facts *facts, transform *plan,
                          wpx_error *error);

/* Locates one plane of a view. The planes are all axes but the three that `axes` names. */
plane_place view_plane(const wpx_view *view, image_axes axes, size_t plane);

#endif
