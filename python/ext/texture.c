/* The type warpix.Texture, and Array.to_texture. */
#include "core.h"

PyTypeObject *texture_type;

typedef struct texture_object {
    PyObject base;
    wpx_texture *texture; /* NULL once it is closed */
} texture_object;

/* Without the GIL, since this waits for the GPU. */
static void free_texture(wpx_texture *texture)
{
    PyThreadState *thread = PyEval_SaveThread();
    wpx_texture_free(texture);
    PyEval_RestoreThread(thread);
}

static bool parse_texture_options(PyObject *args, PyObject *keywords, wpx_texture_options *options)
{
    static char *names[] = {"filter", "address", "normalized", NULL};
    static const char *const filters[] = {"nearest", "linear", NULL};
    static const char *const addresses[] = {"clamp", "border", "wrap", "mirror", NULL};
    PyObject *given_filter = Py_None, *given_address = Py_None, *normalized = Py_False;
    int filter, address;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOO:to_texture", names, &given_filter,
                                     &given_address, &normalized) ||
        !parse_choice(given_filter, filters, "filter must be 'nearest' or 'linear'", &filter) ||
        !parse_choice(given_address, addresses,
                      "address must be 'clamp', 'border', 'wrap' or 'mirror'", &address))
        return false;
    /* These enums count from 0, which is their default. */
    options->filter = (wpx_filter)(filter ? filter - 1 : 0);
    options->address = (wpx_address)(address ? address - 1 : 0);
    return parse_flag(normalized, "normalized must be True or False", &options->normalized);
}

PyObject *array_to_texture(PyObject *self, PyObject *args, PyObject *keywords)
{
    wpx_texture_options options = WPX_INIT(wpx_texture_options);
    if (!parse_texture_options(args, keywords, &options))
        return NULL;
    wpx_texture *texture;
    wpx_error error;
    PyThreadState *thread = PyEval_SaveThread();
    wpx_status status = wpx_texture_make(((array_object *)self)->array, &options, &texture, &error);
    PyEval_RestoreThread(thread);
    if (status != WPX_OK)
        return raise_error(&error);
    texture_object *object = (texture_object *)PyType_GenericAlloc(texture_type, 0);
    if (object)
        object->texture = texture;
    else
        free_texture(texture);
    return (PyObject *)object;
}

static PyObject *texture_close(PyObject *self, PyObject *unused)
{
    (void)unused;
    wpx_texture *texture = ((texture_object *)self)->texture;
    ((texture_object *)self)->texture = NULL;
    if (texture)
        free_texture(texture);
    return Py_NewRef(Py_None);
}

static void texture_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    Py_DECREF(texture_close(self, NULL));
    PyObject_Free(self);
    Py_DECREF(type);
}

static const wpx_texture *open_texture(PyObject *self)
{
    const wpx_texture *texture = ((texture_object *)self)->texture;
    if (!texture)
        PyErr_SetString(PyExc_ValueError, "the texture is closed");
    return texture;
}

static PyObject *texture_enter(PyObject *self, PyObject *unused)
{
    (void)unused;
    return open_texture(self) ? Py_NewRef(self) : NULL;
}

static PyObject *get_array(PyObject *self, void *unused)
{
    (void)unused;
    const wpx_texture *texture = open_texture(self);
    return texture ? PyLong_FromVoidPtr(wpx_texture_array(texture)) : NULL;
}

static PyObject *get_handle(PyObject *self, void *unused)
{
    (void)unused;
    const wpx_texture *texture = open_texture(self);
    return texture ? PyLong_FromUnsignedLongLong(wpx_texture_handle(texture)) : NULL;
}

static PyObject *get_closed(PyObject *self, void *unused)
{
    (void)unused;
    return PyBool_FromLong(!((texture_object *)self)->texture);
}

static PyObject *texture_repr(PyObject *self)
{
    const wpx_texture *texture = ((texture_object *)self)->texture;
    return texture ? PyUnicode_FromFormat("<warpix.Texture, handle %llu>",
                                          (unsigned long long)wpx_texture_handle(texture))
                   : PyUnicode_FromString("<warpix.Texture, closed>");
}

static PyGetSetDef properties[] = {
    {"array", get_array, NULL, "The CUarray or cudaArray_t, as an integer.", NULL},
    {"handle", get_handle, NULL, "The CUtexObject or cudaTextureObject_t, as an integer.", NULL},
    {"closed", get_closed, NULL, "Whether close() has been called.", NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"close", texture_close, METH_NOARGS,
     "close($self, /)\n--\n\nWait for the GPU's queued work, then free the texture."},
    {"__enter__", texture_enter, METH_NOARGS, NULL},
    {"__exit__", texture_close, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A CUDA array and a texture object, for your own kernels.\n\n"
                "Made by Array.to_texture(). Both are freed when it is closed or dropped."},
    {Py_tp_dealloc, (void *)texture_dealloc},
    {Py_tp_repr, (void *)texture_repr},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec texture_spec = {
    .name = "warpix.Texture",
    .basicsize = sizeof(texture_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
