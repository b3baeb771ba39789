/* Sources in arrays that can be described without entering Python code: ours, PyTorch's and CuPy's.
 * DLPack's Python protocol takes several microseconds an array, which is more than decoding it. */
#include "core.h"

#include "dlpack.h"

static bool is_flat_bytes(const wpx_view *view)
{
    return view->ndim == 1 && view->dtype == WPX_UINT8;
}

bool is_byte_array(PyObject *object)
{
    return Py_IS_TYPE(object, array_type) &&
           is_flat_bytes(wpx_array_view(((array_object *)object)->array));
}

void *assumed_stream(PyObject *object, const void *named)
{
    const wpx_array *array = ((array_object *)object)->array;
    bool on_gpu = wpx_array_view(array)->device.kind == WPX_DEVICE_CUDA;
    return on_gpu && !named && wpx_array_is_shared(array) ? WPX_STREAM_LEGACY : NULL;
}

bool add_array(source_list *list, PyObject *object, void *stream)
{
    const wpx_array *array = ((array_object *)object)->array;
    const wpx_view *view = wpx_array_view(array);
    if (view->strides[0] == 1 || view->shape[0] <= 1) {
        append_memory(list, view->data, (size_t)view->shape[0], Py_NewRef(object));
        place_last(list, view->device, stream);
        return true;
    }
    wpx_error error;
    PyThreadState *thread = PyEval_SaveThread();
    wpx_status status = wait_for_stream(view->device, stream, &error);
    if (status == WPX_OK)
        status = wait_for_stream(view->device, list->stream, &error);
    PyEval_RestoreThread(thread);
    if (status != WPX_OK)
        return raise_error(&error) != NULL;

    wpx_array *copy = copy_array(array, view->device);
    PyObject *compact = copy ? new_array(copy, WPX_ROUTE_NONE, false) : NULL;
    bool ok = compact && add_array(list, compact, NULL);
    Py_XDECREF(compact);
    return ok;
}

wpx_status wait_for_stream(wpx_device device, void *stream, wpx_error *error)
{
    if (!stream || device.kind != WPX_DEVICE_CUDA)
        return WPX_OK;
    wpx_view nothing = {.device = device, .stream = stream, .dtype = WPX_UINT8, .ndim = 1};
    wpx_array *array;
    wpx_status status = wpx_array_wrap(&nothing, NULL, NULL, &array, error);
    if (status == WPX_OK)
        wpx_array_release(array);
    return status;
}

typedef struct byte_run {
    const void *data;
    size_t size;
    wpx_device device;
} byte_run;

static bool describe_tensor(const dl_exchange *exchange, PyObject *object, byte_run *run)
{
    dl_tensor tensor;
    if (exchange->describe(object, &tensor) != 0 || !tensor.data || tensor.ndim != 1 ||
        tensor.code != DL_UINT || tensor.bits != 8 || tensor.lanes != 1 ||
        (tensor.strides && tensor.strides[0] != 1))
        return false;
    run->data = (const char *)tensor.data + tensor.byte_offset;
    run->size = (size_t)tensor.shape[0];
    run->device = tensor.device_type == DL_CUDA ? (wpx_device){WPX_DEVICE_CUDA, tensor.device_id}
                                                : (wpx_device){WPX_DEVICE_CPU, 0};
    return tensor.device_type == DL_CUDA || tensor.device_type == DL_CPU;
}

typedef enum attribute_name {
    DTYPE,
    SHAPE,
    CONTIGUOUS,
    DATA,
    PTR,
    DEVICE_ID,
    STRIDES,
    STR
} attribute_name;

static PyObject *attribute(PyObject *object, attribute_name name)
{
    static const char *const texts[] = {"dtype", "shape",     "_c_contiguous", "data",
                                        "ptr",   "device_id", "strides",       "str"};
    static PyObject *names[sizeof texts / sizeof *texts];

    if (!names[name])
        names[name] = PyUnicode_InternFromString(texts[name]);
    return names[name] ? PyObject_GetAttr(object, names[name]) : NULL;
}

static bool attribute_is(PyObject *object, attribute_name name, PyObject *wanted)
{
    PyObject *value = attribute(object, name);
    bool same = value && PyObject_RichCompareBool(value, wanted, Py_EQ) > 0;
    Py_XDECREF(value);
    return same;
}

/* Negative where it fails. */
static long long integer_attribute(PyObject *object, attribute_name name)
{
    PyObject *value = attribute(object, name);
    long long number = value ? PyLong_AsLongLong(value) : -1;
    Py_XDECREF(value);
    return number;
}

static bool describe_cupy(PyObject *uint8, PyObject *object, byte_run *run)
{
    if (!attribute_is(object, DTYPE, uint8) || !attribute_is(object, CONTIGUOUS, Py_True))
        return false;
    PyObject *shape = attribute(object, SHAPE);
    long long size =
        shape && PyTuple_Size(shape) == 1 ? PyLong_AsLongLong(PyTuple_GetItem(shape, 0)) : -1;
    PyObject *pointer = size > 0 ? attribute(object, DATA) : NULL;
    long long address = pointer ? integer_attribute(pointer, PTR) : -1;
    long long gpu = address > 0 ? integer_attribute(pointer, DEVICE_ID) : -1;
    Py_XDECREF(shape);
    Py_XDECREF(pointer);
    *run = (byte_run){(const void *)(uintptr_t)address, (size_t)size, {WPX_DEVICE_CUDA, (int)gpu}};
    return gpu >= 0;
}

static bool learn_type(source_list *list, PyObject *object, known_type *known)
{
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject *key = call_helper(PY_FRAMEWORKS, "short_cut", "(O)", type);
    if (!keep_alive(list, key) || !keep_alive(list, Py_NewRef(type)))
        return false;
    *known = (known_type){.type = type, .gpu = -1};
    if (PyCapsule_IsValid(key, DL_EXCHANGE_NAME)) {
        const dl_exchange *exchange = PyCapsule_GetPointer(key, DL_EXCHANGE_NAME);
        known->exchange = exchange->major == 1 && exchange->describe ? exchange : NULL;
    } else if (key != Py_None && !PyCapsule_CheckExact(key)) {
        known->cupy_uint8 = key;
    }
    return true;
}

static known_type *find_type(source_list *list, PyObject *object)
{
    known_type *known = list->types;
    while (known < &list->types[KNOWN_TYPES - 1] && known->type &&
           known->type != (PyObject *)Py_TYPE(object))
        known++;
    return known->type == (PyObject *)Py_TYPE(object) || learn_type(list, object, known) ? known
                                                                                         : NULL;
}

/* A generator may change the current stream between two items. */
static bool find_stream(source_list *list, PyObject *object, int gpu, known_type *known)
{
    if (known->gpu == gpu && !list->generated)
        return true;
    known->gpu = gpu;
    PyObject *answer = call_helper(PY_FRAMEWORKS, "current_stream", "(Oi)", object, gpu);
    PyObject *stream, *handle;
    return keep_alive(list, answer) && PyArg_ParseTuple(answer, "OO", &stream, &handle) &&
           parse_stream(handle, &known->stream);
}

/* Which raises a better error, if there is one. */
static bool take_longer_way(void)
{
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    return !PyErr_Occurred();
}

bool try_resident(source_list *list, PyObject *object, bool *added)
{
    *added = is_byte_array(object);
    if (*added)
        return add_array(list, object, assumed_stream(object, list->stream));

    known_type *known = find_type(list, object);
    if (!known)
        return false;
    byte_run run;
    bool described = known->exchange     ? describe_tensor(known->exchange, object, &run)
                     : known->cupy_uint8 ? describe_cupy(known->cupy_uint8, object, &run)
                                         : false;
    /* A generator could resize a tensor, which the longer way forbids. */
    if (!described || (list->generated && run.device.kind == WPX_DEVICE_CPU))
        return take_longer_way();
    if (run.device.kind == WPX_DEVICE_CUDA && !find_stream(list, object, run.device.index, known))
        return false;
    *added = append_memory(list, run.data, run.size, Py_NewRef(object));
    place_last(list, run.device, known->stream);
    return true;
}

static bool view_torch(const dl_exchange *exchange, PyObject *object, wpx_view *view)
{
    dl_tensor tensor;
    if (exchange->describe(object, &tensor) != 0 || !tensor.data || tensor.code == DL_COMPLEX ||
        (tensor.device_type != DL_CUDA && tensor.device_type != DL_CPU))
        return false;
    /* PyTorch conjugates and negates lazily, which DLPack cannot say. */
    if (tensor.code == DL_FLOAT) {
        PyObject *negated = PyObject_CallMethod(object, "is_neg", NULL);
        Py_XDECREF(negated);
        if (negated != Py_False)
            return false;
    }
    view->device = tensor.device_type == DL_CUDA ? (wpx_device){WPX_DEVICE_CUDA, tensor.device_id}
                                                 : (wpx_device){WPX_DEVICE_CPU, 0};
    return view_of_tensor(&tensor, view);
}

static wpx_dtype cupy_dtype(source_list *list, known_type *known, PyObject *object)
{
    PyObject *dtype = attribute(object, DTYPE);
    if (dtype && dtype == known->last_dtype) {
        Py_DECREF(dtype);
        return known->dtype;
    }
    if (!keep_alive(list, dtype))
        return WPX_DTYPE_DEFAULT;
    PyObject *typestr = attribute(dtype, STR);
    const char *text = typestr ? PyUnicode_AsUTF8AndSize(typestr, NULL) : NULL;
    known->last_dtype = dtype;
    known->dtype = text && text[1] != 'V' ? dtype_by_typestr(text) : WPX_DTYPE_DEFAULT;
    Py_XDECREF(typestr);
    return known->dtype;
}

static bool view_cupy(wpx_dtype dtype, PyObject *object, wpx_view *view)
{
    PyObject *shape = dtype != WPX_DTYPE_DEFAULT ? attribute(object, SHAPE) : NULL;
    PyObject *strides = shape ? attribute(object, STRIDES) : NULL;
    PyObject *pointer = strides ? attribute(object, DATA) : NULL;
    long long address = pointer ? integer_attribute(pointer, PTR) : -1;
    long long gpu = address > 0 ? integer_attribute(pointer, DEVICE_ID) : -1;
    Py_ssize_t ndim = gpu >= 0 ? PyTuple_Size(shape) : -1;
    bool ok = ndim >= 0 && ndim <= WPX_MAX_DIMS && parse_integers(shape, (int)ndim, view->shape) &&
              parse_integers(strides, (int)ndim, view->strides);
    Py_XDECREF(shape);
    Py_XDECREF(strides);
    Py_XDECREF(pointer);
    view->data = (void *)(uintptr_t)address;
    view->device = (wpx_device){WPX_DEVICE_CUDA, (int)gpu};
    view->dtype = dtype;
    view->ndim = (int)ndim;
    return ok;
}

bool describe_resident(source_list *list, PyObject *object, wpx_view *view, bool *described)
{
    *described = Py_IS_TYPE(object, array_type);
    if (*described) {
        *view = *wpx_array_view(((array_object *)object)->array);
        view->stream = assumed_stream(object, list->stream);
        return true;
    }

    known_type *known = find_type(list, object);
    if (!known)
        return false;
    *view = (wpx_view){0};
    bool seen = known->exchange     ? view_torch(known->exchange, object, view)
                : known->cupy_uint8 ? view_cupy(cupy_dtype(list, known, object), object, view)
                                    : false;
    if (!seen || (list->generated && view->device.kind == WPX_DEVICE_CPU))
        return take_longer_way();
    *described = true;
    if (view->device.kind == WPX_DEVICE_CPU)
        return true;
    bool ok = find_stream(list, object, view->device.index, known);
    view->stream = known->stream;
    return ok;
}
