#include "cpu/copy.h"

#include <string.h>

#include "base/view.h"

void cpu_copy(const wpx_view *to, const wpx_view *from)
{
    /* The last axes, as far as they are contiguous on both sides, are one run of bytes. */
    size_t bytes = view_bytes(to);
    int64_t run = (int64_t)dtype_size(to->dtype);
    int axes = to->ndim;
    for (; axes > 0 && to->strides[axes - 1] == run && (!from || from->strides[axes - 1] == run);
         axes--)
        run *= to->shape[axes - 1];

    int64_t index[WPX_MAX_DIMS] = {0}, to_offset = 0, from_offset = 0;
    for (size_t done = 0; done < bytes; done += (size_t)run) {
        if (from)
            memcpy((char *)to->data + to_offset, (char *)from->data + from_offset, (size_t)run);
        else
            memset((char *)to->data + to_offset, 0, (size_t)run);
        /* NOLINTBEGIN(clang-analyzer-security.ArrayBound): a view has at most WPX_MAX_DIMS */
        for (int axis = axes - 1; axis >= 0; axis--) {
            bool wraps = ++index[axis] == to->shape[axis];
            int64_t step = wraps ? 1 - to->shape[axis] : 1;
            to_offset += step * to->strides[axis];
            from_offset += from ? step * from->strides[axis] : 0;
            if (!wraps)
                break;
            index[axis] = 0;
        }
        /* NOLINTEND(clang-analyzer-security.ArrayBound) */
    }
}
