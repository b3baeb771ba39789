/* Python's keyword arguments to wpx_read_options. */
#include "core.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The order of the tuple that warpix._read builds. */
enum {
    OPTION_DEVICE,
    OPTION_STREAM,
    OPTION_MODE,
    OPTION_LAYOUT,
    OPTION_ORIENT,
    OPTION_DTYPE,
    OPTION_SCALE,
    OPTION_MEAN,
    OPTION_STD,
    OPTION_SALVAGE,
    OPTION_MAX_PIXELS,
    OPTION_MAX_SCANS,
    OPTION_FILE_LIMITS,
    OPTION_FALLBACK,
    OPTION_FILL,
    OPTION_OTHER,
    OPTION_IO,
    OPTION_STORAGE,
    OPTION_COUNT
};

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

static bool parse_dtype(PyObject *object, wpx_dtype *dtype)
{
    if (object == Py_None)
        return true;
    if (PyUnicode_Check(object))
        *dtype = dtype_by_name(object);
    if (*dtype == WPX_DTYPE_DEFAULT) {
        PyObject *name = call_helper(PY_FRAMEWORKS, "dtype_name", "(O)", object);
        if (!name)
            return false;
        *dtype = dtype_by_name(name);
        Py_DECREF(name);
    }
    if (*dtype == WPX_DTYPE_DEFAULT || *dtype > WPX_FLOAT64) {
        PyErr_Format(PyExc_ValueError,
                     "dtype must be an integer type, float16, bfloat16, float32 or float64, not %R",
                     object);
        return false;
    }
    return true;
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

static bool parse_float(PyObject *object, const char *name, const char *expectation, float *value)
{
    double wide = PyFloat_AsDouble(object);
    if (wide == -1.0 && PyErr_Occurred()) {
        if (PyErr_ExceptionMatches(PyExc_TypeError)) {
            PyErr_Clear();
            return wrong_type(expectation, object);
        }
        if (!PyErr_ExceptionMatches(PyExc_OverflowError))
            return false;
        PyErr_Clear();
        wide = INFINITY;
    }
    if (!(fabs(wide) <= FLT_MAX)) {
        PyErr_Format(PyExc_ValueError, "%s must be finite in float32, not %R", name, object);
        return false;
    }
    *value = (float)wide;
    return true;
}

bool is_bool(PyObject *object)
{
    PyObject *name = PyType_GetName(Py_TYPE(object));
    bool found = name && (is_text(name, "bool") || is_text(name, "bool_"));
    Py_XDECREF(name);
    return found;
}

static bool parse_scale(PyObject *object, wpx_read_options *options)
{
    if (object == Py_None)
        return true;
    if (is_bool(object)) {
        options->scaling = PyObject_IsTrue(object) > 0 ? WPX_SCALE_UNIT : WPX_SCALE_NONE;
        return true;
    }
    options->scaling = WPX_SCALE_FACTOR;
    return parse_float(object, "scale", "scale must be True, False or a number",
                       &options->scale_factor);
}

static bool parse_per_channel(PyObject *object, const char *name, const float **values,
                              size_t *count)
{
    if (object == Py_None)
        return true;
    PyObject *tuple = PyTuple_Check(object) || PyList_Check(object)
                          ? PySequence_Tuple(object)
                          : call_helper(PY_FRAMEWORKS, "channel_values", "(O)", object);
    if (!tuple)
        return false;

    Py_ssize_t length = PyTuple_Size(tuple);
    float *floats = length > 0 ? PyMem_Calloc((size_t)length, sizeof *floats) : NULL;
    if (length == 0)
        PyErr_Format(PyExc_ValueError, "%s is empty: give one number, or one per channel", name);
    else if (!floats)
        PyErr_NoMemory();
    *values = floats;
    *count = (size_t)length;

    bool ok = floats != NULL;
    for (Py_ssize_t i = 0; ok && i < length; i++)
        ok = parse_float(PyTuple_GetItem(tuple, i), name, "mean and std must hold numbers",
                         &floats[i]);
    Py_DECREF(tuple);
    return ok;
}

static bool check_std(const wpx_read_options *options)
{
    for (size_t i = 0; i < options->std_count; i++) {
        if (options->std[i] == 0) {
            PyErr_SetString(PyExc_ValueError, "std must not be zero");
            return false;
        }
    }
    return true;
}

/* None, and all that is too large to matter, give UINT64_MAX. */
static bool parse_limit(PyObject *object, const char *expectation, uint64_t *limit)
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

bool set_file_limits(PyObject *limits, source_list *list)
{
    PyObject *pages, *tags, *bytes;
    uint64_t most_pages, most_tags, most_bytes;
    if (!PyArg_UnpackTuple(limits, "limits", 3, 3, &pages, &tags, &bytes) ||
        !parse_limit(pages, "max_pages must be a positive integer or None", &most_pages) ||
        !parse_limit(tags, "max_tags must be a positive integer or None", &most_tags) ||
        !parse_limit(bytes, "max_metadata_bytes must be a positive integer or None", &most_bytes))
        return false;
    /* A large batch is spared a pass over its sources. */
    if (most_pages == WPX_DEFAULT_MAX_PAGES && most_tags == WPX_DEFAULT_MAX_TAGS &&
        most_bytes == WPX_DEFAULT_MAX_METADATA_BYTES)
        return true;
    for (size_t i = 0; i < list->count; i++) {
        list->sources[i].max_pages = most_pages;
        list->sources[i].max_tags = most_tags;
        list->sources[i].max_metadata_bytes = most_bytes;
    }
    return true;
}

bool parse_remainder(PyObject *object, double rounded, int64_t *remainder)
{
    if (!PyIndex_Check(object) || !(rounded >= -0x1p63 && rounded <= 0x1p64))
        return true;
    PyObject *whole = PyNumber_Index(object);
    /* An array of one float has __index__ too, and refuses. */
    if (!whole && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        return true;
    }
    PyObject *kept = whole ? PyLong_FromDouble(rounded) : NULL;
    PyObject *lost = kept ? PyNumber_Subtract(whole, kept) : NULL;
    *remainder = lost ? PyLong_AsLongLong(lost) : 0;
    Py_XDECREF(whole);
    Py_XDECREF(kept);
    Py_XDECREF(lost);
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

static bool parse_fill(PyObject *object, wpx_read_options *options)
{
    if (object == Py_None)
        return true;
    options->has_fill = true;
    options->fill = PyFloat_AsDouble(object);
    if (options->fill != -1.0 || !PyErr_Occurred())
        return parse_remainder(object, options->fill, &options->fill_remainder);
    if (PyErr_ExceptionMatches(PyExc_OverflowError)) {
        PyErr_SetString(PyExc_ValueError, "fill is too large for any dtype");
    } else if (PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        raise_type_error("fill must be one real number", object);
    }
    return false;
}

bool parse_options(PyObject *tuple, wpx_read_options *options, PyObject **other)
{
    static const char *const modes[] = {"L", "RGB", "RGBA", "Y", NULL};
    static const char *const layouts[] = {"HWC", "CHW", NULL};

    *options = (wpx_read_options){.struct_size = sizeof *options};
    PyObject *given[OPTION_COUNT];
    for (int i = 0; i < OPTION_COUNT; i++) {
        given[i] = PyTuple_GetItem(tuple, i);
        if (!given[i])
            return false;
    }

    int mode, layout;
    uint64_t max_scans;
    bool fallback;
    if (!parse_device(given[OPTION_DEVICE], &options->device) ||
        !parse_any_stream(given[OPTION_STREAM], &options->stream) ||
        !parse_choice(given[OPTION_MODE], modes, "mode must be 'L', 'RGB', 'RGBA' or 'Y'", &mode) ||
        !parse_choice(given[OPTION_LAYOUT], layouts, "layout must be 'HWC' or 'CHW'", &layout) ||
        !parse_io(given[OPTION_IO], &options->io) ||
        !parse_flag(given[OPTION_ORIENT], "orient must be True or False", &options->orient) ||
        !parse_dtype(given[OPTION_DTYPE], &options->dtype) ||
        !parse_scale(given[OPTION_SCALE], options) ||
        !parse_per_channel(given[OPTION_MEAN], "mean", &options->mean, &options->mean_count) ||
        !parse_per_channel(given[OPTION_STD], "std", &options->std, &options->std_count) ||
        !check_std(options) || !parse_fill(given[OPTION_FILL], options) ||
        !parse_salvage(given[OPTION_SALVAGE], &options->salvage, &options->strict) ||
        !parse_limit(given[OPTION_MAX_PIXELS], "max_pixels must be a positive integer or None",
                     &options->max_pixels) ||
        !parse_limit(given[OPTION_MAX_SCANS], "max_scans must be a positive integer or None",
                     &max_scans) ||
        !parse_flag(given[OPTION_FALLBACK], "fallback must be True or False", &fallback))
        return false;

    options->mode = (wpx_mode)mode;
    options->layout = (wpx_layout)layout;
    options->max_scans = max_scans > UINT32_MAX ? UINT32_MAX : (uint32_t)max_scans;
    options->no_fallback = !fallback;
    *other = given[OPTION_OTHER] == Py_None ? NULL : given[OPTION_OTHER];
    return !*other || PyCallable_Check(*other) ||
           wrong_type("other must be a function from a file's bytes to an array", *other);
}

PyObject *storage_options_of(PyObject *tuple)
{
    return PyTuple_GetItem(tuple, OPTION_STORAGE);
}

PyObject *file_limits_of(PyObject *tuple)
{
    return PyTuple_GetItem(tuple, OPTION_FILE_LIMITS);
}

void free_options(wpx_read_options *options)
{
    PyMem_Free((void *)options->mean);
    PyMem_Free((void *)options->std);
}
