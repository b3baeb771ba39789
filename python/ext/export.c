/* Hands arrays to other libraries: DLPack, and the array interfaces of CUDA and NumPy.
 *
 * An array is always finished, so no consumer has to wait. The consumer's stream matters at the
 * other end: the memory must not be reused while that stream still works on it. */
#include "core.h"

#include "dlpack.h"

#include <stdlib.h>
#include <string.h>

/* XLA checks the alignment of a GPU argument only when it runs. It realigns host memory itself. */
enum { XLA_ALIGNMENT = 256 };

/* One allocation, which the consumer frees on any thread, even after Python has shut down. */
typedef struct exported {
    union {
        dl_legacy legacy;
        dl_versioned versioned;
    };
    wpx_array *array;
    int64_t shape[WPX_MAX_DIMS], strides[WPX_MAX_DIMS];
} exported;

static void free_exported(exported *package)
{
    wpx_array_release(package->array);
    free(package);
}

static void delete_legacy(dl_legacy *self)
{
    free_exported(self->context);
}

static void delete_versioned(dl_versioned *self)
{
    free_exported(self->context);
}

/* A consumer renames the capsule when it takes the tensor over. */
static void destroy_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, DL_LEGACY_NAME))
        delete_legacy(PyCapsule_GetPointer(capsule, DL_LEGACY_NAME));
    else if (PyCapsule_IsValid(capsule, DL_VERSIONED_NAME))
        delete_versioned(PyCapsule_GetPointer(capsule, DL_VERSIONED_NAME));
}

/* Gives the strides in elements, and whether they are C order. Those that are never used become
 * C order's, since consumers judge them too. */
static bool element_strides(const wpx_view *view, int64_t *strides)
{
    int64_t size = (int64_t)wpx_dtype_size(view->dtype), dense = 1;
    bool empty = is_empty(view), compact = true;
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        strides[axis] = empty || view->shape[axis] == 1 ? dense : view->strides[axis] / size;
        compact = compact && strides[axis] == dense;
        dense *= view->shape[axis] > 0 ? view->shape[axis] : 1;
    }
    return compact;
}

/* Whether the running Python code is in a module whose name starts so. */
static bool caller_is(const char *prefix)
{
    PyObject *globals = PyEval_GetGlobals();
    PyObject *name = globals ? PyDict_GetItemString(globals, "__name__") : NULL;
    const char *text = name && PyUnicode_Check(name) ? PyUnicode_AsUTF8AndSize(name, NULL) : "";
    if (!text)
        PyErr_Clear();
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* NULL if the consumer can share the memory. */
static const char *reason_to_copy(const array_object *object, wpx_device device, bool versioned)
{
    const wpx_view *view = wpx_array_view(object->array);
    if (!same_device(device, view->device))
        return "is on another device";

    int64_t strides[WPX_MAX_DIMS];
    bool compact = element_strides(view, strides);
    for (int axis = 0; axis < view->ndim; axis++)
        if (strides[axis] < 0)
            return "has a negative stride";
    if (is_empty(view))
        return NULL;
    bool aligned = device.kind == WPX_DEVICE_CPU || (uintptr_t)view->data % XLA_ALIGNMENT == 0;
    /* JAX takes only compact, aligned arrays, and DLPack gives it no way to say so. Before 0.12 it
     * was known by asking for the legacy capsule; now only the calling frame tells. */
    if (!(compact && aligned) && (!versioned || caller_is("jax.")))
        return compact ? "is not aligned to 256 bytes" : "is not compact";
    return object->read_only && !versioned ? "is read-only" : NULL;
}

/* Takes over the reference to `array`. */
static PyObject *new_capsule(wpx_array *array, bool versioned, uint64_t flags)
{
    exported *package = malloc(sizeof *package);
    if (!package) {
        wpx_array_release(array);
        return PyErr_NoMemory();
    }
    const wpx_view *view = wpx_array_view(array);
    package->array = array;
    for (int axis = 0; axis < view->ndim; axis++)
        package->shape[axis] = view->shape[axis];
    element_strides(view, package->strides);

    bool on_gpu = view->device.kind == WPX_DEVICE_CUDA;
    dl_tensor tensor = {.data = is_empty(view) ? NULL : view->data,
                        .device_type = on_gpu ? DL_CUDA : DL_CPU,
                        .device_id = on_gpu ? view->device.index : 0,
                        .ndim = view->ndim,
                        .code = dtype_dlpack_code(view->dtype),
                        .bits = (uint8_t)(8 * wpx_dtype_size(view->dtype)),
                        .lanes = 1,
                        .shape = package->shape,
                        .strides = package->strides};
    if (versioned)
        package->versioned = (dl_versioned){1, 0, package, delete_versioned, flags, tensor};
    else
        package->legacy = (dl_legacy){tensor, package, delete_legacy};

    PyObject *capsule =
        PyCapsule_New(package, versioned ? DL_VERSIONED_NAME : DL_LEGACY_NAME, destroy_capsule);
    if (!capsule)
        free_exported(package);
    return capsule;
}

static bool parse_pair(PyObject *object, const char *expectation, int *first, int *second)
{
    if (!PyTuple_Check(object) || PyTuple_Size(object) != 2)
        return wrong_type(expectation, object);
    return PyArg_ParseTuple(object, "ii", first, second);
}

static bool parse_dl_device(PyObject *object, wpx_device *device)
{
    int type, index;
    if (!parse_pair(object, "dl_device must be a tuple of two integers", &type, &index))
        return false;
    if ((type != DL_CPU && type != DL_CUDA) || index < 0) {
        PyErr_Format(PyExc_BufferError, "dl_device %R is neither the CPU nor a CUDA GPU", object);
        return false;
    }
    *device = (wpx_device){type == DL_CPU ? WPX_DEVICE_CPU : WPX_DEVICE_CUDA, index};
    return true;
}

/* None is the legacy stream. With -1, the consumer declines to name its own. */
static bool parse_consumer_stream(PyObject *object, void **stream)
{
    *stream = WPX_STREAM_LEGACY;
    if (object == Py_None)
        return true;
    if (!PyLong_Check(object))
        return wrong_type("stream must be an integer or None", object);
    int overflow;
    long handle = PyLong_AsLongAndOverflow(object, &overflow);
    if (overflow || handle != -1)
        return parse_stream(object, stream);
    *stream = WPX_STREAM_ANY;
    return true;
}

PyObject *array_dlpack(PyObject *self, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *given_stream = Py_None, *max_version = Py_None, *dl_device = Py_None, *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOO:__dlpack__", names, &given_stream,
                                     &max_version, &dl_device, &copy))
        return NULL;

    const array_object *object = (array_object *)self;
    wpx_device device = wpx_array_view(object->array)->device;
    void *stream;
    int major = 0, minor = 0;
    int must_copy = PyObject_IsTrue(copy);
    if (must_copy < 0 || !parse_consumer_stream(given_stream, &stream) ||
        (dl_device != Py_None && !parse_dl_device(dl_device, &device)) ||
        (max_version != Py_None &&
         !parse_pair(max_version, "max_version must be a tuple of two integers", &major, &minor)))
        return NULL;

    const char *reason = reason_to_copy(object, device, major >= 1);
    if (reason && !must_copy && copy != Py_None)
        return PyErr_Format(PyExc_BufferError, "copy=False, but the array %s", reason);

    bool copied = reason || must_copy;
    wpx_array *array = copied ? copy_array(object->array, device) : wpx_array_retain(object->array);
    if (!array)
        return NULL;
    /* CUDA orders blocking streams with the legacy one, so whoever names that may go on to use the
     * memory on any of them. PyTorch makes no blocking streams. */
    if (stream == WPX_STREAM_LEGACY && caller_is("torch."))
        stream = WPX_STREAM_LEGACY_ONLY;
    if (device.kind == WPX_DEVICE_CUDA)
        wpx_array_use_on_stream(array, stream);
    uint64_t shared_flags = object->read_only ? DL_READ_ONLY : 0;
    return new_capsule(array, major >= 1, copied ? DL_IS_COPIED : shared_flags);
}

PyObject *array_dlpack_device(PyObject *self, PyObject *unused)
{
    (void)unused;
    wpx_device device = wpx_array_view(((array_object *)self)->array)->device;
    bool on_gpu = device.kind == WPX_DEVICE_CUDA;
    return Py_BuildValue("ii", on_gpu ? DL_CUDA : DL_CPU, on_gpu ? device.index : 0);
}

static PyObject *interface_dict(const array_object *object, void *data)
{
    const wpx_view *view = wpx_array_view(object->array);
    int64_t unused[WPX_MAX_DIMS];
    PyObject *strides = element_strides(view, unused) ? Py_NewRef(Py_None)
                                                      : integer_tuple(view->strides, view->ndim);
    return Py_BuildValue("{sN sN ss s(KO) si sO}", "strides", strides, "shape",
                         integer_tuple(view->shape, view->ndim), "typestr",
                         dtype_typestr(view->dtype), "data", (unsigned long long)(uintptr_t)data,
                         object->read_only ? Py_True : Py_False, "version", 3, "stream", Py_None);
}

PyObject *array_cuda_interface(PyObject *self, void *unused)
{
    (void)unused;
    const array_object *object = (array_object *)self;
    const wpx_view *view = wpx_array_view(object->array);
    if (view->device.kind != WPX_DEVICE_CUDA)
        return PyErr_Format(PyExc_AttributeError, "a CPU array has no __cuda_array_interface__");
    wpx_array_use_on_stream(object->array, WPX_STREAM_ANY); /* the protocol names no consumer */
    return interface_dict(object, is_empty(view) ? NULL : view->data);
}

PyObject *core_host_interface(PyObject *module, PyObject *array)
{
    /* NumPy takes the address 0 for "no data", even in an empty array. */
    static _Alignas(16) char nothing[1];

    (void)module;
    const array_object *object = (array_object *)array;
    const wpx_view *view = Py_IS_TYPE(array, array_type) ? wpx_array_view(object->array) : NULL;
    if (!view || view->device.kind != WPX_DEVICE_CPU)
        return PyErr_Format(PyExc_TypeError, "expected a warpix.Array on the CPU");
    return interface_dict(object, is_empty(view) ? nothing : view->data);
}
