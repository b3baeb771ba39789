/* An open wpx_file, its counts and its tags.
 *
 * A capsule owns the file and the bytes that it reads from. The handle holds that capsule until it
 * is closed, and so does each call that is under way: the last of them releases the file. */
#include "options.h"

typedef struct handle_object {
    PyObject base;
    PyObject *capsule; /* NULL once closed */
    PyObject *name;
    wpx_device gpu;
    shared_text description;
} handle_object;

PyTypeObject *handle_type;

static void release_file(PyObject *capsule)
{
    wpx_file *file = PyCapsule_GetPointer(capsule, NULL);
    /* It may wait for a request, and that for a callback. */
    PyThreadState *thread = PyEval_SaveThread();
    wpx_file_release(file);
    PyEval_RestoreThread(thread);
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *hold_file(PyObject *handle, wpx_file **file)
{
    const handle_object *object = (handle_object *)handle;
    if (!object->capsule) {
        PyErr_Format(PyExc_ValueError, "%U: the file is closed", object->name);
        return NULL;
    }
    *file = PyCapsule_GetPointer(object->capsule, NULL);
    return Py_NewRef(object->capsule);
}

wpx_device handle_gpu(PyObject *handle)
{
    return ((handle_object *)handle)->gpu;
}

shared_text *handle_description(PyObject *handle)
{
    return &((handle_object *)handle)->description;
}

/* Opens one source, or a sequence of `count` if that is not 0. */
static PyObject *new_handle(const wpx_source *source, size_t count, PyObject *owner, PyObject *name,
                            bool salvage)
{
    wpx_file *file;
    wpx_error error;
    PyThreadState *thread = release_for_query();
    wpx_status status = count ? wpx_open_sequence(source, count, salvage, &file, &error)
                              : wpx_open(source, salvage, &file, &error);
    PyEval_RestoreThread(thread);
    bool interrupted = PyErr_Occurred() != NULL;
    if (status != WPX_OK)
        return interrupted ? NULL : raise_object(blame_reader(owner, source_error(source, &error)));

    PyObject *capsule = interrupted ? NULL : PyCapsule_New(file, NULL, release_file);
    if (!capsule) {
        wpx_file_release(file);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_XNewRef(owner));
    handle_object *handle = (handle_object *)PyType_GenericAlloc(handle_type, 0);
    if (!handle) {
        Py_DECREF(capsule);
        return NULL;
    }
    handle->capsule = capsule;
    handle->gpu = source->data_device;
    handle->name = Py_NewRef(name);
    return (PyObject *)handle;
}

static const char LIST_NAME[] = "warpix.sources";

static void free_list(PyObject *capsule)
{
    source_list *list = PyCapsule_GetPointer(capsule, LIST_NAME);
    free_sources(list);
    PyMem_Free(list);
}

/* The file keeps the gathered sources, since it opens them only when it reads them. */
static PyObject *open_sequence(PyObject *sources, PyObject *name, bool salvage, bool strict,
                               PyObject *limits, PyObject *storage_options)
{
    source_list *list = PyMem_Calloc(1, sizeof *list);
    if (!list)
        return PyErr_NoMemory();
    PyObject *owner = PyCapsule_New(list, LIST_NAME, free_list);
    if (!owner) {
        PyMem_Free(list);
        return NULL;
    }
    *list = (source_list){.wants_parts = true, .storage_options = storage_options};
    bool ok = gather_sources(sources, list) && (!list->failures || raise_first(list->failures)) &&
              set_file_limits(limits, list);
    for (size_t i = 0; i < list->count; i++)
        list->sources[i].strict = strict;
    PyObject *handle = ok ? new_handle(list->sources, list->count, owner, name, salvage) : NULL;
    Py_DECREF(owner);
    return handle;
}

PyObject *core_open(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *source, *name, *given_salvage, *limits, *storage_options;
    bool salvage, strict;
    if (!PyArg_ParseTuple(args, "OUOOO", &source, &name, &given_salvage, &limits,
                          &storage_options) ||
        !parse_salvage(given_salvage, &salvage, &strict))
        return NULL;

    if (PyTuple_Check(source) && PyTuple_Size(source) > 0)
        return open_sequence(source, name, salvage, strict, limits, storage_options);
    source_list list = {.wants_parts = true, .storage_options = storage_options};
    PyObject *handle = NULL;
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (text && gather_source(source, &list) && set_file_limits(limits, &list)) {
        list.sources->name = text;
        list.sources->strict = strict;
        handle = new_handle(list.sources, 0, list.owners[0], name, salvage);
    }
    free_sources(&list);
    return handle;
}

static void handle_dealloc(PyObject *self)
{
    handle_object *handle = (handle_object *)self;
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF(handle->capsule);
    Py_XDECREF(handle->name);
    Py_XDECREF(handle->description.object);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *handle_close(PyObject *self, PyObject *unused)
{
    (void)unused;
    Py_CLEAR(((handle_object *)self)->description.object);
    Py_CLEAR(((handle_object *)self)->capsule);
    return Py_NewRef(Py_None);
}

static PyObject *handle_check(PyObject *self, PyObject *unused)
{
    (void)unused;
    wpx_file *file;
    PyObject *hold = hold_file(self, &file);
    Py_XDECREF(hold);
    return hold ? Py_NewRef(Py_None) : NULL;
}

static PyObject *handle_closed(PyObject *self, void *unused)
{
    (void)unused;
    return PyBool_FromLong(!((handle_object *)self)->capsule);
}

bool begin_query(PyObject *handle, file_query *query)
{
    query->hold = hold_file(handle, &query->file);
    if (query->hold)
        query->thread = release_for_query();
    return query->hold != NULL;
}

bool answered(file_query *query, wpx_status status)
{
    PyEval_RestoreThread(query->thread);
    if (PyErr_Occurred())
        return false;
    if (status != WPX_OK)
        raise_object(blame_reader(query->hold, error_object(&query->error, true)));
    return status == WPX_OK;
}

PyObject *end_query(file_query *query, PyObject *result)
{
    Py_DECREF(query->hold);
    return result;
}

static PyObject *handle_version(PyObject *self, PyObject *unused)
{
    (void)unused;
    file_query query;
    if (!begin_query(self, &query))
        return NULL;
    const char *version;
    bool ok = answered(&query, wpx_file_probe_version(query.file, &version, &query.error));
    return end_query(&query, ok ? PyBytes_FromString(version) : NULL);
}

static PyObject *handle_page_count(PyObject *self, PyObject *unused)
{
    (void)unused;
    file_query query;
    if (!begin_query(self, &query))
        return NULL;
    uint64_t count;
    bool ok = answered(&query, wpx_file_page_count(query.file, &count, &query.error));
    return end_query(&query, ok ? PyLong_FromUnsignedLongLong(count) : NULL);
}

static PyObject *handle_series_count(PyObject *self, PyObject *unused)
{
    (void)unused;
    file_query query;
    if (!begin_query(self, &query))
        return NULL;
    size_t count;
    bool ok = answered(&query, wpx_file_series_count(query.file, &count, &query.error));
    return end_query(&query, ok ? PyLong_FromSize_t(count) : NULL);
}

static PyObject *handle_tag_count(PyObject *self, PyObject *number)
{
    int64_t page;
    file_query query;
    if (!parse_integer(number, &page) || !begin_query(self, &query))
        return NULL;
    size_t count;
    bool ok = answered(&query, wpx_tag_count(query.file, page, &count, &query.error));
    return end_query(&query, ok ? PyLong_FromSize_t(count) : NULL);
}

static PyObject *handle_tag(PyObject *self, PyObject *args)
{
    long long page;
    Py_ssize_t position;
    file_query query;
    if (!PyArg_ParseTuple(args, "Ln", &page, &position) || !begin_query(self, &query))
        return NULL;
    wpx_tag tag = WPX_INIT(wpx_tag);
    bool ok = answered(&query, wpx_tag_at(query.file, page, (size_t)position, &tag, &query.error));
    return end_query(&query, ok ? Py_BuildValue("iiz", tag.code, tag.type, tag.name) : NULL);
}

static PyObject *read_tag(file_query *query, int64_t page, size_t position, uint64_t size)
{
    PyObject *bytes = size > PY_SSIZE_T_MAX ? PyErr_NoMemory()
                                            : PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    if (!bytes)
        return NULL;
    char *values = PyBytes_AsString(bytes);
    query->thread = release_for_query();
    if (!answered(query, wpx_tag_read(query->file, page, position, values, &query->error)))
        Py_CLEAR(bytes);
    return bytes;
}

static PyObject *handle_tag_bytes(PyObject *self, PyObject *args)
{
    long long page;
    Py_ssize_t position;
    file_query query;
    if (!PyArg_ParseTuple(args, "Ln", &page, &position) || !begin_query(self, &query))
        return NULL;
    wpx_tag tag = WPX_INIT(wpx_tag);
    bool ok = answered(&query, wpx_tag_at(query.file, page, (size_t)position, &tag, &query.error));
    return end_query(&query, ok ? read_tag(&query, page, (size_t)position, tag.bytes) : NULL);
}

static PyMethodDef methods[] = {
    {"close", handle_close, METH_NOARGS, NULL},
    {"check", handle_check, METH_NOARGS, NULL},
    {"version", handle_version, METH_NOARGS, NULL},
    {"page_count", handle_page_count, METH_NOARGS, NULL},
    {"series_count", handle_series_count, METH_NOARGS, NULL},
    {"tag_count", handle_tag_count, METH_O, NULL},
    {"tag", handle_tag, METH_VARARGS, NULL},
    {"tag_bytes", handle_tag_bytes, METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {{"closed", handle_closed, NULL, NULL, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)handle_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {0},
};

PyType_Spec handle_spec = {
    .name = "warpix._core.Handle",
    .basicsize = sizeof(handle_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
