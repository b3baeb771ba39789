/* Copies of arrays, within a device and between devices. */
#include "cpu/copy.h"
#include "array/array.h"
#include "array/download.h"
#include "base/error.h"
#include "base/view.h"
#include "gpu/copy/launch.h"

static wpx_status queue_copy(gpu_context *gpu, const wpx_view *to, const wpx_view *from,
                             void *stream, wpx_error *error)
{
    size_t bytes = view_bytes(to);
    if (from && from->device.kind == WPX_DEVICE_CPU)
        return cuda_check(cuda.upload((device_address)to->data, from->data, bytes, stream),
                          "copy to the GPU", error);
    if (from && to->device.kind == WPX_DEVICE_CPU)
        return cuda_check(cuda.download(to->data, (device_address)from->data, bytes, stream),
                          "copy from the GPU", error);
    if (from && view_is_c_ordered(from) && view_is_c_ordered(to))
        return cuda_check(
            cuda.copy((device_address)to->data, (device_address)from->data, bytes, stream),
            "copy on the GPU", error);
    return copy_launch(gpu, to, from, stream, error);
}

wpx_status view_copy(const wpx_view *to, const wpx_view *from, wpx_error *error)
{
    if (view_bytes(to) == 0)
        return WPX_OK;
    gpu_context *gpu;
    TRY(device_open(from && to->device.kind == WPX_DEVICE_CPU ? from->device : to->device, &gpu,
                    error));
    if (!gpu) {
        cpu_copy(to, from);
        return WPX_OK;
    }
    void *stream;
    TRY(gpu_enter(gpu, error));
    wpx_status status = gpu_take_stream(gpu, &stream, error);
    if (status == WPX_OK) {
        status = queue_copy(gpu, to, from, stream, error);
        if (status == WPX_OK)
            status = gpu_drain(stream, error);
        gpu_return_stream(gpu, stream);
    }
    gpu_leave();
    return status;
}

/* Makes a copy of an array that is C-ordered, or does not cross the bus. */
static wpx_status copy_once(const wpx_array *array, gpu_context *gpu, wpx_array **copy,
                            wpx_error *error)
{
    wpx_view view = array->view;
    gpu_context *holder;
    TRY(device_open(view.device, &holder, error));
    buffer *memory;
    bool downloads = holder && !gpu;
    TRY(downloads ? buffer_for_download(view_bytes(&view), &memory, error)
                  : buffer_allocate(gpu, view_bytes(&view), &memory, error));
    view.data = memory->data;
    view.device = device_of(gpu);
    view_set_c_strides(&view);
    download_range whole = {view.data, array->view.data, view_bytes(&view)};
    wpx_status status = downloads ? download_ranges(holder, &whole, 1, error)
                                  : view_copy(&view, &array->view, error);
    if (status == WPX_OK)
        status = array_make(&view, memory, array->route, copy, error);
    buffer_release(memory);
    return status;
}

wpx_status wpx_array_copy(const wpx_array *array, wpx_device device, wpx_array **copy,
                          wpx_error *error)
{
    gpu_context *from, *to;
    TRY(device_open(array->view.device, &from, error));
    TRY(device_open(device, &to, error));
    /* Only C-ordered data crosses the bus, and from GPU to GPU it goes through the host. */
    wpx_array *ordered = NULL, *on_host = NULL;
    wpx_status status = WPX_OK;
    if (from != to && !view_is_c_ordered(&array->view))
        status = copy_once(array, from, &ordered, error);
    if (status == WPX_OK && from != to && from && to)
        status = copy_once(ordered ? ordered : array, NULL, &on_host, error);
    if (status == WPX_OK)
        status = copy_once(on_host ? on_host : ordered ? ordered : array, to, copy, error);
    wpx_array_release(ordered);
    wpx_array_release(on_host);
    return status;
}
