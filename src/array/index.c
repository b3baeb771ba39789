/* Views of arrays. */
#include "base/index.h"
#include "array/array.h"
#include "base/error.h"
#include "base/view.h"

wpx_status wpx_array_index(const wpx_array *array, const wpx_index *index, size_t count,
                           wpx_array **part, wpx_error *error)
{
    const wpx_view *whole = &array->view;
    resolved_index resolved;
    for (size_t i = 0; i < count; i++)
        if (index[i].kind == WPX_INDEX_LIST)
            return FAIL(error, WPX_ERROR_ARGUMENT, "only a source takes a list of indices");
    wpx_source spec = {.index = index, .index_count = count};
    TRY(index_resolve(whole->shape, whole->ndim, &spec, &resolved, error));
    wpx_view view = {.data = whole->data, .device = whole->device, .dtype = whole->dtype};
    int64_t offset = 0;
    for (const indexed_axis *axis = resolved.axes; axis < resolved.axes + resolved.count; axis++) {
        int64_t stride = axis->axis == NEW_AXIS ? 0 : whole->strides[axis->axis];
        offset += axis->chosen.first * stride;
        if (!axis->dropped) {
            view.shape[view.ndim] = axis->chosen.count;
            view.strides[view.ndim++] = axis->chosen.step * stride;
        }
    }
    if (view_bytes(&view) > 0)
        view.data = (char *)view.data + offset;
    return array_make(&view, array->memory, array->route, part, error);
}
