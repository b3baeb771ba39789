/* Names, devices, streams and scratch memory in warpix.h. */
#include "api/tagged.h"
#include "array/array.h"
#include "array/spare_memory.h"
#include "base/pool.h"
#include "base/view.h"
#include "cpu/jpeg/decode.h"
#include "cuda/scratch.h"
#include "run/group.h"
#include "run/remembered_files.h"
#include "run/slices/scheduler.h"

#define SMALLEST_SCRATCH_LIMIT MIB

const char *wpx_version(void)
{
    return WPX_VERSION;
}

size_t wpx_dtype_size(wpx_dtype dtype)
{
    return dtype_size(dtype);
}

const char *wpx_dtype_name(wpx_dtype dtype)
{
    return dtype_name(dtype);
}

const char *wpx_route_name(wpx_route route)
{
    static const char *const names[] = {
        [WPX_ROUTE_GPU] = "gpu", [WPX_ROUTE_CPU] = "cpu", [WPX_ROUTE_HYBRID] = "hybrid"};
    return (size_t)route < COUNT_OF(names) ? names[route] : NULL;
}

wpx_status wpx_device_resolve(wpx_device wanted, wpx_device *device, wpx_error *error)
{
    gpu_context *gpu;
    TRY(device_open(wanted, &gpu, error));
    if (gpu || wanted.kind != WPX_DEVICE_AUTO || !cuda_gpu_present())
        error_clear(error);
    *device = device_of(gpu);
    return WPX_OK;
}

wpx_status wpx_device_of_pointer(const void *pointer, wpx_device *device, wpx_error *error)
{
    TRY(cuda_start(error));
    int type = 0, index = 0;
    int attributes[] = {CUDA_POINTER_MEMORY_TYPE, CUDA_POINTER_DEVICE};
    void *values[] = {&type, &index};
    TRY(cuda_check(cuda.pointer_attributes(2, attributes, values, (device_address)pointer),
                   "find the device of a pointer", error));
    *device = type == CUDA_MEMORY_TYPE_DEVICE ? (wpx_device){WPX_DEVICE_CUDA, index}
                                              : (wpx_device){WPX_DEVICE_CPU, 0};
    return WPX_OK;
}

wpx_status wpx_stream_acquire(wpx_device device, void **stream, wpx_error *error)
{
    gpu_context *gpu;
    if (device.kind != WPX_DEVICE_CUDA || device.index < 0)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a stream belongs to a numbered GPU");
    TRY(gpu_open(device.index, &gpu, error));
    TRY(gpu_enter(gpu, error));
    wpx_status status = cuda_make_stream(stream, error);
    gpu_leave();
    return status;
}

/* The stream may still be waiting for a producer, so it cannot serve another call. */
void wpx_stream_release(wpx_device device, void *stream)
{
    gpu_context *gpu = gpu_if_open(device.index);
    if (gpu && stream && gpu_enter(gpu, NULL) == WPX_OK) {
        cuda.stream_destroy(stream);
        gpu_leave();
    }
}

int wpx_thread_count(void)
{
    return pool_threads();
}

wpx_status wpx_get_system_info(wpx_system_info *info, wpx_error *error)
{
    wpx_status status = cuda_start(error);
    wpx_system_info facts = {.threads = pool_threads(),
                             .kernel_architectures = wpx_kernel_architectures,
                             .driver_version = cuda.version,
                             .gpu_count = status == WPX_OK ? cuda.gpu_count : 0};
    cpu_jpeg_describe(&facts);
    TRY(give_tagged(info, &facts, sizeof facts, error));
    return status;
}

wpx_status wpx_get_gpu_info(int index, wpx_gpu_info *info, wpx_error *error)
{
    TRY(cuda_start(error));
    TRY(cuda_check_index(index, error));
    wpx_gpu_info facts = {0};
    int device;
    size_t bytes = 0;
    int result = cuda.device_get(&device, index);
    if (result == 0)
        result = cuda.device_name(facts.name, sizeof facts.name, device);
    if (result == 0)
        result = cuda.device_attribute(&facts.compute_major, CUDA_ATTRIBUTE_COMPUTE_MAJOR, device);
    if (result == 0)
        result = cuda.device_attribute(&facts.compute_minor, CUDA_ATTRIBUTE_COMPUTE_MINOR, device);
    if (result == 0)
        result = cuda.device_memory(&bytes, device);
    TRY(cuda_check(result, "describe the GPU", error));
    facts.memory_bytes = bytes;
    return give_tagged(info, &facts, sizeof facts, error);
}

size_t wpx_scratch_limit(void)
{
    return scratch_limit();
}

wpx_status wpx_set_scratch_limit(size_t bytes, wpx_error *error)
{
    if (bytes < SMALLEST_SCRATCH_LIMIT)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a scratch limit of %zu bytes is too small: the least is 1 MiB", bytes);
    scratch_set_limit(bytes);
    spare_memory_free();
    return WPX_OK;
}

size_t wpx_scratch_size(void)
{
    return scratch_size();
}

void wpx_release_scratch(void)
{
    scratch_free_idle();
    remembered_forget();
    group_free_spares();
    spare_memory_free();
    slices_free_spares();
}
