/* A wpx_writer. warpix.TiffWriter wraps it, and lets one thread at a time in. */
#include "write.h"

typedef struct writer_object {
    PyObject base;
    wpx_writer *writer; /* NULL once it has ended, and during a call */
    PyObject *path;
    void *stream;
    signal_watch watch;
} writer_object;

PyTypeObject *writer_type;

static bool parse_shape(PyObject *tuple, int64_t shape[WPX_MAX_DIMS])
{
    if (PyTuple_Size(tuple) > WPX_MAX_DIMS) {
        PyErr_Format(PyExc_ValueError, "shape has %zd axes; the most is %d", PyTuple_Size(tuple),
                     WPX_MAX_DIMS);
        return false;
    }
    for (Py_ssize_t axis = 0; axis < PyTuple_Size(tuple); axis++) {
        PyObject *length = PyTuple_GetItem(tuple, axis);
        shape[axis] = WPX_GROWING;
        if (length != Py_None && !parse_number(length, "shape must hold integers", &shape[axis]))
            return false;
    }
    return true;
}

PyObject *core_open_writer(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *path, *sizes, *name, *dict;
    int64_t shape[WPX_MAX_DIMS];
    if (!PyArg_ParseTuple(args, "SO!UO!", &path, &PyTuple_Type, &sizes, &name, &PyDict_Type,
                          &dict) ||
        !parse_shape(sizes, shape))
        return NULL;
    wpx_dtype dtype = dtype_by_name(name);
    if (dtype == WPX_DTYPE_DEFAULT)
        return PyErr_Format(PyExc_TypeError, "a TIFF cannot hold the dtype %U", name);

    write_settings settings = {0};
    writer_object *self = parse_settings(dict, &settings)
                              ? (writer_object *)PyType_GenericAlloc(writer_type, 0)
                              : NULL;
    if (self) {
        const char *text = PyBytes_AsString(path);
        int ndim = (int)PyTuple_Size(sizes);
        self->path = Py_NewRef(path);
        self->stream = settings.options.stream;
        settings.options.user = &self->watch;

        wpx_writer *writer = NULL;
        wpx_error error;
        begin_watch(&self->watch);
        wpx_status status =
            wpx_writer_open(text, ndim, shape, dtype, &settings.options, &writer, &error);
        self->writer = status == WPX_OK ? writer : NULL;
        if (!write_succeeded(&self->watch, status, &error, text) || !warn_of_settings(&settings))
            Py_CLEAR(self);
    }
    free_settings(&settings);
    return (PyObject *)self;
}

/* The caller then owns it, so that a signal handler cannot free it under his call. */
static wpx_writer *take_writer(writer_object *self)
{
    wpx_writer *writer = self->writer;
    self->writer = NULL;
    if (!writer)
        PyErr_SetString(PyExc_ValueError, "the TiffWriter has failed, and takes no more");
    return writer;
}

/* A block that does not fit leaves the writer as it was. Any other failure ends it. */
static bool append(writer_object *self, const wpx_view *block, bool to_mask)
{
    wpx_writer *writer = take_writer(self);
    if (!writer)
        return false;
    wpx_error error;
    begin_watch(&self->watch);
    wpx_status status =
        (to_mask ? wpx_writer_append_mask : wpx_writer_append)(writer, block, &error);
    bool goes_on = status == WPX_OK || status == WPX_ERROR_ARGUMENT;
    if (!goes_on)
        wpx_writer_abort(writer);
    bool ok = write_succeeded(&self->watch, status, &error, PyBytes_AsString(self->path));
    self->writer = goes_on ? writer : NULL;
    return ok;
}

static PyObject *append_object(PyObject *object, PyObject *block, bool to_mask)
{
    writer_object *self = (writer_object *)object;
    image_list list = {.held = {.stream = self->stream}};
    bool ok = gather_image(block, &list) && append(self, list.views, to_mask);
    free_images(&list);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *writer_append(PyObject *object, PyObject *block)
{
    return append_object(object, block, false);
}

static PyObject *writer_append_mask(PyObject *object, PyObject *rows)
{
    return append_object(object, rows, true);
}

static PyObject *writer_finish(PyObject *object, PyObject *unused)
{
    (void)unused;
    writer_object *self = (writer_object *)object;
    wpx_writer *writer = take_writer(self);
    if (!writer)
        return NULL;
    wpx_error error;
    begin_watch(&self->watch);
    wpx_status status = wpx_writer_finish(writer, NULL, &error);
    bool ok = write_succeeded(&self->watch, status, &error, PyBytes_AsString(self->path));
    return ok ? Py_NewRef(Py_None) : NULL;
}

static void abandon(writer_object *self)
{
    wpx_writer *writer = self->writer;
    self->writer = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    wpx_writer_abort(writer);
    PyEval_RestoreThread(thread);
}

static PyObject *writer_abort(PyObject *object, PyObject *unused)
{
    (void)unused;
    abandon((writer_object *)object);
    return Py_NewRef(Py_None);
}

static void writer_dealloc(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    abandon((writer_object *)object);
    Py_XDECREF(((writer_object *)object)->path);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {
    {"append", writer_append, METH_O, NULL},
    {"append_mask", writer_append_mask, METH_O, NULL},
    {"finish", writer_finish, METH_NOARGS, NULL},
    {"abort", writer_abort, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)writer_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec writer_spec = {
    .name = "warpix._core.Writer",
    .basicsize = sizeof(writer_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
