/* The module warpix._core, and its functions for devices and scratch memory. */
#include "options.h"
#include "write.h"

#include <string.h>

/* Without the GIL, since this may start CUDA. */
static bool resolve(PyObject *object, wpx_device *device)
{
    wpx_device wanted;
    if (!parse_device(object, &wanted))
        return false;
    wpx_error error;
    PyThreadState *thread = PyEval_SaveThread();
    wpx_status status = wpx_device_resolve(wanted, device, &error);
    PyEval_RestoreThread(thread);
    if (status != WPX_OK) {
        raise_error(&error);
        return false;
    }
    return wanted.kind != WPX_DEVICE_AUTO || warn_of_unusable_gpu(&error);
}

static PyObject *core_resolve(PyObject *module, PyObject *object)
{
    (void)module;
    wpx_device device;
    return resolve(object, &device) ? device_name(device) : NULL;
}

static PyObject *core_move(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *array, *given_device;
    wpx_device device;
    if (!PyArg_ParseTuple(args, "O!O", array_type, &array, &given_device) ||
        !resolve(given_device, &device))
        return NULL;

    const array_object *object = (array_object *)array;
    if (same_device(device, wpx_array_view(object->array)->device))
        return Py_NewRef(array);
    wpx_array *copy = copy_array(object->array, device);
    return copy ? new_array(copy, object->route, false) : NULL;
}

static PyObject *core_restore(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *array, *given_device;
    const char *name;
    wpx_device device;
    if (!PyArg_ParseTuple(args, "O!Oz", array_type, &array, &given_device, &name) ||
        !resolve(given_device, &device))
        return NULL;

    wpx_route route = WPX_ROUTE_NONE;
    for (int known = WPX_ROUTE_GPU; name && known <= WPX_ROUTE_HYBRID; known++)
        if (strcmp(name, wpx_route_name((wpx_route)known)) == 0)
            route = (wpx_route)known;
    wpx_array *copy = copy_array(((array_object *)array)->array, device);
    return copy ? new_array(copy, route, false) : NULL;
}

static PyObject *core_scratch_limit(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    PyThreadState *thread = PyEval_SaveThread();
    size_t bytes = wpx_scratch_limit();
    PyEval_RestoreThread(thread);
    return PyLong_FromSize_t(bytes);
}

static PyObject *core_scratch_size(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    PyThreadState *thread = PyEval_SaveThread();
    size_t bytes = wpx_scratch_size();
    PyEval_RestoreThread(thread);
    return PyLong_FromSize_t(bytes);
}

static PyObject *core_set_scratch_limit(PyObject *module, PyObject *object)
{
    (void)module;
    Py_ssize_t bytes = PyNumber_AsSsize_t(object, NULL);
    if (bytes < 0)
        return PyErr_Occurred()
                   ? NULL
                   : PyErr_Format(PyExc_ValueError, "the scratch limit is negative: %R", object);
    wpx_error error;
    PyThreadState *thread = PyEval_SaveThread();
    wpx_status status = wpx_set_scratch_limit((size_t)bytes, &error);
    PyEval_RestoreThread(thread);
    return status == WPX_OK ? Py_NewRef(Py_None) : raise_error(&error);
}

static PyObject *core_release_scratch(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    PyThreadState *thread = PyEval_SaveThread();
    wpx_release_scratch();
    PyEval_RestoreThread(thread);
    return Py_NewRef(Py_None);
}

static PyObject *core_thread_count(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    return PyLong_FromLong(wpx_thread_count());
}

static PyObject *core_format_of_name(PyObject *module, PyObject *args)
{
    (void)module;
    const char *name;
    Py_ssize_t length;
    int for_writing = 0;
    if (!PyArg_ParseTuple(args, "y#|p", &name, &length, &for_writing))
        return NULL;
    wpx_format written_as;
    const char *format = wpx_format_of_name(name, &written_as);
    return Py_BuildValue("z", for_writing && written_as == WPX_FORMAT_DEFAULT ? NULL : format);
}

/* _core.pyi describes those that have no text here. */
static PyMethodDef functions[] = {
    {"read", core_read, METH_VARARGS, NULL},
    {"read_batch", core_read_batch, METH_VARARGS, NULL},
    {"read_views", core_read_views, METH_VARARGS, NULL},
    {"get_transform", core_get_transform, METH_VARARGS, NULL},
    {"read_bytes", core_read_bytes, METH_VARARGS, NULL},
    {"encode", core_encode, METH_VARARGS, NULL},
    {"write", core_write, METH_VARARGS, NULL},
    {"convert", core_convert, METH_VARARGS, NULL},
    {"open_writer", core_open_writer, METH_VARARGS, NULL},
    {"info", core_info, METH_VARARGS, NULL},
    {"stop_when", core_stop_when, METH_O, NULL},
    {"thread_count", core_thread_count, METH_NOARGS, NULL},
    {"format_of_name", core_format_of_name, METH_VARARGS, NULL},
    {"storage", core_storage, METH_VARARGS, NULL},
    {"random_region", core_random_region, METH_VARARGS, NULL},
    {"open", core_open, METH_VARARGS, NULL},
    {"describe", core_describe, METH_O, NULL},
    {"metadata", core_metadata, METH_O, NULL},
    {"transform", core_transform, METH_VARARGS, NULL},
    {"resolve", core_resolve, METH_O, NULL},
    {"wrap", core_wrap, METH_O, NULL},
    {"move", core_move, METH_VARARGS, NULL},
    {"restore", core_restore, METH_VARARGS, NULL},
    {"host_interface", core_host_interface, METH_O, NULL},
    {"scratch_limit", core_scratch_limit, METH_NOARGS,
     "scratch_limit()\n--\n\nThe most bytes of GPU and pinned memory that decoding may work in."},
    {"set_scratch_limit", core_set_scratch_limit, METH_O,
     "set_scratch_limit(size, /)\n--\n\nSet scratch_limit(), in bytes: at least 1 MiB."},
    {"scratch_size", core_scratch_size, METH_NOARGS,
     "scratch_size()\n--\n\nThe bytes of scratch memory that are held now."},
    {"release_scratch", core_release_scratch, METH_NOARGS,
     "release_scratch()\n--\n\nGive idle scratch, and dropped arrays' memory, back to the system."},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "warpix._core",
    .m_size = -1,
    .m_methods = functions,
};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (!add_type(module, &array_spec, &array_type) ||
         !add_type(module, &texture_spec, &texture_type) ||
         !add_type(module, &results_spec, &results_type) ||
         !add_type(module, &handle_spec, &handle_type) ||
         !add_type(module, &part_spec, &part_type) ||
         !add_type(module, &selection_spec, &selection_type) ||
         !add_type(module, &writer_spec, &writer_type) || !add_option_table(module) ||
         PyModule_AddStringConstant(module, "VERSION", wpx_version()) != 0 ||
         PyModule_AddIntConstant(module, "MAX_PIXELS", (long)WPX_DEFAULT_MAX_PIXELS) != 0 ||
         PyModule_AddIntConstant(module, "MAX_PAGES", (long)WPX_DEFAULT_MAX_PAGES) != 0 ||
         PyModule_AddIntConstant(module, "MAX_TAGS", WPX_DEFAULT_MAX_TAGS) != 0 ||
         PyModule_AddIntConstant(module, "MAX_METADATA_BYTES",
                                 (long)WPX_DEFAULT_MAX_METADATA_BYTES) != 0))
        Py_CLEAR(module);
    return module;
}
