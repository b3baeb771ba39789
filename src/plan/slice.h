/* What a request makes of an array in a file: the result's shape, and where each sample comes from.
 */
#ifndef WPX_PLAN_SLICE_H
#define WPX_PLAN_SLICE_H

#include "base/index.h"
#include "format/file.h"
#include "plan/passes.h"
#include "plan/result_facts.h"

/* An axis of the result, or one of the file's that the index dropped. */
typedef struct slice_axis {
    array_axis source; /* a new axis has the role AXIS_UNIT */
    selection chosen;
    bool dropped;
    int64_t length, before; /* in the result: `before` steps of fill, the chosen ones, more fill */
    int64_t stride;         /* of the samples, once they have a place */
} slice_axis;

typedef struct slice {
    file_array array;
    int row_axis, column_axis, channel_axis; /* or -1 */
    int64_t origin[2];                       /* the top and left of the region, if there is one */
    wpx_dtype dtype;                         /* of the result */
    long double fill;
    uint64_t max_pixels;
    bool has_mode;
    result_facts facts;
    /* If set, the samples are bytes, and go through the request's table as they are placed. */
    bool uses_table;
    /* If set, the samples go to memory of their own, and `conversion` makes the result of them. */
    bool converted;
    convert_job conversion;
    uint64_t samples; /* the address of the first sample that is chosen */

    /* If set, the other fields describe the pixels that `resize` reads, and they go to `staged`. */
    bool resized;
    resizing resize;
    wpx_view staged;
    uint64_t work; /* the address of the passes_work_bytes that `resize` needs */

    int axis_count;
    slice_axis axes[2 * WPX_MAX_DIMS + 1]; /* last, so that slice_copy can leave out unused ones */
} slice;

static inline void slice_copy(const slice *plan, slice *copy)
{
    memcpy(copy, plan, offsetof(slice, axes) + (size_t)plan->axis_count * sizeof *plan->axes);
}

/* Whether the source asks for other than a file's first array, indexes it, or needs its pixel
 * size. */
bool slice_wanted(const wpx_source *source);

wpx_status slice_plan(const read_request *request, wpx_file *file, const wpx_source *source,
                      slice *plan, wpx_error *error);

/* Whether the source measures in microns or in a map's coordinates, and not in pixels. */
static inline bool slice_has_units(const wpx_source *source)
{
    return source->mpp != 0 || source->has_bounds;
}

/* For such a source: makes `plain`, which gives the same pixels without `mpp` or bounds. `plan` is
 * only planned as far as the region. */
wpx_status slice_resolve_units(const read_request *request, wpx_file *file,
                               const wpx_source *source, slice *plan, wpx_source *plain,
                               wpx_error *error);

/* Refuses a page whose part is above max_pixels. slice_plan has checked the first, but the others
 * may have larger chunks. It also refuses one whose colours the mode would get wrong. */
wpx_status slice_check_page(const slice *plan, const file_page *page, wpx_error *error);

/* Fills in the dtype, the shape and C-ordered strides. */
void slice_view(const slice *plan, wpx_view *view);

/* Returns the axis within a page that has a list of positions, or NULL. */
static inline const slice_axis *slice_listed_axis(const slice *plan)
{
    for (const slice_axis *axis = plan->axes; axis < plan->axes + plan->axis_count; axis++)
        if (axis->chosen.list && axis->chosen.count > 0 && axis->source.role != AXIS_PAGE)
            return axis;
    return NULL;
}

/* Returns how many pages the slice reads. */
uint64_t slice_page_count(const slice *plan);

/* Returns the bytes of the samples that are chosen. */
size_t slice_sample_bytes(const slice *plan);

/* Returns the bytes of memory of its own that a converted or resized slice needs. */
size_t slice_own_bytes(const slice *plan);

/* Sets the strides and addresses. `own` has slice_own_bytes of memory. */
void slice_aim(slice *plan, const wpx_view *result, void *own);

/* Locates one of a resized slice's planes, in `staged` or in the result. */
plane_place slice_plane(const slice *plan, const wpx_view *view, size_t plane);

static inline bool slice_axis_is_leading(const slice *plan, int axis)
{
    return axis != plan->row_axis && axis != plan->column_axis && axis != plan->channel_axis;
}

#endif
