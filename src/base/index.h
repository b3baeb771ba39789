/* NumPy's basic indexing, on a shape. */
#ifndef WPX_BASE_INDEX_H
#define WPX_BASE_INDEX_H

#include "warpix.h"

typedef struct selection {
    int64_t first, step, count;
} selection;

#define NEW_AXIS (-1)

typedef struct indexed_axis {
    int axis; /* of the shape, or NEW_AXIS */
    bool dropped;
    selection chosen;
} indexed_axis;

/* Every axis of the shape, in order, with the new ones between them. */
typedef struct resolved_index {
    int count;
    indexed_axis axes[2 * WPX_MAX_DIMS];
} resolved_index;

wpx_status index_resolve(const int64_t *shape, int ndim, const wpx_index *index, size_t count,
                         resolved_index *resolved, wpx_error *error);

#endif
