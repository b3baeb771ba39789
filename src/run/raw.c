/* Reads a range of a source's bytes into an array, in waves and without decoding. */
#include "run/raw.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/view.h"
#include "format/file.h"
#include "gpu/fetch/stage.h"
#include "run/remote.h"
#include "run/wave.h"

#define STEP_BYTES (512 * KIB)

typedef struct raw_wave {
    wave base;
    const byte_source *source;
    size_t offset, size, step_bytes;
    uint8_t *to;
    bool direct;
} raw_wave;

static void read_step(wave *base, size_t step)
{
    const raw_wave *one_wave = (raw_wave *)base;
    size_t first = step * one_wave->step_bytes,
           size = min_size(one_wave->step_bytes, one_wave->size - first);
    size_t offset = one_wave->offset + first;
    direct_reader reader = {.gpu = base->call->gpu};
    wpx_error error;
    wpx_status status =
        !base->space ? source_read(one_wave->source, offset, size, one_wave->to + first, &error)
        : one_wave->direct
            ? direct_read(&reader, one_wave->source, offset, size, one_wave->to + first, &error)
            : source_copy(one_wave->source, offset, size, base->space->pinned + first, &error);
    direct_end(&reader);
    if (status != WPX_OK)
        call_fail(base->call, 0, &error);
}

static wpx_status queue_upload(wave *base, wpx_error *error)
{
    const raw_wave *one_wave = (raw_wave *)base;
    if (one_wave->direct)
        return WPX_OK;
    return cuda_check(cuda.upload((device_address)one_wave->to, base->space->pinned, one_wave->size,
                                  base->space->stream),
                      "copy to the GPU", error);
}

static wpx_status land(wave *base, bool sound, wpx_error *error)
{
    (void)sound;
    (void)error;
    free(base);
    return WPX_OK;
}

static wpx_status start_waves(wave_queue *waves, raw_wave whole, wpx_error *error)
{
    size_t most = waves_scale_size(SCRATCH_USUAL_PINNED, 2);
    for (size_t done = 0; done < whole.size && !call_any_failed(waves->call); done += most) {
        raw_wave next = whole;
        next.offset += done;
        next.to += done;
        next.size = min_size(most, whole.size - done);
        size_t staged = whole.direct ? 1 : next.size;
        TRY(waves_make_room(waves, PACE_OF_LINK, (scratch_need){staged, 1}, &next.base, error));
        raw_wave *one_wave = malloc(sizeof *one_wave);
        if (!one_wave && next.base.space)
            scratch_return(next.base.space);
        if (!one_wave)
            return FAIL_MEMORY(error);
        *one_wave = next;
        waves_start(waves, &one_wave->base, divide_up(next.size, next.step_bytes),
                    whole.size <= most);
    }
    return WPX_OK;
}

/* Copies the source's bytes from `offset` on into contiguous memory on the call's device. */
static wpx_status fill(read_call *call, const byte_source *source, size_t offset,
                       const wpx_view *to, wpx_error *error)
{
    if (source->gpu && source->gpu == call->gpu) {
        wpx_view from = *to;
        from.data = (void *)(source->data + offset);
        return view_copy(to, &from, error);
    }
    bool direct = direct_chosen(call->gpu, call->request.options.io, source);
    raw_wave whole = {.base = {.step = read_step, .queue = queue_upload, .land = land},
                      .source = source,
                      .offset = offset,
                      .size = view_bytes(to),
                      .step_bytes = STEP_BYTES * (direct || source->store ? DIRECT_STEP_FACTOR : 1),
                      .to = to->data,
                      .direct = direct};
    wave_queue waves = {.call = call};
    wpx_status status = start_waves(&waves, whole, error);
    while (waves.oldest) {
        call->abandoned = status != WPX_OK;
        wpx_status retired = waves_retire(&waves, status == WPX_OK ? error : NULL);
        status = status == WPX_OK ? retired : status;
    }
    return status == WPX_OK && call_any_failed(call) ? error_copy(error, call->batch->items->error)
                                                     : status;
}

static wpx_status make_array(read_call *call, wpx_view view, bool ours, wpx_array **array,
                             wpx_error *error)
{
    const wpx_read_options *options = &call->request.options;
    buffer *memory = NULL;
    if (ours || !options->allocate) {
        TRY(buffer_allocate(call->gpu, view_bytes(&view), &memory, error));
        view.data = memory->data;
    } else if (options->allocate(options->user, 1, &(size_t){0}, &view) && view.data) {
        TRY(call_mark_stream(call, error));
    } else {
        return FAIL(error, WPX_ERROR_CANCELLED, "the allocator gave no memory");
    }
    wpx_status status = array_make(&view, memory, WPX_ROUTE_NONE, array, error);
    buffer_release(memory);
    return status;
}

static wpx_status read_range(read_call *call, const byte_source *source, size_t offset, size_t size,
                             wpx_array **array, wpx_error *error)
{
    const wpx_view *out = call->request.has_out ? &call->request.out : NULL;
    offset = min_size(offset, source->size);
    wpx_view view = {.device = device_of(call->gpu), .dtype = WPX_UINT8, .ndim = 1, .strides = {1}};
    view.shape[0] = (int64_t)min_size(size, source->size - offset);
    if (out && (out->dtype != WPX_UINT8 || out->ndim != 1 || out->shape[0] != view.shape[0]))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "out has the shape %s and holds %s, but the bytes need %s and uint8",
                    view_shape_text(out).text, dtype_name(out->dtype), view_shape_text(&view).text);
    wpx_array *own = NULL;
    if (out && view_is_c_ordered(out)) {
        view.data = out->data;
    } else {
        TRY(make_array(call, view, out != NULL, &own, error));
        view.data = own->view.data;
    }
    wpx_status status = call_await_gates(call, error);
    if (status == WPX_OK)
        status = fill(call, source, offset, &view, error);
    if (status == WPX_OK && out && own)
        status = view_copy(out, &view, error);
    if (status == WPX_OK && out)
        status = array_make(out, NULL, WPX_ROUTE_NONE, array, error);
    else if (status == WPX_OK)
        *array = wpx_array_retain(own);
    wpx_array_release(own);
    return status;
}

wpx_status raw_read(read_call *call, uint64_t offset, uint64_t size, wpx_array **array,
                    wpx_error *error)
{
    TRY(call_await_sources(call, error));
    const wpx_source *spec = call->sources;
    if (spec->file)
        return read_range(call, file_source(spec->file), offset, size, array, error);
    byte_source source;
    wpx_error cause;
    wpx_status status = remote_open_range(spec, offset, size, &source, &cause);
    if (status == WPX_OK) {
        status = read_range(call, &source, offset, size, array, error);
    } else {
        call_fail(call, 0, &cause);
        error_copy(error, &cause);
    }
    source_close(&source);
    return status;
}
