/* How NumPy, the array interfaces and DLPack spell each dtype. */
#include "core.h"

#include "dlpack.h"

#include <string.h>

/* The array interfaces have no bfloat16; "<V2" is what ml_dtypes and PyTorch put there. */
static const struct {
    const char *typestr;
    uint8_t code;
} spellings[] = {
    [WPX_UINT8] = {"|u1", DL_UINT},          [WPX_INT8] = {"|i1", DL_INT},
    [WPX_UINT16] = {"<u2", DL_UINT},         [WPX_INT16] = {"<i2", DL_INT},
    [WPX_UINT32] = {"<u4", DL_UINT},         [WPX_INT32] = {"<i4", DL_INT},
    [WPX_UINT64] = {"<u8", DL_UINT},         [WPX_INT64] = {"<i8", DL_INT},
    [WPX_FLOAT16] = {"<f2", DL_FLOAT},       [WPX_BFLOAT16] = {"<V2", DL_BFLOAT},
    [WPX_FLOAT32] = {"<f4", DL_FLOAT},       [WPX_FLOAT64] = {"<f8", DL_FLOAT},
    [WPX_BOOL] = {"|b1", DL_BOOL},           [WPX_COMPLEX64] = {"<c8", DL_COMPLEX},
    [WPX_COMPLEX128] = {"<c16", DL_COMPLEX},
};

enum { DTYPE_END = sizeof spellings / sizeof *spellings };

const char *dtype_typestr(wpx_dtype dtype)
{
    return spellings[dtype].typestr;
}

uint8_t dtype_dlpack_code(wpx_dtype dtype)
{
    return spellings[dtype].code;
}

wpx_dtype dtype_by_name(PyObject *name)
{
    for (int dtype = WPX_UINT8; dtype < DTYPE_END; dtype++)
        if (PyUnicode_CompareWithASCIIString(name, wpx_dtype_name((wpx_dtype)dtype)) == 0)
            return (wpx_dtype)dtype;
    return WPX_DTYPE_DEFAULT;
}

wpx_dtype dtype_by_typestr(const char *typestr)
{
    for (int dtype = WPX_UINT8; dtype < DTYPE_END && typestr[0]; dtype++) {
        const char *ours = spellings[dtype].typestr;
        bool order_fits = ours[0] == '|' || typestr[0] == '<' || typestr[0] == '=';
        if (order_fits && strcmp(typestr + 1, ours + 1) == 0)
            return (wpx_dtype)dtype;
    }
    return WPX_DTYPE_DEFAULT;
}

wpx_dtype dtype_by_dlpack(uint8_t code, uint8_t bits)
{
    for (int dtype = WPX_UINT8; dtype < DTYPE_END; dtype++)
        if (spellings[dtype].code == code && wpx_dtype_size((wpx_dtype)dtype) * 8 == bits)
            return (wpx_dtype)dtype;
    return WPX_DTYPE_DEFAULT;
}
