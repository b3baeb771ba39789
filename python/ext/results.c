/* A wpx_batch as a Python sequence, which makes each Array on first access. warpix.Batch wraps it.
 */
#include "core.h"

typedef struct results_object {
    PyObject base;
    wpx_batch *batch;
    PyObject **arrays; /* NULL until the first access; then NULL for those not yet made */
} results_object;

PyTypeObject *results_type;

PyObject *new_results(wpx_batch *batch)
{
    results_object *results = (results_object *)PyType_GenericAlloc(results_type, 0);
    if (results)
        results->batch = batch;
    else
        wpx_batch_free(batch);
    return (PyObject *)results;
}

static Py_ssize_t results_length(PyObject *self)
{
    return (Py_ssize_t)wpx_batch_count(((results_object *)self)->batch);
}

static void results_dealloc(PyObject *self)
{
    results_object *results = (results_object *)self;
    PyTypeObject *type = Py_TYPE(self);
    Py_ssize_t made = results->arrays ? results_length(self) : 0;
    for (Py_ssize_t i = 0; i < made; i++)
        Py_XDECREF(results->arrays[i]);
    PyMem_Free((void *)results->arrays);
    wpx_batch_free(results->batch);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *results_item(PyObject *self, Py_ssize_t index)
{
    results_object *results = (results_object *)self;
    Py_ssize_t count = results_length(self);
    if (index < 0 || index >= count)
        return PyErr_Format(PyExc_IndexError, "batch index out of range");
    if (wpx_batch_error(results->batch, (size_t)index))
        return Py_NewRef(Py_None);

    if (!results->arrays)
        results->arrays = (PyObject **)PyMem_Calloc((size_t)count, sizeof(PyObject *));
    if (!results->arrays)
        return PyErr_NoMemory();
    if (!results->arrays[index]) {
        wpx_array *array;
        wpx_error error;
        if (wpx_batch_array(results->batch, (size_t)index, &array, &error) != WPX_OK)
            return raise_error(&error);
        results->arrays[index] =
            new_array(array, wpx_batch_route(results->batch, (size_t)index), false);
    }
    return Py_XNewRef(results->arrays[index]);
}

static PyObject *results_routes(PyObject *self, PyObject *unused)
{
    (void)unused;
    const wpx_batch *batch = ((results_object *)self)->batch;
    Py_ssize_t count = results_length(self);
    PyObject *routes = PyList_New(count);
    for (Py_ssize_t i = 0; routes && i < count; i++) {
        PyObject *name = route_name(wpx_batch_route(batch, (size_t)i));
        if (!name || PyList_SetItem(routes, i, name) != 0)
            Py_CLEAR(routes);
    }
    return routes;
}

static PyObject *results_stacked(PyObject *self, PyObject *unused)
{
    (void)unused;
    wpx_array *array;
    wpx_error error;
    if (wpx_batch_stacked(((results_object *)self)->batch, &array, &error) != WPX_OK)
        return raise_error(&error);
    return new_array(array, wpx_array_route(array), false);
}

/* A wpx_geometry for each image, whose struct_size is 0 where there is none. */
static PyObject *results_geometry(PyObject *self, PyObject *unused)
{
    (void)unused;
    Py_ssize_t count = results_length(self);
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(wpx_geometry));
    wpx_geometry *all = bytes ? (wpx_geometry *)PyBytes_AsString(bytes) : NULL;
    for (Py_ssize_t i = 0; all && i < count; i++) {
        all[i].struct_size = sizeof *all;
        if (wpx_batch_geometry(((results_object *)self)->batch, (size_t)i, &all[i], NULL) != WPX_OK)
            all[i] = (wpx_geometry){0};
    }
    return bytes;
}

/* Nothing else has seen the results yet. */
static PyObject *results_download(PyObject *self, PyObject *unused)
{
    (void)unused;
    wpx_error error;
    PyThreadState *thread = PyEval_SaveThread();
    wpx_status status = wpx_batch_download(((results_object *)self)->batch, &error);
    PyEval_RestoreThread(thread);
    return status == WPX_OK ? Py_NewRef(Py_None) : raise_error(&error);
}

static PyMethodDef methods[] = {
    {"download", results_download, METH_NOARGS, NULL},
    {"geometry", results_geometry, METH_NOARGS, NULL},
    {"routes", results_routes, METH_NOARGS, NULL},
    {"stacked", results_stacked, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)results_dealloc}, {Py_tp_methods, methods},
    {Py_sq_length, (void *)results_length},   {Py_sq_item, (void *)results_item},
    {Py_tp_iter, (void *)PySeqIter_New},      {0},
};

PyType_Spec results_spec = {
    .name = "warpix._core.Results",
    .basicsize = sizeof(results_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
