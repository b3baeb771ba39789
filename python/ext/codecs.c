/* The decode_chunk callback, which asks warpix._codecs. */
#include "core.h"

#include <stdio.h>
#include <string.h>

typedef struct chunk_call {
    const wpx_foreign_chunk *chunk;
    wpx_error *error;
    wpx_status status;
} chunk_call;

/* `rows` holds the pixels in C order. */
static bool store_rows(PyObject *rows, const wpx_view *to)
{
    size_t size = (size_t)(to->shape[1] * to->strides[1]);
    const char *from = PyBytes_AsString(rows);
    if (from && (size_t)PyBytes_Size(rows) != size * (size_t)to->shape[0]) {
        PyErr_SetString(PyExc_ValueError, "the decoded pixels have another size");
        return false;
    }
    for (int64_t row = 0; from && row < to->shape[0]; row++)
        memcpy((char *)to->data + row * to->strides[0], from + (size_t)row * size, size);
    return from != NULL;
}

/* Python gets copies, since an exception's frames could keep a view of the library's memory. */
static void decode_with_gil(void *argument)
{
    chunk_call *call = argument;
    const wpx_foreign_chunk *it = call->chunk;
    PyObject *refusal = call_helper(PY_CODECS, "refusal", "(i)", it->compression), *rows = NULL;
    const char *text =
        refusal && refusal != Py_None ? PyUnicode_AsUTF8AndSize(refusal, NULL) : NULL;
    if (text) {
        snprintf(call->error->message, sizeof call->error->message, "%s", text);
    } else if (refusal == Py_None && it->data) {
        rows = call_helper(PY_CODECS, "decode", "(i(iii)y#(LL)Ns)", it->compression,
                           it->parameters[0], it->parameters[1], it->parameters[2], it->data,
                           (Py_ssize_t)it->size, (long long)it->height, (long long)it->width,
                           integer_tuple(it->pixels.shape, 3), wpx_dtype_name(it->pixels.dtype));
        if (rows)
            store_rows(rows, &it->pixels);
    }
    call->status = text ? WPX_ERROR_UNSUPPORTED : WPX_OK;
    if (PyErr_Occurred()) {
        call->status =
            PyErr_ExceptionMatches(PyExc_MemoryError) ? WPX_ERROR_MEMORY : WPX_ERROR_CORRUPT;
        Py_XDECREF(report_exception(NULL, call->error));
    }
    Py_XDECREF(refusal);
    Py_XDECREF(rows);
}

wpx_status decode_by_imagecodecs(void *user, const wpx_foreign_chunk *chunk, wpx_error *error)
{
    (void)user;
    chunk_call call = {chunk, error, WPX_ERROR_UNSUPPORTED};
    with_gil(decode_with_gil, &call, error);
    return call.status;
}
