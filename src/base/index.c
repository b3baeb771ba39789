#include "base/index.h"

#include <inttypes.h>

#include "base/error.h"

static int64_t clamp_bound(int64_t bound, int64_t omitted, int64_t length, bool backwards)
{
    if (bound == WPX_INDEX_OPEN)
        return omitted;
    int64_t lowest = backwards ? -1 : 0, highest = length + lowest;
    bound += bound < 0 ? length : 0;
    return bound < lowest ? lowest : bound > highest ? highest : bound;
}

static wpx_status select_along(const wpx_index *index, int axis, int64_t length, selection *chosen,
                               wpx_error *error)
{
    if (index->kind == WPX_INDEX_INTEGER) {
        if (index->start < -length || index->start >= length)
            return FAIL(error, WPX_ERROR_INDEX,
                        "index %" PRId64 " is out of bounds for axis %d with size %" PRId64,
                        index->start, axis, length);
        *chosen = (selection){index->start + (index->start < 0 ? length : 0), 1, 1};
        return WPX_OK;
    }
    int64_t step = index->step == WPX_INDEX_OPEN ? 1 : index->step;
    if (step == 0)
        return FAIL(error, WPX_ERROR_ARGUMENT, "slice step cannot be zero");
    bool backwards = step < 0;
    int64_t first = clamp_bound(index->start, backwards ? length - 1 : 0, length, backwards);
    int64_t stop = clamp_bound(index->stop, backwards ? -1 : length, length, backwards);
    int64_t span = backwards ? first - stop : stop - first;
    int64_t count = span > 0 ? (span - 1) / (backwards ? -step : step) + 1 : 0;
    *chosen = (selection){count > 0 ? first : 0, count > 1 ? step : 1, count};
    return WPX_OK;
}

/* Checks the index as a whole, and says how many axes it does not name. */
static wpx_status count_unnamed(size_t ndim, const wpx_index *index, size_t count, size_t *unnamed,
                                wpx_error *error)
{
    size_t kinds[WPX_INDEX_NEW_AXIS + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        if ((unsigned)index[i].kind > WPX_INDEX_NEW_AXIS)
            return FAIL(error, WPX_ERROR_ARGUMENT, "%d is no kind of index", (int)index[i].kind);
        kinds[index[i].kind]++;
    }
    size_t named = kinds[WPX_INDEX_SLICE] + kinds[WPX_INDEX_INTEGER];
    if (kinds[WPX_INDEX_ELLIPSIS] > 1)
        return FAIL(error, WPX_ERROR_INDEX, "an index can only have a single ellipsis");
    if (named > ndim)
        return FAIL(error, WPX_ERROR_INDEX, "too many indices: %zu for an array with %zu axes",
                    named, ndim);
    if (ndim - kinds[WPX_INDEX_INTEGER] + kinds[WPX_INDEX_NEW_AXIS] > WPX_MAX_DIMS)
        return FAIL(error, WPX_ERROR_INDEX, "the result would have more than %d axes",
                    WPX_MAX_DIMS);
    *unnamed = ndim - named;
    return WPX_OK;
}

wpx_status index_resolve(const int64_t *shape, int ndim, const wpx_index *index, size_t count,
                         resolved_index *resolved, wpx_error *error)
{
    size_t unnamed;
    TRY(count_unnamed((size_t)ndim, index, count, &unnamed, error));
    indexed_axis *next = resolved->axes;
    int axis = 0;
    for (size_t i = 0; i <= count; i++) {
        if (i == count || index[i].kind == WPX_INDEX_ELLIPSIS) {
            for (; unnamed > 0; unnamed--, axis++)
                *next++ = (indexed_axis){axis, false, {0, 1, shape[axis]}};
        } else if (index[i].kind == WPX_INDEX_NEW_AXIS) {
            *next++ = (indexed_axis){NEW_AXIS, false, {0, 1, 1}};
        } else {
            *next = (indexed_axis){.axis = axis, .dropped = index[i].kind == WPX_INDEX_INTEGER};
            TRY(select_along(&index[i], axis, shape[axis], &next++->chosen, error));
            axis++;
        }
    }
    resolved->count = (int)(next - resolved->axes);
    return WPX_OK;
}
