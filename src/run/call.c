#include "run/call.h"

#include "base/error.h"
#include "format/file.h"

static wpx_status mark(read_call *call, int gate, void *stream, wpx_error *error)
{
    if (!call->gpu || !stream)
        return WPX_OK;
    TRY(gpu_enter(call->gpu, error));
    wpx_status status = gpu_mark(stream, &call->gates[gate], error);
    gpu_leave();
    return status;
}

wpx_status call_mark_stream(read_call *call, wpx_error *error)
{
    return mark(call, GATE_STREAM, call->request.options.stream, error);
}

wpx_status call_begin(read_call *call, const wpx_source *sources, size_t count, bool single,
                      const wpx_read_options *options, wpx_error *error)
{
    memset(call, 0, offsetof(read_call, request));
    call->sources = sources;
    call->count = count;
    TRY(request_make(options, count, single, &call->request, error));
    wpx_device device = call->request.options.device;
    if (device.kind == WPX_DEVICE_AUTO && call->request.options.no_fallback)
        device = (wpx_device){WPX_DEVICE_CUDA, WPX_CURRENT_GPU};
    TRY(device_open(device, &call->gpu, error));

    call->batch = batch_make(count, device_of(call->gpu), call->request.options.layout);
    wpx_status status = call->batch ? call_mark_stream(call, error) : FAIL_MEMORY(error);
    if (status == WPX_OK)
        status = mark(call, GATE_OUT, call->request.out.stream, error);
    if (status != WPX_OK)
        call_end(call);
    return status;
}

wpx_status call_follow_gates(const read_call *call, void *stream, wpx_error *error)
{
    for (int i = 0; i < GATE_COUNT; i++)
        if (call->gates[i])
            TRY(cuda_check(cuda.stream_follow(stream, call->gates[i], 0),
                           "wait for the caller's stream", error));
    return WPX_OK;
}

static wpx_status run_on_stream(const read_call *call, uint8_t *memory, queue_function *queue,
                                void *context, wpx_error *error)
{
    void *stream;
    TRY(gpu_take_stream(call->gpu, &stream, error));
    wpx_status status = call_follow_gates(call, stream, error);
    if (status == WPX_OK)
        status = queue(context, memory, stream, error);
    wpx_status drained = gpu_drain(stream, status == WPX_OK ? error : NULL);
    gpu_return_stream(call->gpu, stream);
    return status != WPX_OK ? status : drained;
}

wpx_status call_run_on_gpu(const read_call *call, size_t bytes, queue_function *queue,
                           void *context, wpx_error *error)
{
    buffer *memory;
    TRY(buffer_allocate(call->gpu, bytes, &memory, error));
    wpx_status status = gpu_enter(call->gpu, error);
    if (status == WPX_OK) {
        status = run_on_stream(call, memory->data, queue, context, error);
        gpu_leave();
    }
    buffer_release(memory);
    return status;
}

wpx_status call_report_progress(const read_call *call, wpx_error *error)
{
    const wpx_read_options *options = &call->request.options;
    if (options->progress && !options->progress(options->user, call->finished, call->count))
        return FAIL(error, WPX_ERROR_CANCELLED, "the call was cancelled");
    return WPX_OK;
}

static void name_source(const read_call *call, size_t index, wpx_error *error)
{
    wpx_source source = call->sources[index];
    if (source.file && !source.name)
        source.name = file_name(source.file);
    source_name_error(&source, call->request.single ? SIZE_MAX : index, error);
}

void call_fail(read_call *call, size_t index, wpx_error *error)
{
    name_source(call, index, error);
    batch_keep(&call->batch->items[index].error, error);
    atomic_store(&call->any_failed, true);
}

void call_warn(read_call *call, size_t index, wpx_error *error)
{
    name_source(call, index, error);
    batch_keep(&call->batch->items[index].warning, error);
}

void call_end(read_call *call)
{
    for (int i = 0; i < GATE_COUNT; i++) {
        if (call->gates[i] && gpu_enter(call->gpu, NULL) == WPX_OK) {
            cuda.event_destroy(call->gates[i]);
            gpu_leave();
        }
    }
    wpx_batch_free(call->batch);
}
