/* Python values to C values, for the arguments of all functions. */
#include "core.h"

#include <stdlib.h>
#include <string.h>

static bool is_text(PyObject *string, const char *text)
{
    return PyUnicode_CompareWithASCIIString(string, text) == 0;
}

static bool parse_device_name(PyObject *name, wpx_device *device)
{
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(name, &length);
    if (!text)
        return false;

    if (is_text(name, "cuda")) {
        *device = (wpx_device){WPX_DEVICE_CUDA, WPX_CURRENT_GPU};
    } else if (is_text(name, "cpu") || is_text(name, "cpu:0")) {
        *device = (wpx_device){WPX_DEVICE_CPU, 0};
    } else if (length > 5 && length <= 5 + 9 && strncmp(text, "cuda:", 5) == 0 &&
               strspn(text + 5, "0123456789") == (size_t)length - 5) {
        *device = (wpx_device){WPX_DEVICE_CUDA, (int)strtol(text + 5, NULL, 10)};
    } else {
        PyErr_Format(PyExc_ValueError, "device must be 'cuda', 'cuda:N' or 'cpu', not %R", name);
        return false;
    }
    return true;
}

bool parse_device(PyObject *object, wpx_device *device)
{
    if (object == Py_None) {
        *device = (wpx_device){WPX_DEVICE_AUTO, 0};
        return true;
    }
    if (PyUnicode_Check(object))
        return parse_device_name(object, device);

    PyObject *name = call_helper(PY_FRAMEWORKS, "device_name", "(O)", object);
    bool ok = name && parse_device_name(name, device);
    Py_XDECREF(name);
    return ok;
}

PyObject *device_name(wpx_device device)
{
    if (device.kind == WPX_DEVICE_CPU)
        return PyUnicode_FromString("cpu");
    return PyUnicode_FromFormat("cuda:%d", device.index);
}

bool parse_stream(PyObject *object, void **stream)
{
    /* The driver follows a handle as a pointer, and nothing lies in the first page. */
    enum { LOWEST_ADDRESS = 4096 };

    int overflow;
    long long handle = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (handle == -1 && PyErr_Occurred())
        return false;
    if (handle < 0 || (handle > 2 && handle < LOWEST_ADDRESS)) {
        PyErr_Format(PyExc_ValueError, "stream %R is not the handle of a CUDA stream", object);
        return false;
    }
    *stream = handle == 0 ? WPX_STREAM_LEGACY : (void *)(uintptr_t)handle;
    return true;
}

bool parse_any_stream(PyObject *object, void **stream)
{
    if (object == Py_None)
        return true;
    if (PyLong_CheckExact(object))
        return parse_stream(object, stream);

    PyObject *handle = call_helper(PY_FRAMEWORKS, "stream_handle", "(O)", object);
    bool ok = handle && parse_stream(handle, stream);
    Py_XDECREF(handle);
    return ok;
}

bool parse_choice(PyObject *object, const char *const *choices, const char *expectation,
                  int *choice)
{
    *choice = 0;
    if (object == Py_None)
        return true;
    if (!PyUnicode_Check(object))
        return wrong_type(expectation, object);
    for (int i = 0; choices[i]; i++) {
        if (is_text(object, choices[i])) {
            *choice = i + 1;
            return true;
        }
    }
    PyErr_Format(PyExc_ValueError, "%s, not %R", expectation, object);
    return false;
}

bool parse_io(PyObject *object, wpx_io *io)
{
    static const char *const ways[] = {"posix", "cufile", "auto", NULL};

    int way;
    bool ok = parse_choice(object, ways, "io must be 'auto', 'cufile' or 'posix'", &way);
    *io = way > WPX_IO_CUFILE ? WPX_IO_DEFAULT : (wpx_io)way;
    return ok;
}

/* A string is refused: "false" would count as true. So is None, which elsewhere means the default,
 * and would turn the fallback off. */
bool parse_flag(PyObject *object, const char *expectation, bool *flag)
{
    if (PyUnicode_Check(object) || object == Py_None)
        return wrong_type(expectation, object);
    int truth = PyObject_IsTrue(object);
    *flag = truth > 0;
    return truth >= 0;
}

bool is_bool(PyObject *object)
{
    PyObject *name = PyType_GetName(Py_TYPE(object));
    bool found = name && (is_text(name, "bool") || is_text(name, "bool_"));
    Py_XDECREF(name);
    return found;
}

bool parse_limit(PyObject *object, const char *expectation, uint64_t *limit)
{
    *limit = UINT64_MAX;
    if (object == Py_None)
        return true;
    if (PyBool_Check(object) || !PyIndex_Check(object))
        return wrong_type(expectation, object);

    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow > 0)
        return true;
    if (value <= 0) {
        if (!PyErr_Occurred())
            PyErr_Format(PyExc_ValueError, "%s, not %R", expectation, object);
        return false;
    }
    *limit = (uint64_t)value;
    return true;
}

bool parse_integer_bits(PyObject *object, uint64_t *bits)
{
    if (!PyIndex_Check(object))
        return true;
    PyObject *whole = PyNumber_Index(object);
    /* An array of one float has __index__ too, and refuses. */
    if (!whole && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        return true;
    }
    *bits = whole ? PyLong_AsUnsignedLongLongMask(whole) : 0;
    Py_XDECREF(whole);
    return !PyErr_Occurred();
}

bool parse_salvage(PyObject *object, bool *salvage, bool *strict)
{
    *salvage = *strict = false;
    if (object == Py_None)
        return true;
    bool ok = parse_flag(object, "salvage must be True or False, or None", salvage);
    *strict = !*salvage;
    return ok;
}
