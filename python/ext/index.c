/* array[key]: Python's index objects to wpx_index. */
#include "core.h"

bool parse_integer(PyObject *object, int64_t *value)
{
    Py_ssize_t clamped = PyNumber_AsSsize_t(object, NULL);
    *value = clamped == WPX_INDEX_OPEN ? clamped + 1 : clamped;
    return clamped != -1 || !PyErr_Occurred();
}

static bool parse_slice_part(PyObject *slice, const char *name, int64_t *value)
{
    PyObject *part = PyObject_GetAttrString(slice, name);
    *value = WPX_INDEX_OPEN;
    bool ok = part && (part == Py_None || parse_integer(part, value));
    Py_XDECREF(part);
    return ok;
}

static bool parse_index(PyObject *key, wpx_index *index)
{
    *index = (wpx_index){.kind = WPX_INDEX_SLICE};
    if (PySlice_Check(key))
        return parse_slice_part(key, "start", &index->start) &&
               parse_slice_part(key, "stop", &index->stop) &&
               parse_slice_part(key, "step", &index->step);
    if (key == Py_Ellipsis || key == Py_None) {
        index->kind = key == Py_None ? WPX_INDEX_NEW_AXIS : WPX_INDEX_ELLIPSIS;
        return true;
    }

    /* To NumPy a bool is a mask, not 0 or 1. */
    index->kind = WPX_INDEX_INTEGER;
    if (!PyBool_Check(key) && parse_integer(key, &index->start))
        return true;
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError))
        return false;
    PyErr_Clear();
    return wrong_type("an index must be an integer, a slice, ... or None", key);
}

bool parse_indices(PyObject *key, wpx_index indices[MAX_INDICES], size_t *count)
{
    bool several = PyTuple_Check(key);
    Py_ssize_t length = several ? PyTuple_Size(key) : 1;
    if (length > MAX_INDICES) {
        PyErr_Format(PyExc_IndexError, "too many indices: %zd", length);
        return false;
    }
    for (Py_ssize_t i = 0; i < length; i++)
        if (!parse_index(several ? PyTuple_GetItem(key, i) : key, &indices[i]))
            return false;
    *count = (size_t)length;
    return true;
}

static PyObject *slice_part_object(int64_t value)
{
    return value == WPX_INDEX_OPEN ? Py_NewRef(Py_None) : PyLong_FromLongLong(value);
}

static PyObject *index_object(const wpx_index *index)
{
    if (index->kind == WPX_INDEX_INTEGER)
        return PyLong_FromLongLong(index->start);
    if (index->kind != WPX_INDEX_SLICE)
        return Py_NewRef(index->kind == WPX_INDEX_NEW_AXIS ? Py_None : Py_Ellipsis);
    return PyObject_CallFunction((PyObject *)&PySlice_Type, "NNN", slice_part_object(index->start),
                                 slice_part_object(index->stop), slice_part_object(index->step));
}

PyObject *index_tuple(const wpx_index *indices, size_t count)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = index_object(&indices[i]);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *array_subscript(PyObject *self, PyObject *key)
{
    const array_object *object = (array_object *)self;
    wpx_index indices[MAX_INDICES];
    size_t count;
    if (!parse_indices(key, indices, &count))
        return NULL;

    wpx_array *part;
    wpx_error error;
    if (wpx_array_index(object->array, indices, count, &part, &error) != WPX_OK)
        return raise_error(&error);
    return new_array(part, object->route, object->read_only);
}
