/* The base of warpix.Series and warpix.Page: a handle, and which part of its file is meant. Being
 * a C type, it becomes a source without entering Python code. */
#include "options.h"

#include <string.h>

typedef struct part_object {
    PyObject base;
    PyObject *handle;
    wpx_source source; /* but for its file */
} part_object;

PyTypeObject *part_type;

static int part_init(PyObject *self, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    PyObject *handle, *squeeze, *series, *level, *page;
    wpx_source source = WPX_INIT(wpx_source);
    bool drop_axes;
    int mask;
    if (!PyArg_ParseTuple(args, "O!OOOOp", handle_type, &handle, &squeeze, &series, &level, &page,
                          &mask) ||
        !parse_flag(squeeze, "squeeze must be True or False", &drop_axes) ||
        !select_part(series, level, Py_None, page, &source))
        return -1;
    source.keep_axes = !drop_axes;
    source.mask = mask;

    part_object *part = (part_object *)self;
    PyObject *previous = part->handle;
    part->handle = Py_NewRef(handle);
    part->source = source;
    Py_XDECREF(previous);
    return 0;
}

static void part_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF(((part_object *)self)->handle);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

/* Borrowed. */
static PyObject *handle_of(PyObject *object, wpx_source *source)
{
    const part_object *part = (part_object *)object;
    bool is_part = PyObject_TypeCheck(object, part_type) && part->handle;
    if (!is_part) {
        raise_type_error("expected what open() gives", object);
        return NULL;
    }
    *source = part->source;
    return part->handle;
}

PyObject *hold_part(PyObject *part, wpx_source *source, wpx_device *gpu)
{
    PyObject *handle = handle_of(part, source);
    if (handle && gpu->kind != WPX_DEVICE_CUDA)
        *gpu = handle_gpu(handle);
    return handle ? hold_file(handle, &source->file) : NULL;
}

const wpx_source *part_numbers(PyObject *part)
{
    return &((part_object *)part)->source;
}

static bool begin_part_query(PyObject *part, wpx_source *source, file_query *query)
{
    PyObject *handle = handle_of(part, source);
    if (!handle || !begin_query(handle, query))
        return false;
    source->file = query->file;
    return true;
}

/* Older writers use Windows' code page, above all for the µ of µm. */
PyObject *text_object(const char *text)
{
    if (!text)
        return Py_NewRef(Py_None);
    PyObject *string = PyUnicode_FromString(text);
    if (string || !PyErr_ExceptionMatches(PyExc_UnicodeDecodeError))
        return string;
    PyErr_Clear();
    return PyUnicode_Decode(text, (Py_ssize_t)strlen(text), "cp1252", "replace");
}

static PyObject *description_tuple(const wpx_description *it)
{
    PyObject *name = text_object(it->name);
    PyObject *shape = name ? integer_tuple(it->shape, it->ndim) : NULL;
    PyObject *chunks = shape ? integer_tuple(it->chunk_shape, it->ndim) : NULL;
    PyObject *tuple = chunks ? Py_BuildValue("ssOssOOnd", it->compression, it->kind, name, it->axes,
                                             wpx_dtype_name(it->dtype), shape, chunks,
                                             (Py_ssize_t)it->level_count, it->downsample)
                             : NULL;
    Py_XDECREF(name);
    Py_XDECREF(shape);
    Py_XDECREF(chunks);
    return tuple;
}

PyObject *core_describe(PyObject *module, PyObject *part)
{
    (void)module;
    wpx_source source;
    file_query query;
    if (!begin_part_query(part, &source, &query))
        return NULL;
    wpx_description description = WPX_INIT(wpx_description);
    bool ok = answered(&query, wpx_describe(&source, &description, &query.error)) &&
              (description.warning.status == WPX_OK || warn_of_salvage(&description.warning));
    return end_query(&query, ok ? description_tuple(&description) : NULL);
}

/* Takes over `value`, which may be NULL. */
static bool put(PyObject *dict, const char *key, PyObject *value)
{
    bool ok = value && PyDict_SetItemString(dict, key, value) == 0;
    Py_XDECREF(value);
    return ok;
}

static bool put_steps(PyObject *dict, const wpx_metadata *metadata)
{
    PyObject *sizes = PyDict_New();
    PyObject *units = sizes ? PyDict_New() : NULL;
    bool ok = units != NULL;
    for (int i = 0; ok && i < WPX_MAX_DIMS && metadata->size_axes[i]; i++) {
        const char axis[] = {metadata->size_axes[i], '\0'};
        ok = put(sizes, axis, PyFloat_FromDouble(metadata->pixel_size[i])) &&
             (!metadata->units[i] || put(units, axis, text_object(metadata->units[i])));
    }
    ok = ok && (PyDict_Size(sizes) == 0 || put(dict, "pixel_size", Py_NewRef(sizes))) &&
         (PyDict_Size(units) == 0 || put(dict, "units", Py_NewRef(units)));
    Py_XDECREF(sizes);
    Py_XDECREF(units);
    return ok;
}

PyObject *text_list(const char *const *texts, size_t count)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *text = text_object(texts[i]);
        if (!text || PyList_SetItem(list, (Py_ssize_t)i, text) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *description_object(const char *text, shared_text *last)
{
    if (!last->object || last->text != text) {
        PyObject *made = text_object(text);
        Py_XDECREF(last->object);
        *last = (shared_text){text, made};
    }
    return Py_XNewRef(last->object);
}

/* A float, or an int where no float is exact. */
static PyObject *nodata_object(const wpx_metadata *it)
{
    if (!it->nodata_bits)
        return PyFloat_FromDouble(it->nodata);
    return it->nodata < 0 ? PyLong_FromLongLong((int64_t)it->nodata_bits)
                          : PyLong_FromUnsignedLongLong(it->nodata_bits);
}

static PyObject *metadata_dict(const wpx_metadata *it, shared_text *last)
{
    const double *t = it->transform;
    PyObject *dict = PyDict_New();
    if (dict && put_steps(dict, it) &&
        (!it->channel_name_count ||
         put(dict, "channel_names", text_list(it->channel_names, it->channel_name_count))) &&
        (!it->description || put(dict, "description", description_object(it->description, last))) &&
        (!it->icc_profile ||
         put(dict, "icc_profile",
             PyBytes_FromStringAndSize(it->icc_profile, (Py_ssize_t)it->icc_profile_size))) &&
        (!it->has_transform ||
         put(dict, "transform", Py_BuildValue("dddddd", t[0], t[1], t[2], t[3], t[4], t[5]))) &&
        (!it->epsg || put(dict, "crs", PyUnicode_FromFormat("EPSG:%d", it->epsg))) &&
        (!it->has_nodata || put(dict, "nodata", nodata_object(it))))
        return dict;
    Py_XDECREF(dict);
    return NULL;
}

PyObject *core_metadata(PyObject *module, PyObject *part)
{
    (void)module;
    wpx_source source;
    file_query query;
    if (!begin_part_query(part, &source, &query))
        return NULL;
    wpx_metadata metadata = WPX_INIT(wpx_metadata);
    bool ok = answered(&query, wpx_get_metadata(&source, &metadata, &query.error));
    shared_text *last = handle_description(((part_object *)part)->handle);
    return end_query(&query,
                     ok ? Py_BuildValue("NN", metadata_dict(&metadata, last), map_tuple(&metadata))
                        : NULL);
}

static PyObject *find_transform(const source_list *list, const wpx_read_options *options)
{
    double t[6];
    wpx_error error;
    PyThreadState *thread = release_for_query();
    wpx_status status = wpx_get_transform(list->sources, options, t, &error);
    PyEval_RestoreThread(thread);
    if (PyErr_Occurred())
        return NULL;
    return status == WPX_OK
               ? Py_BuildValue("dddddd", t[0], t[1], t[2], t[3], t[4], t[5])
               : raise_object(blame_reader(list->owners[0], error_object(&error, true)));
}

PyObject *core_get_transform(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *part, *given;
    if (!PyArg_ParseTuple(args, "OO!", &part, &PyDict_Type, &given))
        return NULL;
    wpx_read_options options;
    source_list list = {0};
    read_arguments arguments = {.options = &options, .list = &list};
    bool ok = parse_call_options(given, &arguments) && gather_source(part, &list) &&
              parse_source_options(&arguments);
    PyObject *transform = ok ? find_transform(&list, &options) : NULL;
    free_options(&options);
    free_sources(&list);
    return transform;
}

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)PyType_GenericNew},
    {Py_tp_init, (void *)part_init},
    {Py_tp_dealloc, (void *)part_dealloc},
    {0},
};

PyType_Spec part_spec = {
    .name = "warpix._core.Part",
    .basicsize = sizeof(part_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
