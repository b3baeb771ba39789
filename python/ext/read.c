/* read, read_batch, read_bytes and info: one library call each, made without the GIL. */
#include "options.h"

#include <pthread.h>

typedef struct read_call {
    signal_watch watch; /* first, since check_signals gets the same `user` */
    wpx_read_options options;
    source_list list;
    borrowed out;
    PyObject *allocate; /* allocate(index, shape, dtype name) -> address */
    PyObject *shortage; /* its first exception for lack of memory, where errors are collected */
    bool collects;
    other_decoder other;
    wpx_error device_warning;
} read_call;

/* Takes back the exception that allocate() has raised, if it is for lack of memory. */
static void catch_shortage(read_call *call)
{
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    PyObject *answer = call_helper(PY_ERRORS, "is_lack_of_memory", "(O)", exception);
    if (answer == Py_True && !call->shortage)
        call->shortage = Py_NewRef(exception);
    if (answer == Py_False) {
        PyErr_Restore(type, exception, traceback);
    } else {
        Py_XDECREF(type);
        Py_XDECREF(exception);
        Py_XDECREF(traceback);
    }
    Py_XDECREF(answer);
}

/* Takes the GIL once for them all: beside a busy thread, each time costs milliseconds. */
static void call_allocate(read_call *call, size_t count, const size_t *indices, wpx_view *views)
{
    /* Frameworks give an empty array the address 0, which would mean that there is no memory. */
    static _Alignas(256) char nothing[1];

    PyEval_RestoreThread(call->watch.thread);
    for (size_t i = 0; i < count && !call->watch.raised; i++) {
        wpx_view *view = &views[i];
        PyObject *address = PyObject_CallFunction(
            call->allocate, "nNs", indices[i] == WPX_STACKED ? -1 : (Py_ssize_t)indices[i],
            integer_tuple(view->shape, view->ndim), wpx_dtype_name(view->dtype));
        view->data = !address ? NULL : is_empty(view) ? nothing : PyLong_AsVoidPtr(address);
        if (!address && call->collects)
            catch_shortage(call);
        Py_XDECREF(address);
        call->watch.raised = PyErr_Occurred() != NULL;
    }
    call->watch.thread = PyEval_SaveThread();
}

static bool on_allocate(void *user, size_t count, const size_t *indices, wpx_view *views)
{
    read_call *call = user;
    pthread_cleanup_push(sleep_for_ever, NULL);
    call_allocate(call, count, indices, views);
    pthread_cleanup_pop(0);

    return !call->watch.raised;
}

static void call_other(read_call *call, size_t count, wpx_other *const *files)
{
    PyEval_RestoreThread(call->watch.thread);
    call->watch.raised =
        call->watch.raised || !ask_other(&call->other, &call->options, count, files);
    call->watch.thread = PyEval_SaveThread();
}

static bool on_other(void *user, size_t count, wpx_other *const *files)
{
    read_call *call = user;
    pthread_cleanup_push(sleep_for_ever, NULL);
    call_other(call, count, files);
    pthread_cleanup_pop(0);

    return !call->watch.raised;
}

static bool set_destination(read_call *call, PyObject *out, PyObject *allocate)
{
    call->options.user = call;
    call->options.progress = check_signals;
    call->options.other = call->other.function ? on_other : NULL;
    if (allocate != Py_None) {
        call->allocate = allocate;
        call->options.allocate = on_allocate;
    }
    if (out == Py_None)
        return true;
    call->options.out = &call->out.view;
    return borrow_destination(out, call->options.stream, &call->out);
}

/* Releases the GIL. The default device is resolved here, to learn why it may be the CPU. */
static wpx_status enter_library(read_call *call, wpx_error *error)
{
    wpx_read_options *options = &call->options;
    begin_watch(&call->watch);
    if (options->device.kind == WPX_DEVICE_AUTO && !options->out)
        options->device = call->list.gpu;
    if (options->device.kind == WPX_DEVICE_AUTO && !options->out && !options->no_fallback)
        wpx_device_resolve(options->device, &options->device, &call->device_warning);
    if (call->list.gpu.kind != WPX_DEVICE_CUDA)
        return WPX_OK;

    /* The caller's stream may be producing the sources. */
    wpx_device owner = options->out ? options->out->device : options->device;
    bool is_numbered = owner.kind == WPX_DEVICE_CUDA && owner.index != WPX_CURRENT_GPU;
    return wait_for_stream(is_numbered ? owner : call->list.gpu, options->stream, error);
}

static bool leave_library(read_call *call)
{
    return end_watch(&call->watch) && warn_of_unusable_gpu(&call->device_warning);
}

static bool begin_call(read_call *call, PyObject *options, read_arguments *arguments)
{
    if (!parse_call_options(options, arguments))
        return false;
    call->other.function = arguments->other;
    call->list.stream = call->options.stream;
    call->list.takes_selections = true;
    call->list.wants_parts = arguments->selects_part;
    return true;
}

static void end_call(read_call *call)
{
    Py_XDECREF(call->shortage);
    give_back(&call->out);
    free_other(&call->other);
    free_sources(&call->list);
    free_options(&call->options);
}

/* wpx_read has one status for wrong options and for an image that does not fit them. Only the
 * former also comes from an empty source, for which nothing is allocated or written. */
static bool options_are_wrong(const wpx_read_options *options)
{
    wpx_source empty = WPX_INIT(wpx_source);
    return wpx_read(&empty, options, NULL, NULL) == WPX_ERROR_ARGUMENT;
}

static PyObject *image_error(const read_call *call, size_t index, const wpx_error *error)
{
    PyObject *exception = source_error(&call->list.sources[index], error);
    return blame_other(&call->other, index, blame_reader(call->list.owners[index], exception));
}

typedef struct byte_range {
    unsigned long long offset, size;
} byte_range;

/* Decodes, unless there is a `range`. With `out` or `allocate` the memory is not ours to hand out,
 * so the result is None. */
static PyObject *run_read(read_call *call, const byte_range *range)
{
    wpx_array *array = NULL;
    wpx_error error;
    wpx_status status = enter_library(call, &error);
    if (status == WPX_OK)
        status = range ? wpx_read_bytes(call->list.sources, range->offset, range->size,
                                        &call->options, &array, &error)
                       : wpx_read(call->list.sources, &call->options, &array, &error);
    bool of_image = status != WPX_ERROR_ARGUMENT || (!range && !options_are_wrong(&call->options));
    bool ok = leave_library(call);

    if (status != WPX_OK)
        return ok ? raise_object(of_image ? image_error(call, 0, &error)
                                          : error_object(&error, false))
                  : NULL;
    if (ok && !range && error.status != WPX_OK)
        ok = warn_of_salvage(&error);
    if (ok && !call->options.out && !call->allocate)
        return new_array(array, wpx_array_route(array), false);
    wpx_array_release(array);
    return ok ? Py_NewRef(Py_None) : NULL;
}

PyObject *core_read(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *source, *options, *out, *allocate;
    if (!PyArg_UnpackTuple(args, "read", 4, 4, &source, &options, &out, &allocate))
        return NULL;

    read_call call = {0};
    read_arguments arguments = {.options = &call.options, .list = &call.list};
    PyObject *result = NULL;
    if (begin_call(&call, options, &arguments) && gather_source(source, &call.list) &&
        parse_source_options(&arguments) && set_destination(&call, out, allocate))
        result = run_read(&call, NULL);
    end_call(&call);
    return result;
}

PyObject *core_read_bytes(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *source, *device, *stream, *io, *storage_options, *out, *allocate;
    byte_range range;
    if (!PyArg_ParseTuple(args, "OKKOOOOOO", &source, &range.offset, &range.size, &device, &stream,
                          &io, &storage_options, &out, &allocate))
        return NULL;

    read_call call = {.options = WPX_INIT(wpx_read_options), .list = {.wants_parts = true}};
    PyObject *result = NULL;
    bool ok = parse_device(device, &call.options.device) &&
              parse_any_stream(stream, &call.options.stream) && parse_io(io, &call.options.io);
    call.list.stream = call.options.stream;
    call.list.storage_options = storage_options;
    if (ok && gather_source(source, &call.list) && set_destination(&call, out, allocate))
        result = run_read(&call, &range);
    end_call(&call);
    return result;
}

/* A source that failed before the call has a better error than the library's "empty". */
static PyObject *item_error(const read_call *call, PyObject *index, const wpx_error *error)
{
    PyObject *early = call->list.failures ? PyDict_GetItem(call->list.failures, index) : NULL;
    return early ? Py_NewRef(early) : image_error(call, PyLong_AsSize_t(index), error);
}

/* A dict from index to exception, in order. With stop_on_error it holds the first real one. */
static PyObject *batch_errors(const read_call *call, const wpx_batch *batch)
{
    PyObject *errors = PyDict_New();
    size_t count = wpx_batch_error_count(batch) ? wpx_batch_count(batch) : 0;
    for (size_t i = 0; errors && i < count; i++) {
        const wpx_error *error = wpx_batch_error(batch, i);
        if (!error || error->status == WPX_ERROR_CANCELLED)
            continue;
        PyObject *index = PyLong_FromSize_t(i);
        PyObject *exception = index ? item_error(call, index, error) : NULL;
        if (!exception || PyDict_SetItem(errors, index, exception) != 0)
            Py_CLEAR(errors);
        Py_XDECREF(index);
        Py_XDECREF(exception);
        if (call->options.stop_on_error)
            break;
    }
    return errors;
}

static bool warn_of_salvaged(const wpx_batch *batch)
{
    size_t count = wpx_batch_warning_count(batch) ? wpx_batch_count(batch) : 0;
    for (size_t i = 0; i < count; i++) {
        const wpx_error *warning = wpx_batch_warning(batch, i);
        if (warning && !warn_of_salvage(warning))
            return false;
    }
    return true;
}

static PyObject *run_batch(read_call *call)
{
    wpx_batch *batch = NULL;
    wpx_error error;
    wpx_status status = enter_library(call, &error);
    if (status == WPX_OK)
        status =
            wpx_read_batch(call->list.sources, call->list.count, &call->options, &batch, &error);
    bool ok = leave_library(call);
    bool starved = status == WPX_ERROR_MEMORY || status == WPX_ERROR_DEVICE;
    if (ok && starved && call->shortage)
        return raise_object(Py_NewRef(call->shortage));
    if (status != WPX_OK)
        return ok ? raise_error(&error) : NULL;

    PyObject *errors = ok ? batch_errors(call, batch) : NULL;
    if (errors && (!call->options.stop_on_error || raise_first(errors)) && warn_of_salvaged(batch))
        return Py_BuildValue("NN", new_results(batch), errors);
    Py_XDECREF(errors);
    wpx_batch_free(batch);
    return NULL;
}

PyObject *core_read_batch(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *sources, *spans, *options, *out, *allocate, *given_stack;
    int collect;
    bool stack;
    if (!PyArg_ParseTuple(args, "OOOOOOp", &sources, &spans, &options, &out, &allocate,
                          &given_stack, &collect) ||
        !parse_flag(given_stack, "stack must be True or False", &stack))
        return NULL;

    read_call call = {0};
    read_arguments arguments = {.options = &call.options, .list = &call.list, .in_batch = true};
    PyObject *result = NULL;
    if (begin_call(&call, options, &arguments) &&
        (spans == Py_None ? gather_sources(sources, &call.list)
                          : gather_packed(sources, spans, &call.list)) &&
        parse_source_options(&arguments) && set_destination(&call, out, allocate)) {
        call.options.stack = stack;
        call.collects = collect;
        call.options.stop_on_error = !collect;
        result = run_batch(&call);
    }
    end_call(&call);
    return result;
}

static wpx_status read_info(const wpx_source *source, bool salvage, bool strict, wpx_info *info,
                            wpx_error *error)
{
    wpx_source part = *source;
    part.strict = strict;
    wpx_status status = wpx_open(&part, salvage, &part.file, error);
    if (status != WPX_OK)
        return status;
    status = wpx_get_info(&part, info, error);
    wpx_file_release(part.file);
    return status;
}

PyObject *core_info(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *source, *given_salvage, *limits, *storage_options;
    bool salvage, strict;
    if (!PyArg_UnpackTuple(args, "info", 4, 4, &source, &given_salvage, &limits,
                           &storage_options) ||
        !parse_salvage(given_salvage, &salvage, &strict))
        return NULL;

    source_list list = {.wants_parts = true};
    PyObject *result = NULL;
    list.storage_options = storage_options;
    if (gather_source(source, &list) && set_file_limits(limits, &list)) {
        wpx_info info = {.struct_size = sizeof info};
        wpx_error error;
        PyThreadState *thread = release_for_query();
        wpx_status status = read_info(list.sources, salvage, strict, &info, &error);
        PyEval_RestoreThread(thread);
        bool interrupted = PyErr_Occurred() != NULL;
        if (!interrupted && status != WPX_OK)
            raise_object(blame_reader(list.owners[0], source_error(list.sources, &error)));
        else if (!interrupted && (info.warning.status == WPX_OK || warn_of_salvage(&info.warning)))
            result = Py_BuildValue("sNssKsi", info.format, integer_tuple(info.shape, info.ndim),
                                   wpx_dtype_name(info.dtype), info.axes,
                                   (unsigned long long)info.page_count, info.compression,
                                   info.orientation);
    }
    free_sources(&list);
    return result;
}
