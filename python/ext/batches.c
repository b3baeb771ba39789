/* read_batch, read_views and transform: the calls that give batches. */
#include "read_call.h"
#include "write.h"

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

/* Returns NULL for a call that has failed as a whole. */
static PyObject *raise_failure(const read_call *call, const wpx_error *error)
{
    bool starved = error->status == WPX_ERROR_MEMORY || error->status == WPX_ERROR_DEVICE;
    return starved && call->shortage ? raise_object(Py_NewRef(call->shortage)) : raise_error(error);
}

/* Returns (results, errors). Takes over `batch`, also when it fails. */
static PyObject *outcome_of(const read_call *call, wpx_batch *batch, bool warns)
{
    PyObject *errors = batch_errors(call, batch);
    if (errors && (!call->options.stop_on_error || raise_first(errors)) &&
        (!warns || warn_of_salvaged(batch)))
        return Py_BuildValue("NN", new_results(batch), errors);
    Py_XDECREF(errors);
    wpx_batch_free(batch);
    return NULL;
}

static PyObject *conclude(read_call *call, wpx_status status, wpx_batch *batch,
                          const wpx_error *error)
{
    if (leave_library(call))
        return status == WPX_OK ? outcome_of(call, batch, true) : raise_failure(call, error);
    wpx_batch_free(batch);
    return NULL;
}

/* A call for one batch, and what Python has asked of it. */
typedef struct batch_call {
    read_call call;
    read_arguments arguments;
    PyObject *out, *allocate;
} batch_call;

/* `request` is the tuple (options, out, allocate, stack, collect). */
static bool begin_batch(batch_call *own, PyObject *request)
{
    read_call *call = &own->call;
    PyObject *options, *given_stack;
    int collect;
    bool stack;
    own->arguments.options = &call->options;
    own->arguments.list = &call->list;
    own->arguments.in_batch = true;
    if (!PyArg_ParseTuple(request, "OOOOp", &options, &own->out, &own->allocate, &given_stack,
                          &collect) ||
        !parse_flag(given_stack, "stack must be True or False", &stack) ||
        !begin_call(call, options, &own->arguments))
        return false;
    call->options.stack = stack;
    call->collects = collect;
    call->options.stop_on_error = !collect;
    return true;
}

static bool gather(PyObject *sources, PyObject *spans, source_list *list)
{
    return spans == Py_None ? gather_sources(sources, list) : gather_packed(sources, spans, list);
}

static bool complete_batch(batch_call *own)
{
    return take_source_options(&own->call, &own->arguments) &&
           set_destination(&own->call, own->out, own->allocate);
}

PyObject *core_read_batch(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *sources, *spans, *request, *result = NULL;
    if (!PyArg_UnpackTuple(args, "read_batch", 3, 3, &sources, &spans, &request))
        return NULL;

    batch_call own = {0};
    read_call *call = &own.call;
    if (begin_batch(&own, request) && gather(sources, spans, &call->list) && complete_batch(&own)) {
        wpx_batch *batch = NULL;
        wpx_error error;
        wpx_status status = enter_library(call, &error);
        if (status == WPX_OK)
            status = wpx_read_batch(call->list.sources, call->list.count, &call->options, &batch,
                                    &error);
        result = conclude(call, status, batch, &error);
    }
    end_call(call);
    return result;
}

static bool gather_arrays(PyObject *arrays, bool stacked, image_list *images, source_list *list)
{
    if (!(stacked ? gather_stacked(arrays, images) : gather_images(arrays, images)))
        return false;
    for (size_t i = images->count; i-- > 0;)
        if (images->views[i].device.kind == WPX_DEVICE_CUDA)
            list->gpu = images->views[i].device;
    return gather_blanks(images->count, list);
}

PyObject *core_transform(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *arrays, *request, *result = NULL;
    int stacked, channels_first;
    if (!PyArg_ParseTuple(args, "OppO", &arrays, &stacked, &channels_first, &request))
        return NULL;

    batch_call own = {0};
    read_call *call = &own.call;
    bool ok = begin_batch(&own, request);
    image_list images = {.takes_none = true, .held.stream = call->options.stream};
    if (ok && gather_arrays(arrays, stacked, &images, &call->list) && complete_batch(&own)) {
        wpx_batch *batch = NULL;
        wpx_error error;
        wpx_status status = enter_library(call, &error);
        if (status == WPX_OK)
            status =
                wpx_transform(images.views, channels_first ? WPX_LAYOUT_CHW : WPX_LAYOUT_HWC,
                              call->list.sources, images.count, &call->options, &batch, &error);
        result = conclude(call, status, batch, &error);
    }
    free_images(&images);
    end_call(call);
    return result;
}

/* The library's arguments for all views, which share one allocation with `calls`. */
typedef struct view_calls {
    size_t count;
    batch_call *calls;
    const wpx_source **sources;
    const wpx_read_options **options;
    wpx_batch **batches;
} view_calls;

/* The first view gathers the sources, and the others copy them. */
static bool begin_views(view_calls *views, PyObject *sources, PyObject *spans, PyObject *requests)
{
    source_list *first = &views->calls->call.list;
    bool ok = true, wants_parts = false;
    for (size_t i = 0; ok && i < views->count; i++) {
        ok = begin_batch(&views->calls[i], PyTuple_GetItem(requests, (Py_ssize_t)i));
        wants_parts |= views->calls[i].call.list.wants_parts;
    }
    first->wants_parts = wants_parts;
    ok = ok && gather(sources, spans, first);
    for (size_t i = 1; ok && i < views->count; i++)
        ok = copy_sources(first, &views->calls[i].call.list);
    for (size_t i = 0; ok && i < views->count; i++) {
        ok = complete_batch(&views->calls[i]);
        views->sources[i] = views->calls[i].call.list.sources;
        views->options[i] = &views->calls[i].call.options;
    }
    return ok;
}

static PyObject *run_views(view_calls *views)
{
    read_call *first = &views->calls->call, *failed = first;
    for (size_t i = 0; i < views->count; i++)
        if (views->options[i]->out && first->options.device.kind == WPX_DEVICE_AUTO)
            first->options.device = views->options[i]->out->device;
    wpx_error error;
    wpx_status status = enter_library(first, &error);
    for (size_t i = 1; i < views->count; i++) {
        views->calls[i].call.watch = first->watch;
        views->calls[i].call.options.device = first->options.device;
    }
    if (status == WPX_OK)
        status = wpx_read_views(views->sources, first->list.count, views->options, views->count,
                                views->batches, &error);
    for (size_t i = 1; i < views->count; i++) {
        first->watch.raised |= views->calls[i].call.watch.raised;
        failed = views->calls[i].call.shortage ? &views->calls[i].call : failed;
    }
    bool ok = leave_library(first);
    if (status != WPX_OK)
        return ok ? raise_failure(failed, &error) : NULL;

    PyObject *outcomes = ok ? PyList_New((Py_ssize_t)views->count) : NULL;
    for (size_t i = 0; i < views->count; i++) {
        other_decoder *other = &views->calls[i].call.other;
        other->causes = other->causes ? other->causes : Py_XNewRef(first->other.causes);
        PyObject *outcome =
            outcomes ? outcome_of(&views->calls[i].call, views->batches[i], i == 0) : NULL;
        if (!outcomes)
            wpx_batch_free(views->batches[i]);
        else if (!outcome || PyList_SetItem(outcomes, (Py_ssize_t)i, outcome) != 0)
            Py_CLEAR(outcomes);
    }
    return outcomes;
}

PyObject *core_read_views(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *sources, *spans, *requests;
    if (!PyArg_ParseTuple(args, "OOO!", &sources, &spans, &PyTuple_Type, &requests))
        return NULL;

    view_calls views = {(size_t)PyTuple_Size(requests)};
    views.calls = PyMem_Calloc(views.count + 1, sizeof(batch_call) + 3 * sizeof(void *));
    if (!views.calls)
        return PyErr_NoMemory();
    views.sources = (const wpx_source **)(views.calls + views.count);
    views.options = (const wpx_read_options **)(views.sources + views.count);
    views.batches = (wpx_batch **)(views.options + views.count);
    PyObject *result = begin_views(&views, sources, spans, requests) ? run_views(&views) : NULL;
    for (size_t i = views.count; i-- > 0;)
        end_call(&views.calls[i].call);
    PyMem_Free(views.calls);
    return result;
}
