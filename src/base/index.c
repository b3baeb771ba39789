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

selection selection_run(const selection *chosen, int64_t number)
{
    selection run = {selection_at(chosen, number), 1, 1};
    int64_t left = chosen->count - number;
    int64_t step = left > 1 ? selection_at(chosen, number + 1) - run.first : 0;
    while (step != 0 && run.count < left &&
           selection_at(chosen, number + run.count) == run.first + run.count * step)
        run.count++;
    run.step = step != 0 ? step : 1;
    return run;
}

selection selection_span(const selection *chosen)
{
    int64_t least = selection_at(chosen, 0), most = least;
    for (int64_t i = chosen->list ? 1 : chosen->count - 1; i < chosen->count; i++) {
        int64_t position = selection_at(chosen, i);
        least = position < least ? position : least;
        most = position > most ? position : most;
    }
    return (selection){least, 1, most - least + 1};
}

static wpx_status select_listed(const wpx_source *spec, int64_t length, indexed_axis *listed,
                                wpx_error *error)
{
    static const int64_t none;
    int64_t count = (int64_t)spec->position_count;
    if (spec->position_count > INT32_MAX || (count > 0 && !spec->positions))
        return FAIL(error, WPX_ERROR_ARGUMENT, "a list of indices needs up to 2^31 - 1 positions");
    if (spec->listed_axis_length != 0 && spec->listed_axis_length != length)
        return FAIL(error, WPX_ERROR_INDEX,
                    "a boolean index of %" PRId64 " values does not fit axis %d with size %" PRId64,
                    spec->listed_axis_length, listed->axis, length);
    for (int64_t i = 0; i < count; i++) {
        wpx_index one = {.kind = WPX_INDEX_INTEGER, .start = spec->positions[i]};
        TRY(select_along(&one, listed->axis, length, &listed->chosen, error));
    }
    listed->positions = count > 0 ? spec->positions : &none;
    listed->chosen = (selection){0, 1, count, count > 0 ? spec->positions : NULL, length};
    selection run = count > 0 ? selection_run(&listed->chosen, 0) : listed->chosen;
    if (run.count == count)
        listed->chosen = run;
    return WPX_OK;
}

/* Whether another kind of index stands between two of the integers and lists. */
static bool has_gap(const wpx_index *index, size_t count)
{
    size_t groups = 0;
    bool inside = false;
    for (size_t i = 0; i < count; i++) {
        bool picks = index[i].kind == WPX_INDEX_INTEGER || index[i].kind == WPX_INDEX_LIST;
        groups += picks && !inside;
        inside = picks;
    }
    return groups > 1;
}

/* Checks the index as a whole, and says how many axes it does not name. */
static wpx_status count_unnamed(size_t ndim, const wpx_index *index, size_t count, size_t *unnamed,
                                wpx_error *error)
{
    size_t kinds[WPX_INDEX_LIST + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        if ((unsigned)index[i].kind > WPX_INDEX_LIST)
            return FAIL(error, WPX_ERROR_ARGUMENT, "%d is no kind of index", (int)index[i].kind);
        kinds[index[i].kind]++;
    }
    size_t named = kinds[WPX_INDEX_SLICE] + kinds[WPX_INDEX_INTEGER] + kinds[WPX_INDEX_LIST];
    if (kinds[WPX_INDEX_LIST] > 1)
        return FAIL(error, WPX_ERROR_INDEX, "only one axis can take a list of indices");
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

wpx_status index_resolve(const int64_t *shape, int ndim, const wpx_source *spec,
                         resolved_index *resolved, wpx_error *error)
{
    const wpx_index *index = spec->index;
    size_t count = spec->index_count, unnamed;
    resolved->leading = resolved->ellipsis = -1;
    TRY(count_unnamed((size_t)ndim, index, count, &unnamed, error));
    indexed_axis *next = resolved->axes;
    int axis = 0;
    for (size_t i = 0; i <= count; i++) {
        if (i == count || index[i].kind == WPX_INDEX_ELLIPSIS) {
            resolved->ellipsis = i < count ? (int)(next - resolved->axes) : resolved->ellipsis;
            for (; unnamed > 0; unnamed--, axis++)
                *next++ = (indexed_axis){axis, false, {0, 1, shape[axis]}};
        } else if (index[i].kind == WPX_INDEX_NEW_AXIS) {
            *next++ = (indexed_axis){NEW_AXIS, false, {0, 1, 1}};
        } else if (index[i].kind == WPX_INDEX_LIST) {
            resolved->leading = has_gap(index, count) ? (int)(next - resolved->axes) : -1;
            *next = (indexed_axis){.axis = axis};
            TRY(select_listed(spec, shape[axis++], next++, error));
        } else {
            *next = (indexed_axis){.axis = axis, .dropped = index[i].kind == WPX_INDEX_INTEGER};
            TRY(select_along(&index[i], axis, shape[axis], &next++->chosen, error));
            axis++;
        }
    }
    resolved->count = (int)(next - resolved->axes);
    return WPX_OK;
}

wpx_index index_for_steps(const indexed_axis *axis, int64_t skipped, int64_t count,
                          wpx_source *spec)
{
    if (axis->axis == NEW_AXIS)
        return (wpx_index){.kind = WPX_INDEX_NEW_AXIS};
    if (axis->positions) {
        spec->positions = axis->positions + skipped;
        spec->position_count = (size_t)count;
        return (wpx_index){.kind = WPX_INDEX_LIST};
    }
    int64_t step = axis->chosen.step, first = axis->chosen.first + skipped * step;
    if (axis->dropped)
        return (wpx_index){.kind = WPX_INDEX_INTEGER, .start = first};
    int64_t stop = first + (count - 1) * step + (step < 0 ? -1 : 1);
    return (wpx_index){WPX_INDEX_SLICE, first, stop < 0 ? WPX_INDEX_OPEN : stop, step};
}
