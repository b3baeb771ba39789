/* Takes other libraries' arrays, for out= and asarray(): through NumPy's array interface, DLPack,
 * or the CUDA array interface, in that order. The last comes last since PyTorch's names no stream.
 */
#include "core.h"

#include "dlpack.h"

static bool refuse(PyObject *type, const char *message)
{
    PyErr_SetString(type, message);
    return false;
}

static bool succeeded(wpx_status status, const wpx_error *error)
{
    if (status != WPX_OK)
        raise_error(error);
    return status == WPX_OK;
}

static bool set_ndim(wpx_view *view, Py_ssize_t ndim)
{
    if (ndim < 0 || ndim > WPX_MAX_DIMS) {
        PyErr_Format(PyExc_ValueError, "the array has %zd axes; the most is %d", ndim,
                     WPX_MAX_DIMS);
        return false;
    }
    view->ndim = (int)ndim;
    return true;
}

static void set_c_order(wpx_view *view)
{
    uint64_t stride = wpx_dtype_size(view->dtype);
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        view->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)view->shape[axis];
    }
}

/* ---- DLPack -----------------------------------------------------------------------------------
 */

#define OWNER_NAME "warpix.borrowed"

/* The owner is a capsule of ours, whose context is set if the tensor is of the versioned kind. */
static void destroy_owner(PyObject *owner)
{
    PyObject *type, *value, *traceback; /* the deleter may run Python code */
    PyErr_Fetch(&type, &value, &traceback);
    dl_versioned *versioned = PyCapsule_GetContext(owner);
    dl_legacy *legacy = versioned ? NULL : PyCapsule_GetPointer(owner, OWNER_NAME);
    if (versioned && versioned->deleter)
        versioned->deleter(versioned);
    if (legacy && legacy->deleter)
        legacy->deleter(legacy);
    PyErr_Restore(type, value, traceback);
}

static bool is_gpu_type(int device_type)
{
    return device_type == DL_CUDA || device_type == DL_CUDA_MANAGED;
}

bool view_of_tensor(const dl_tensor *tensor, wpx_view *view)
{
    if (is_gpu_type(tensor->device_type) != (view->device.kind == WPX_DEVICE_CUDA))
        return refuse(PyExc_BufferError, "__dlpack__ and __dlpack_device__ name different devices");
    view->dtype = dtype_by_dlpack(tensor->code, tensor->bits);
    if (view->dtype == WPX_DTYPE_DEFAULT || tensor->lanes != 1) {
        PyErr_Format(PyExc_TypeError, "unsupported dtype: DLPack code %d, %d bits, %d lanes",
                     tensor->code, tensor->bits, tensor->lanes);
        return false;
    }
    if (!set_ndim(view, tensor->ndim))
        return false;

    view->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    for (int axis = 0; axis < view->ndim; axis++)
        view->shape[axis] = tensor->shape[axis];
    set_c_order(view);
    /* Unsigned, which also undoes a producer's unsigned division of a negative stride. */
    for (int axis = 0; tensor->strides && axis < view->ndim; axis++)
        view->strides[axis] = (int64_t)((uint64_t)tensor->strides[axis] * (tensor->bits / 8U));
    return true;
}

static bool consume_capsule(PyObject *capsule, borrowed *memory)
{
    bool is_versioned = PyCapsule_IsValid(capsule, DL_VERSIONED_NAME);
    if (!is_versioned && !PyCapsule_IsValid(capsule, DL_LEGACY_NAME))
        return wrong_type("__dlpack__ must give an unused DLPack capsule", capsule);

    void *managed = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    memory->owner = PyCapsule_New(managed, OWNER_NAME, destroy_owner);
    if (!memory->owner)
        return false;
    PyCapsule_SetName(capsule, is_versioned ? "used_" DL_VERSIONED_NAME : "used_" DL_LEGACY_NAME);
    if (!is_versioned)
        return view_of_tensor(&((dl_legacy *)managed)->tensor, &memory->view);

    const dl_versioned *versioned = managed;
    PyCapsule_SetContext(memory->owner, managed);
    if (versioned->major != 1)
        return refuse(PyExc_BufferError, "the array's DLPack version is not 1.x");
    memory->read_only = versioned->flags & DL_READ_ONLY;
    memory->copied = versioned->flags & DL_IS_COPIED;
    return view_of_tensor(&versioned->tensor, &memory->view);
}

static bool find_dlpack_device(PyObject *object, wpx_device *device)
{
    PyObject *pair = PyObject_CallMethod(object, "__dlpack_device__", NULL);
    int type, index;
    bool ok = pair && PyArg_Parse(pair, "(ii)", &type, &index);
    Py_XDECREF(pair);
    if (!ok)
        return false;
    if (!is_gpu_type(type) && type != DL_CPU && type != DL_CUDA_HOST) {
        PyErr_Format(PyExc_ValueError,
                     "the array is neither on the CPU nor on a CUDA GPU (DLPack device type %d)",
                     type);
        return false;
    }
    *device =
        is_gpu_type(type) ? (wpx_device){WPX_DEVICE_CUDA, index} : (wpx_device){WPX_DEVICE_CPU, 0};
    return true;
}

static bool lend_stream(borrowed *memory)
{
    void *stream;
    wpx_error error;
    PyThreadState *thread = PyEval_SaveThread(); /* this may start CUDA */
    wpx_status status = wpx_stream_acquire(memory->view.device, &stream, &error);
    PyEval_RestoreThread(thread);
    if (status == WPX_OK)
        memory->view.stream = memory->lent_stream = stream;
    return succeeded(status, &error);
}

/* The producer makes the stream that we name wait for its own. PyTorch refuses the per-thread one.
 */
static bool borrow_dlpack(PyObject *object, void *stream, borrowed *memory)
{
    if (!find_dlpack_device(object, &memory->view.device))
        return false;
    if (memory->view.device.kind == WPX_DEVICE_CUDA) {
        if (stream && stream != WPX_STREAM_PER_THREAD)
            memory->view.stream = stream;
        else if (!lend_stream(memory))
            return false;
    }

    PyObject *answer = call_helper(PY_FRAMEWORKS, "request_capsule", "(ON)", object,
                                   PyLong_FromVoidPtr(memory->view.stream));
    PyObject *capsule;
    int immutable = 0;
    bool ok = answer && PyArg_ParseTuple(answer, "Op", &capsule, &immutable) &&
              consume_capsule(capsule, memory);
    Py_XDECREF(answer);
    memory->read_only = memory->read_only || immutable;
    return ok;
}

/* ---- The array interfaces ---------------------------------------------------------------------
 */

/* A borrowed reference; None for a missing key. */
static PyObject *entry(PyObject *interface, const char *key)
{
    PyObject *value = PyDict_GetItemString(interface, key);
    return value ? value : Py_None;
}

bool parse_integers(PyObject *sequence, int count, int64_t *values)
{
    if (PySequence_Size(sequence) != count)
        return refuse(PyExc_ValueError, "the array interface's strides do not match its shape");
    for (int i = 0; i < count; i++) {
        PyObject *item = PySequence_GetItem(sequence, i);
        values[i] = item ? PyLong_AsLongLong(item) : -1;
        Py_XDECREF(item);
        if (values[i] == -1 && PyErr_Occurred())
            return false;
    }
    return true;
}

static bool describe_interface(PyObject *interface, borrowed *memory)
{
    wpx_view *view = &memory->view;
    if (!PyDict_Check(interface))
        return wrong_type("an array interface must be a dict", interface);
    PyObject *data = entry(interface, "data"), *typestr = entry(interface, "typestr");
    PyObject *shape = entry(interface, "shape"), *strides = entry(interface, "strides");
    if (!PyTuple_Check(data) || !PyUnicode_Check(typestr) || !PySequence_Check(shape))
        return refuse(PyExc_TypeError, "the array interface lacks an address, typestr or shape");
    if (entry(interface, "mask") != Py_None)
        return refuse(PyExc_ValueError, "masked arrays are not supported");

    PyObject *address;
    int read_only;
    const char *spelling = PyUnicode_AsUTF8AndSize(typestr, NULL);
    if (!spelling || !PyArg_ParseTuple(data, "Op", &address, &read_only))
        return false;
    memory->read_only = read_only;
    view->data = PyLong_AsVoidPtr(address);
    if (!view->data && PyErr_Occurred())
        return false;
    view->dtype = dtype_by_typestr(spelling);
    if (view->dtype == WPX_DTYPE_DEFAULT) {
        PyErr_Format(PyExc_TypeError, "unsupported dtype: %R", typestr);
        return false;
    }
    if (!set_ndim(view, PySequence_Size(shape)) || !parse_integers(shape, view->ndim, view->shape))
        return false;
    set_c_order(view);
    return strides == Py_None || parse_integers(strides, view->ndim, view->strides);
}

/* The interface names no device. Where it names no stream, the owner may use the default one. */
static bool locate_cuda_interface(PyObject *interface, wpx_view *view)
{
    wpx_error error;
    wpx_device current = {WPX_DEVICE_CUDA, WPX_CURRENT_GPU};
    PyThreadState *thread = PyEval_SaveThread();
    wpx_status status = view->data ? wpx_device_of_pointer(view->data, &view->device, &error)
                                   : wpx_device_resolve(current, &view->device, &error);
    PyEval_RestoreThread(thread);
    if (!succeeded(status, &error))
        return false;
    if (view->device.kind != WPX_DEVICE_CUDA)
        return refuse(PyExc_ValueError, "__cuda_array_interface__ does not point to GPU memory");

    PyObject *stream = entry(interface, "stream");
    view->stream = WPX_STREAM_LEGACY;
    return stream == Py_None || parse_stream(stream, &view->stream);
}

/* ---- Either -----------------------------------------------------------------------------------
 */

/* NULL without an exception if there is no such attribute. */
static PyObject *optional_attribute(PyObject *object, const char *name)
{
    PyObject *value = PyObject_GetAttrString(object, name);
    if (!value && PyErr_ExceptionMatches(PyExc_AttributeError))
        PyErr_Clear();
    return value;
}

static bool borrow(PyObject *object, void *stream, borrowed *memory)
{
    memory->view.device = (wpx_device){WPX_DEVICE_CPU, 0};
    PyObject *interface = optional_attribute(object, "__array_interface__");
    bool on_host = interface != NULL;
    if (!interface && !PyErr_Occurred()) {
        if (PyObject_HasAttrString(object, "__dlpack__"))
            return borrow_dlpack(object, stream, memory);
        interface = optional_attribute(object, "__cuda_array_interface__");
    }
    if (!interface)
        return !PyErr_Occurred() &&
               wrong_type("out must be a NumPy, DLPack or CUDA-array-interface array", object);

    /* A NumPy scalar's interface owns the memory that it describes. */
    memory->owner = PyTuple_Pack(2, object, interface);
    bool ok = memory->owner && describe_interface(interface, memory) &&
              (on_host || locate_cuda_interface(interface, &memory->view));
    Py_DECREF(interface);
    return ok;
}

bool borrow_destination(PyObject *object, void *stream, borrowed *memory)
{
    wpx_view *view = &memory->view;
    if (Py_IS_TYPE(object, array_type)) {
        const array_object *ours = (array_object *)object;
        *view = *wpx_array_view(ours->array);
        memory->read_only = ours->read_only;
        view->stream = assumed_stream(object, stream);
    } else if (!borrow(object, stream, memory)) {
        return false;
    }

    if (memory->read_only)
        return refuse(PyExc_ValueError, "out is read-only (a JAX array always is: use to='jax')");
    if (memory->copied)
        return refuse(PyExc_ValueError, "out gave a copy of itself, so it cannot be filled");
    for (int axis = 0; axis < view->ndim; axis++)
        if (view->strides[axis] == 0 && view->shape[axis] > 1 && !is_empty(view))
            return refuse(PyExc_ValueError, "out is broadcast: its elements share memory");
    return true;
}

void give_back(borrowed *memory)
{
    if (memory->lent_stream)
        wpx_stream_release(memory->view.device, memory->lent_stream);
    Py_XDECREF(memory->owner);
}

/* Runs on any thread. Once Python is shutting down, the owner is left to the system. */
static void release_owner(void *owner)
{
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)owner);
    PyGILState_Release(state);
}

PyObject *core_wrap(PyObject *module, PyObject *object)
{
    (void)module;
    borrowed memory = {0};
    PyObject *result = NULL;
    if (borrow(object, NULL, &memory)) {
        wpx_array *array;
        wpx_error error;
        PyThreadState *thread = PyEval_SaveThread();
        wpx_status status =
            wpx_array_wrap(&memory.view, release_owner, memory.owner, &array, &error);
        PyEval_RestoreThread(thread);
        if (succeeded(status, &error)) {
            memory.owner = NULL;
            result = new_array(array, WPX_ROUTE_NONE, memory.read_only);
        }
    }
    give_back(&memory);
    return result;
}
