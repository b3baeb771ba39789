/* The type warpix.Array. What needs NumPy is passed on to warpix._arrays. */
#include "core.h"

#include <structmember.h>

PyTypeObject *array_type;

static const wpx_view *view_of(PyObject *self)
{
    return wpx_array_view(((array_object *)self)->array);
}

bool same_device(wpx_device a, wpx_device b)
{
    return a.kind == b.kind && (a.kind == WPX_DEVICE_CPU || a.index == b.index);
}

bool is_empty(const wpx_view *view)
{
    for (int axis = 0; axis < view->ndim; axis++)
        if (view->shape[axis] == 0)
            return true;
    return false;
}

PyObject *integer_tuple(const int64_t *values, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);
        if (!value || PyTuple_SetItem(tuple, i, value) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *route_name(wpx_route route)
{
    static PyObject *names[WPX_ROUTE_HYBRID + 1];

    const char *name = wpx_route_name(route);
    if (!name)
        return Py_NewRef(Py_None);
    if (!names[route])
        names[route] = PyUnicode_InternFromString(name);
    return Py_XNewRef(names[route]);
}

PyObject *new_array(wpx_array *array, wpx_route route, bool read_only)
{
    array_object *object = (array_object *)PyType_GenericAlloc(array_type, 0);
    if (!object) {
        wpx_array_release(array);
        return NULL;
    }
    object->array = array;
    object->route = route;
    object->read_only = read_only;
    return (PyObject *)object;
}

wpx_array *copy_array(const wpx_array *array, wpx_device device)
{
    wpx_array *copy;
    wpx_error error;
    PyThreadState *thread = PyEval_SaveThread();
    wpx_status status = wpx_array_copy(array, device, &copy, &error);
    PyEval_RestoreThread(thread);
    if (status == WPX_OK)
        return copy;
    raise_error(&error);
    return NULL;
}

static void array_dealloc(PyObject *self)
{
    array_object *object = (array_object *)self;
    PyTypeObject *type = Py_TYPE(self);
    if (object->weak_references)
        PyObject_ClearWeakRefs(self);
    wpx_array_release(object->array);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *get_shape(PyObject *self, void *unused)
{
    (void)unused;
    return integer_tuple(view_of(self)->shape, view_of(self)->ndim);
}

static PyObject *get_ndim(PyObject *self, void *unused)
{
    (void)unused;
    return PyLong_FromLong(view_of(self)->ndim);
}

static size_t element_count(const wpx_view *view)
{
    size_t count = 1;
    for (int axis = 0; axis < view->ndim; axis++)
        count *= (size_t)view->shape[axis];
    return count;
}

static PyObject *get_size(PyObject *self, void *unused)
{
    (void)unused;
    return PyLong_FromSize_t(element_count(view_of(self)));
}

static PyObject *get_nbytes(PyObject *self, void *unused)
{
    (void)unused;
    return PyLong_FromSize_t(element_count(view_of(self)) * wpx_dtype_size(view_of(self)->dtype));
}

static PyObject *get_dtype(PyObject *self, void *unused)
{
    (void)unused;
    return call_helper(PY_ARRAYS, "dtype_object", "(s)", wpx_dtype_name(view_of(self)->dtype));
}

static PyObject *get_device(PyObject *self, void *unused)
{
    (void)unused;
    return device_name(view_of(self)->device);
}

static PyObject *get_route(PyObject *self, void *unused)
{
    (void)unused;
    return route_name(((array_object *)self)->route);
}

static Py_ssize_t array_length(PyObject *self)
{
    if (view_of(self)->ndim > 0)
        return (Py_ssize_t)view_of(self)->shape[0];
    PyErr_SetString(PyExc_TypeError, "an array without axes has no length");
    return -1;
}

static PyObject *array_iter(PyObject *self)
{
    return call_helper(PY_ARRAYS, "iterate", "(O)", self);
}

static PyObject *array_repr(PyObject *self)
{
    PyObject *shape = get_shape(self, NULL);
    PyObject *device = shape ? get_device(self, NULL) : NULL;
    PyObject *route = device ? get_route(self, NULL) : NULL;
    PyObject *text =
        route ? PyUnicode_FromFormat("warpix.Array(shape=%R, dtype=%s, device=%R, route=%R)", shape,
                                     wpx_dtype_name(view_of(self)->dtype), device, route)
              : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(device);
    Py_XDECREF(route);
    return text;
}

static PyObject *array_numpy(PyObject *self, PyObject *unused)
{
    (void)unused;
    return call_helper(PY_ARRAYS, "to_numpy", "(O)", self);
}

static PyObject *array_array(PyObject *self, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None, *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO:__array__", names, &dtype, &copy))
        return NULL;
    return call_helper(PY_ARRAYS, "convert", "(OOO)", self, dtype, copy);
}

static PyObject *array_reduce(PyObject *self, PyObject *unused)
{
    (void)unused;
    return call_helper(PY_ARRAYS, "reduce", "(O)", self);
}

static PyObject *array_png(PyObject *self, PyObject *unused)
{
    (void)unused;
    return call_helper(PY_ARRAYS, "picture", "(O)", self);
}

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The length of each axis.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"nbytes", get_nbytes, NULL, "The bytes that the elements take.", NULL},
    {"dtype", get_dtype, NULL, "The NumPy dtype.", NULL},
    {"device", get_device, NULL, "'cpu', or 'cuda:N'.", NULL},
    {"route", get_route, NULL, "What decoded it: 'gpu', 'cpu', 'hybrid', or None.", NULL},
    {"__cuda_array_interface__", array_cuda_interface, NULL, "On GPU arrays only.", NULL},
    {0},
};

#define WITH_KEYWORDS(function)                                                                    \
    (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

static PyMethodDef methods[] = {
    {"numpy", array_numpy, METH_NOARGS,
     "numpy($self, /)\n--\n\nA NumPy array: a view of a CPU array, a copy of a GPU array."},
    {"to_texture", WITH_KEYWORDS(array_to_texture),
     "to_texture($self, /, *, filter='nearest', address='clamp', normalized=False)\n--\n\n"
     "Copy a GPU array of the shape (H, W) or (H, W, C), with 1, 2 or 4 channels, to a Texture."},
    {"__array__", WITH_KEYWORDS(array_array),
     "__array__($self, /, dtype=None, copy=None)\n--\n\nNumPy's conversion protocol."},
    {"__dlpack__", WITH_KEYWORDS(array_dlpack),
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"
     "A DLPack capsule for a consumer that works on `stream`."},
    {"__dlpack_device__", array_dlpack_device, METH_NOARGS,
     "__dlpack_device__($self, /)\n--\n\nDLPack's device type and index."},
    {"__reduce__", array_reduce, METH_NOARGS, NULL},
    {"_repr_png_", array_png, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(array_object, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Finished pixels in GPU or host memory.\n\n"
                "Made by read(), read_batch() and asarray(). Other libraries take it without a\n"
                "copy through DLPack or the CUDA array interface. Basic indexing gives views."},
    {Py_tp_dealloc, (void *)array_dealloc},
    {Py_tp_repr, (void *)array_repr},
    {Py_tp_iter, (void *)array_iter},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {Py_mp_length, (void *)array_length},
    {Py_mp_subscript, (void *)array_subscript},
    {0},
};

PyType_Spec array_spec = {
    .name = "warpix.Array",
    .basicsize = sizeof(array_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
