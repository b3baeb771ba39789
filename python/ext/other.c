/* The option `other`: the library's question to warpix._other, and its answers. */
#include "core.h"

static PyObject *file_contents(size_t count, wpx_other *const *files)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *bytes = PyBytes_FromStringAndSize(files[i]->data, (Py_ssize_t)files[i]->size);
        if (!bytes || PyList_SetItem(list, (Py_ssize_t)i, bytes) != 0)
            Py_CLEAR(list);
    }
    return list;
}

bool keep_cause(other_decoder *decoder, size_t index, PyObject *exception)
{
    if (!decoder->causes)
        decoder->causes = PyDict_New();
    PyObject *key = decoder->causes ? PyLong_FromSize_t(index) : NULL;
    bool ok = key && PyDict_SetItem(decoder->causes, key, exception) == 0;
    Py_XDECREF(key);
    return ok;
}

static bool take_answer(other_decoder *decoder, PyObject *answer, wpx_other *file)
{
    if (PyObject_TypeCheck(answer, array_type)) {
        file->pixels = *wpx_array_view(((array_object *)answer)->array);
        return true;
    }
    if (answer == Py_None)
        return true;
    file->data = NULL; /* the library must not read the file in its place */
    return keep_cause(decoder, file->index, answer);
}

bool ask_other(other_decoder *decoder, const wpx_read_options *options, size_t count,
               wpx_other *const *files)
{
    Py_CLEAR(decoder->answers);
    decoder->answers = call_helper(
        PY_OTHER, "decode_all", "(ONOOK)", decoder->function, file_contents(count, files),
        options->orient ? Py_True : Py_False,
        options->mode == WPX_MODE_RGBA || options->has_background ? Py_True : Py_False,
        (unsigned long long)(options->max_pixels ? options->max_pixels : WPX_DEFAULT_MAX_PIXELS));
    bool ok = decoder->answers != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        PyObject *answer = PyList_GetItem(decoder->answers, (Py_ssize_t)i);
        ok = answer && take_answer(decoder, answer, files[i]);
    }
    return ok;
}

PyObject *blame_other(const other_decoder *decoder, size_t index, PyObject *exception)
{
    if (!exception || !decoder->causes)
        return exception;
    return call_helper(PY_OTHER, "with_cause", "(NOn)", exception, decoder->causes,
                       (Py_ssize_t)index);
}

void free_other(other_decoder *decoder)
{
    Py_XDECREF(decoder->answers);
    Py_XDECREF(decoder->causes);
}
