#include "array/array.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/view.h"

wpx_status array_make(const wpx_view *view, buffer *memory, wpx_route route, wpx_array **array,
                      wpx_error *error)
{
    wpx_array *made = malloc(sizeof *made);
    if (!made)
        return FAIL_MEMORY(error);
    *made = (wpx_array){1, buffer_retain(memory), route, *view};
    made->view.stream = NULL;
    *array = made;
    return WPX_OK;
}

wpx_status device_open(wpx_device device, gpu_context **gpu, wpx_error *error)
{
    *gpu = NULL;
    if (device.kind == WPX_DEVICE_CUDA)
        return gpu_open(device.index, gpu, error);
    if (device.kind == WPX_DEVICE_AUTO && gpu_open_default(gpu, error) != WPX_OK)
        *gpu = NULL;
    if ((unsigned)device.kind > WPX_DEVICE_CUDA)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%d is no kind of device", (int)device.kind);
    return WPX_OK;
}

wpx_device device_of(const gpu_context *gpu)
{
    return gpu ? (wpx_device){WPX_DEVICE_CUDA, gpu->index} : (wpx_device){WPX_DEVICE_CPU, 0};
}

const wpx_view *wpx_array_view(const wpx_array *array)
{
    return &array->view;
}

wpx_route wpx_array_route(const wpx_array *array)
{
    return array->route;
}

wpx_array *wpx_array_retain(wpx_array *array)
{
    atomic_fetch_add(&array->references, 1);
    return array;
}

void wpx_array_release(wpx_array *array)
{
    if (!array || atomic_fetch_sub(&array->references, 1) != 1)
        return;
    buffer_release(array->memory);
    free(array);
}

void wpx_array_use_on_stream(wpx_array *array, void *stream)
{
    if (array->memory && stream)
        atomic_fetch_or(&array->memory->users, stream == WPX_STREAM_LEGACY_ONLY
                                                   ? USED_BY_LEGACY_STREAM
                                                   : USED_BY_ANY_STREAM);
}

bool wpx_array_is_shared(const wpx_array *array)
{
    return !array->memory || array->memory->release || array->memory->users;
}

wpx_status wpx_array_wrap(const wpx_view *view, void (*release)(void *user), void *user,
                          wpx_array **array, wpx_error *error)
{
    gpu_context *gpu;
    TRY(view_check(view, "the array", error));
    TRY(device_open(view->device, &gpu, error));
    TRY(gpu_await(gpu, view->stream, error));
    buffer *memory = release ? malloc(sizeof *memory) : NULL;
    if (release && !memory)
        return FAIL_MEMORY(error);
    if (memory)
        *memory = (buffer){.release = release, .user = user};
    wpx_status status = array_make(view, memory, WPX_ROUTE_NONE, array, error);
    if (status != WPX_OK)
        free(memory);
    return status; /* NOLINT(clang-analyzer-unix.Malloc): the array holds it */
}
