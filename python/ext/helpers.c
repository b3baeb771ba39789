/* Calls into the package's Python modules, and the errors and warnings that are made there. */
#include "core.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

PyObject *call_helper(helper_module module, const char *function, const char *format, ...)
{
    static const char *const names[] = {
        [PY_ARRAYS] = "warpix._arrays",         [PY_ERRORS] = "warpix._errors",
        [PY_FRAMEWORKS] = "warpix._frameworks", [PY_OTHER] = "warpix._other",
        [PY_SOURCES] = "warpix._sources",       [PY_STORAGE] = "warpix._storage",
        [PY_PIXELS] = "warpix._pixels",         [PY_CHECKS] = "warpix._checks",
        [PY_SELECT] = "warpix._select",         [PY_OPS] = "warpix._ops",
        [PY_CODECS] = "warpix._codecs"};
    static PyObject *modules[sizeof names / sizeof *names];

    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    if (!args)
        return NULL;

    if (!modules[module])
        modules[module] = PyImport_ImportModule(names[module]);
    PyObject *callable = modules[module] ? PyObject_GetAttrString(modules[module], function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, args) : NULL;
    Py_XDECREF(callable);
    Py_DECREF(args);
    return result;
}

/* A path's stray bytes become \xNN, so that the message can always be printed. */
static PyObject *message_of(const wpx_error *error)
{
    size_t length = strnlen(error->message, sizeof error->message);
    return PyUnicode_DecodeUTF8(error->message, (Py_ssize_t)length, "backslashreplace");
}

PyObject *error_object(const wpx_error *error, bool of_image)
{
    return call_helper(PY_ERRORS, "from_status", "(iiNO)", (int)error->status, error->os_error,
                       message_of(error), of_image ? Py_True : Py_False);
}

PyObject *source_error(const wpx_source *source, const wpx_error *error)
{
    const char *path = source->reader && source->reader->open ? source->name : source->path;
    if (error->status != WPX_ERROR_SOURCE || !path)
        return error_object(error, true);
    return call_helper(PY_ERRORS, "source_error", "(iNN)", error->os_error, message_of(error),
                       PyUnicode_DecodeFSDefault(path));
}

PyObject *raise_object(PyObject *exception)
{
    if (exception) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
    return NULL;
}

PyObject *raise_error(const wpx_error *error)
{
    return raise_object(error_object(error, false));
}

bool raise_first(PyObject *errors)
{
    Py_ssize_t position = 0;
    PyObject *exception;
    if (!PyDict_Next(errors, &position, NULL, &exception))
        return true;
    raise_object(Py_NewRef(exception));
    return false;
}

void raise_type_error(const char *expectation, PyObject *got)
{
    PyObject *name = PyType_GetName(Py_TYPE(got));
    if (name) {
        PyErr_Format(PyExc_TypeError, "%s, not %U", expectation, name);
        Py_DECREF(name);
    }
}

static bool warn(const char *function, const wpx_error *warning)
{
    PyObject *result = call_helper(PY_ERRORS, function, "(N)", message_of(warning));
    Py_XDECREF(result);
    return result != NULL;
}

bool warn_of_salvage(const wpx_error *warning)
{
    return warn("warn_of_salvage", warning);
}

bool warn_of_omission(const wpx_error *warning)
{
    return warn("warn_of_omission", warning);
}

bool warn_of_unusable_gpu(const wpx_error *reason)
{
    static pid_t warned; /* a forked child has a reason of its own */

    if (reason->status == WPX_OK || warned == getpid())
        return true;
    warned = getpid();
    return warn("warn_of_unusable_gpu", reason);
}
