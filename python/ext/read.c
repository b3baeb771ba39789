/* read, read_bytes and info: one library call each, made without the GIL. */
#include "read_call.h"

/* wpx_read has one status for wrong options and for an image that does not fit them. Only the
 * former also comes from an empty source, for which nothing is allocated or written. */
static bool options_are_wrong(const wpx_read_options *options)
{
    wpx_source empty = WPX_INIT(wpx_source);
    return wpx_read(&empty, options, NULL, NULL) == WPX_ERROR_ARGUMENT;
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
        take_source_options(&call, &arguments) && set_destination(&call, out, allocate))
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
