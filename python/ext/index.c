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

/* Makes the index a list if the key is one. Until set_source_index, its `stop` holds the number of
 * values in a boolean key. */
static bool parse_list(PyObject *key, wpx_index *index, PyObject **positions)
{
    PyObject *found = call_helper(PY_FRAMEWORKS, "positions", "(O)", key), *bytes;
    bool ok = found && (found == Py_None || PyArg_ParseTuple(found, "SL", &bytes, &index->stop));
    if (ok && found != Py_None) {
        index->kind = WPX_INDEX_LIST;
        Py_XDECREF(*positions); /* the library refuses a second list */
        *positions = Py_NewRef(bytes);
    }
    Py_XDECREF(found);
    return ok;
}

static bool parse_index(PyObject *key, wpx_index *index, PyObject **positions)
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

    if (positions && !PyLong_Check(key) && PyObject_HasAttrString(key, "__len__") &&
        !parse_list(key, index, positions))
        return false;
    if (index->kind == WPX_INDEX_LIST)
        return true;

    /* To NumPy a bool is a mask, not 0 or 1. */
    index->kind = WPX_INDEX_INTEGER;
    if (!PyBool_Check(key) && parse_integer(key, &index->start))
        return true;
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError))
        return false;
    PyErr_Clear();
    return wrong_type(positions ? "an index must be an integer, a slice, a list, ... or None"
                                : "an index must be an integer, a slice, ... or None",
                      key);
}

bool parse_indices(PyObject *key, wpx_index indices[MAX_INDICES], size_t *count,
                   PyObject **positions)
{
    bool several = PyTuple_Check(key);
    Py_ssize_t length = several ? PyTuple_Size(key) : 1;
    if (length > MAX_INDICES) {
        PyErr_Format(PyExc_IndexError, "too many indices: %zd", length);
        return false;
    }
    for (Py_ssize_t i = 0; i < length; i++)
        if (!parse_index(several ? PyTuple_GetItem(key, i) : key, &indices[i], positions))
            return false;
    *count = (size_t)length;
    return true;
}

void set_source_index(wpx_source *source, const wpx_index *indices, size_t count,
                      PyObject *positions)
{
    source->index = indices;
    source->index_count = count;
    source->positions = positions ? (const void *)PyBytes_AsString(positions) : NULL;
    source->position_count = positions ? (size_t)PyBytes_Size(positions) / sizeof(int64_t) : 0;
    source->listed_axis_length = 0;
    for (size_t i = 0; i < count; i++)
        if (indices[i].kind == WPX_INDEX_LIST)
            source->listed_axis_length = indices[i].stop;
}

static PyObject *slice_part_object(int64_t value)
{
    return value == WPX_INDEX_OPEN ? Py_NewRef(Py_None) : PyLong_FromLongLong(value);
}

static PyObject *index_object(const wpx_index *index, PyObject *positions)
{
    if (index->kind == WPX_INDEX_LIST)
        return call_helper(PY_FRAMEWORKS, "index_list", "(OL)", positions, (long long)index->stop);
    if (index->kind == WPX_INDEX_INTEGER)
        return PyLong_FromLongLong(index->start);
    if (index->kind != WPX_INDEX_SLICE)
        return Py_NewRef(index->kind == WPX_INDEX_NEW_AXIS ? Py_None : Py_Ellipsis);
    return PyObject_CallFunction((PyObject *)&PySlice_Type, "NNN", slice_part_object(index->start),
                                 slice_part_object(index->stop), slice_part_object(index->step));
}

PyObject *index_tuple(const wpx_index *indices, size_t count, PyObject *positions)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = index_object(&indices[i], positions);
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
    if (!parse_indices(key, indices, &count, NULL))
        return NULL;

    wpx_array *part;
    wpx_error error;
    if (wpx_array_index(object->array, indices, count, &part, &error) != WPX_OK)
        return raise_error(&error);
    return new_array(part, object->route, object->read_only);
}
