#include "base/view.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/sizes.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [WPX_UINT8] = {"uint8", 1},
    [WPX_INT8] = {"int8", 1},
    [WPX_UINT16] = {"uint16", 2},
    [WPX_INT16] = {"int16", 2},
    [WPX_UINT32] = {"uint32", 4},
    [WPX_INT32] = {"int32", 4},
    [WPX_UINT64] = {"uint64", 8},
    [WPX_INT64] = {"int64", 8},
    [WPX_FLOAT16] = {"float16", 2},
    [WPX_BFLOAT16] = {"bfloat16", 2},
    [WPX_FLOAT32] = {"float32", 4},
    [WPX_FLOAT64] = {"float64", 8},
    [WPX_BOOL] = {"bool", 1},
    [WPX_COMPLEX64] = {"complex64", 8},
    [WPX_COMPLEX128] = {"complex128", 16},
};

size_t dtype_size(wpx_dtype dtype)
{
    return (size_t)dtype < COUNT_OF(dtypes) ? dtypes[dtype].size : 0;
}

const char *dtype_name(wpx_dtype dtype)
{
    return (size_t)dtype < COUNT_OF(dtypes) ? dtypes[dtype].name : NULL;
}

wpx_status view_check(const wpx_view *view, const char *name, wpx_error *error)
{
    size_t size = dtype_size(view->dtype);
    if (size == 0)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%s has no valid dtype", name);
    if (view->ndim < 0 || view->ndim > WPX_MAX_DIMS)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%s has %d axes; 0 to %d are possible", name,
                    view->ndim, WPX_MAX_DIMS);
    if (view->device.kind != WPX_DEVICE_CPU &&
        (view->device.kind != WPX_DEVICE_CUDA || view->device.index < 0))
        return FAIL(error, WPX_ERROR_ARGUMENT, "%s must be on the CPU or on a numbered GPU", name);
    /* A complex number is aligned as its parts are. */
    size_t alignment = view->dtype >= WPX_COMPLEX64 ? size / 2 : size;
    bool aligned = (uintptr_t)view->data % alignment == 0;
    for (int i = 0; i < view->ndim; i++) {
        if (view->shape[i] < 0)
            return FAIL(error, WPX_ERROR_ARGUMENT, "%s has a negative length", name);
        aligned &= view->shape[i] < 2 || view->strides[i] % (int64_t)alignment == 0;
    }
    if (view_bytes(view) > 0 && !view->data)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%s has no data", name);
    if (view_bytes(view) > 0 && !aligned)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%s is not aligned to its %zu-byte elements", name,
                    size);
    return WPX_OK;
}

size_t view_bytes(const wpx_view *view)
{
    size_t bytes = dtype_size(view->dtype);
    for (int i = 0; i < view->ndim; i++)
        bytes = multiply_saturating(bytes, (size_t)view->shape[i]);
    return bytes;
}

void view_set_c_strides(wpx_view *view)
{
    size_t stride = dtype_size(view->dtype);
    for (int i = view->ndim - 1; i >= 0; i--) {
        view->strides[i] = (int64_t)stride;
        stride = multiply_saturating(stride, max_size((size_t)view->shape[i], 1));
    }
}

bool view_is_c_ordered(const wpx_view *view)
{
    size_t stride = dtype_size(view->dtype);
    for (int i = view->ndim - 1; i >= 0; i--) {
        if (view->shape[i] > 1 && view->strides[i] != (int64_t)stride)
            return false;
        stride = multiply_saturating(stride, (size_t)view->shape[i]);
    }
    return true;
}

void view_slot(const wpx_view *stack, size_t index, wpx_view *slot)
{
    *slot = (wpx_view){.device = stack->device, .dtype = stack->dtype, .ndim = stack->ndim - 1};
    if (stack->data)
        slot->data = (char *)stack->data + (int64_t)index * stack->strides[0];
    for (int i = 0; i < slot->ndim; i++) {
        slot->shape[i] = stack->shape[i + 1];
        slot->strides[i] = stack->strides[i + 1];
    }
}

shape_text view_shape_text(const wpx_view *view)
{
    shape_text shape = {"("};
    size_t length = 1;
    for (int i = 0; i < view->ndim; i++)
        length += (size_t)snprintf(shape.text + length, sizeof shape.text - length, "%s%" PRId64,
                                   i ? ", " : "", view->shape[i]);
    (void)snprintf(shape.text + length, sizeof shape.text - length, view->ndim == 1 ? ",)" : ")");
    return shape;
}
