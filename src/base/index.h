/* NumPy's indexing, on a shape: basic indices, and one list. */
#ifndef WPX_BASE_INDEX_H
#define WPX_BASE_INDEX_H

#include "warpix.h"

/* Evenly spaced positions on an axis; or, with `list`, the items of that at such places. */
typedef struct selection {
    int64_t first, step, count;
    const int64_t *list;
    int64_t wrap; /* is added to the list's negative items */
} selection;

static inline int64_t selection_at(const selection *chosen, int64_t number)
{
    int64_t place = chosen->first + number * chosen->step;
    return !chosen->list ? place : chosen->list[place] + (chosen->list[place] < 0) * chosen->wrap;
}

/* Whether it is all of an axis of this length, in order. */
static inline bool selection_is_all(const selection *chosen, int64_t length)
{
    return !chosen->list && chosen->step == 1 && chosen->count == length;
}

/* Returns the longest evenly spaced positions that the selection has from `number` on. */
selection selection_run(const selection *chosen, int64_t number);

/* Returns all positions from the lowest to the highest of a selection that is not empty. */
selection selection_span(const selection *chosen);

#define NEW_AXIS (-1)

typedef struct indexed_axis {
    int axis; /* of the shape, or NEW_AXIS */
    bool dropped;
    selection chosen;
    /* Set if a list names the axis. An evenly spaced one gives a plain `chosen`. */
    const int64_t *positions;
} indexed_axis;

/* Every axis of the shape, in order, with the new ones between them. */
typedef struct resolved_index {
    int count;
    indexed_axis axes[2 * WPX_MAX_DIMS];
    int leading;  /* the place in `axes` of a list's axis that comes first in the result, or -1 */
    int ellipsis; /* how many of `axes` stood before the ellipsis, or -1 */
} resolved_index;

/* Resolves the index and the positions of `spec`. */
wpx_status index_resolve(const int64_t *shape, int ndim, const wpx_source *spec,
                         resolved_index *resolved, wpx_error *error);

/* Returns the index for `count` of the axis's steps, after `skipped` others. For a list, it sets
 * the positions of `spec`. */
wpx_index index_for_steps(const indexed_axis *axis, int64_t skipped, int64_t count,
                          wpx_source *spec);

#endif
