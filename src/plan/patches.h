/* Lets patches of one size share a plan, which is moved from one to the next. */
#ifndef WPX_PLAN_PATCHES_H
#define WPX_PLAN_PATCHES_H

#include "plan/slice.h"

/* Whether the source takes a given region of pixels, without resizing it. */
static inline bool patch_is_plain(const read_request *request, const wpx_source *source)
{
    return source->has_region && !region_is_drawn(request, source) && !slice_has_units(source) &&
           !geometry_wanted(source);
}

/* Whether two sources differ only in `top` and `left`. */
bool patch_differs_only_in_origin(const wpx_source *one, const wpx_source *other);

/* Whether the plan, which was made for `source`, can be moved. It can if that is a plain patch
 * within the image, which is neither clipped nor filled. */
bool patch_is_movable(const read_request *request, const slice *plan, const wpx_source *source);

/* Whether a movable plan of the source `own` also serves `other`. It does if that lies within the
 * image too, and differs from `own` only in its origin. */
bool patch_serves(const slice *plan, const wpx_source *own, const wpx_source *other);

/* Makes the plan what slice_plan would give for a source that it serves, but does not run
 * slice_check_page. A converted plan must not have been aimed. */
void patch_move(slice *plan, const wpx_source *to);

#endif
