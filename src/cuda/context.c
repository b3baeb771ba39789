#include "cuda/context.h"

#include "base/error.h"

/* Freed results stay in the pool up to this size, since mapping them again takes longer than
 * decoding into them. */
#define POOL_KEEPS_BYTES ((uint64_t)2 << 30)

static gpu_context gpus[MOST_GPUS];
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

/* While any thread captures a CUDA graph, the default mode forbids allocating and waiting on every
 * other thread. Our streams are never captured, so we work in the relaxed mode. */
static _Thread_local int depth, outer_capture_mode;

wpx_status gpu_enter(gpu_context *gpu, wpx_error *error)
{
    TRY(cuda_start(error));
    TRY(cuda_check(cuda.context_push(gpu->context), "make its context current", error));
    if (depth++ == 0) {
        outer_capture_mode = CUDA_CAPTURE_RELAXED;
        cuda.exchange_capture_mode(&outer_capture_mode);
    }
    return WPX_OK;
}

void gpu_leave(void)
{
    if (--depth == 0)
        cuda.exchange_capture_mode(&outer_capture_mode);
    void *context;
    cuda.context_pop(&context);
}

static wpx_status load_kernels(gpu_context *gpu, int device, wpx_error *error)
{
    static const char *const names[] = {
#define X(name) #name,
        KERNELS(X)
#undef X
    };
    int result = gpu->module ? 0 : cuda.module_load(&gpu->module, wpx_kernel_image);
    if (result != 0) {
        int major = 0, minor = 0;
        const char *text = NULL;
        gpu->module = NULL;
        cuda.device_attribute(&major, CUDA_ATTRIBUTE_COMPUTE_MAJOR, device);
        cuda.device_attribute(&minor, CUDA_ATTRIBUTE_COMPUTE_MINOR, device);
        cuda.error_string(result, &text);
        return FAIL(error, WPX_ERROR_DEVICE,
                    "GPU %d (compute capability %d.%d, driver for CUDA %d.%d) could not load the "
                    "kernels, which were built for %s: %s (error %d)",
                    gpu->index, major, minor, cuda.version / 1000, cuda.version % 1000 / 10,
                    wpx_kernel_architectures, text ? text : "unknown cause", result);
    }
    int shared_bytes;
    result = cuda.device_attribute(&shared_bytes, CUDA_ATTRIBUTE_MOST_SHARED_BYTES, device);
    for (int i = 0; result == 0 && i < KERNEL_COUNT; i++) {
        result = cuda.module_function(&gpu->kernels[i], gpu->module, names[i]);
        if (result == 0)
            result =
                cuda.function_set(gpu->kernels[i], CUDA_FUNCTION_MOST_SHARED_BYTES, shared_bytes);
    }
    return cuda_check(result, "load a kernel", error);
}

static wpx_status make_pool(gpu_context *gpu, int device, wpx_error *error)
{
    int supported;
    TRY(cuda_check(cuda.device_attribute(&supported, CUDA_ATTRIBUTE_MEMORY_POOLS, device),
                   "describe the GPU", error));
    if (!supported)
        return WPX_OK;
    if (!gpu->pool_stream)
        TRY(cuda_make_stream(&gpu->pool_stream, error));
    if (!gpu->late_stream)
        TRY(cuda_make_stream(&gpu->late_stream, error));
    cuda_pool_properties properties = {.allocation_type = CUDA_ALLOCATION_PINNED,
                                       .location_type = CUDA_LOCATION_DEVICE,
                                       .location_id = gpu->index};
    uint64_t kept = POOL_KEEPS_BYTES;
    int off = 0; /* or a new result could wait for the last user of an old one */
    int result = gpu->pool ? 0 : cuda.pool_create(&gpu->pool, &properties);
    if (result == 0)
        result = cuda.pool_set(gpu->pool, CUDA_POOL_RELEASE_THRESHOLD, &kept);
    if (result == 0)
        result = cuda.pool_set(gpu->pool, CUDA_POOL_INTERNAL_DEPENDENCIES, &off);
    return cuda_check(result, "create a memory pool", error);
}

/* What a failed attempt made is kept for the next one. */
static wpx_status start_gpu(gpu_context *gpu, int index, wpx_error *error)
{
    int device;
    gpu->index = index;
    TRY(cuda_check(cuda.device_get(&device, index), "find the GPU", error));
    TRY(cuda_check(cuda.device_memory(&gpu->memory_bytes, device), "describe the GPU", error));
    if (!gpu->context)
        TRY(cuda_check(cuda.context_retain(&gpu->context, device), "start the GPU", error));
    TRY(gpu_enter(gpu, error));
    wpx_status status = load_kernels(gpu, device, error);
    if (status == WPX_OK)
        status = make_pool(gpu, device, error);
    gpu_leave();
    TRY(status);
    pthread_mutex_init(&gpu->lock, NULL);
    atomic_store(&gpu->ready, true);
    return WPX_OK;
}

wpx_status gpu_open(int index, gpu_context **gpu, wpx_error *error)
{
    TRY(cuda_start(error));
    if (index == WPX_CURRENT_GPU && cuda.context_device(&index) != 0)
        index = 0;
    TRY(cuda_check_index(index, error));
    *gpu = &gpus[index];
    if (gpu_if_open(index))
        return WPX_OK;
    pthread_mutex_lock(&opening);
    wpx_status status = gpu_if_open(index) ? WPX_OK : start_gpu(*gpu, index, error);
    pthread_mutex_unlock(&opening);
    return status;
}

gpu_context *gpu_if_open(int index)
{
    bool open = index >= 0 && index < MOST_GPUS && atomic_load(&gpus[index].ready);
    return open && !cuda_forked() ? &gpus[index] : NULL;
}

wpx_status gpu_take_stream(gpu_context *gpu, void **stream, wpx_error *error)
{
    pthread_mutex_lock(&gpu->lock);
    *stream = gpu->spare_count > 0 ? gpu->spare_streams[--gpu->spare_count] : NULL;
    pthread_mutex_unlock(&gpu->lock);
    return *stream ? WPX_OK : cuda_make_stream(stream, error);
}

void gpu_return_stream(gpu_context *gpu, void *stream)
{
    pthread_mutex_lock(&gpu->lock);
    bool kept = gpu->spare_count < MOST_SPARE_STREAMS;
    if (kept)
        gpu->spare_streams[gpu->spare_count++] = stream;
    pthread_mutex_unlock(&gpu->lock);
    if (!kept)
        cuda.stream_destroy(stream);
}

wpx_status gpu_drain(void *stream, wpx_error *error)
{
    return cuda_check(cuda.stream_wait(stream), "finish its work", error);
}

wpx_status gpu_mark(void *stream, void **event, wpx_error *error)
{
    int result = *event ? 0 : cuda.event_create(event, CUDA_EVENT_WITHOUT_TIMING);
    if (result == 0)
        result = cuda.event_record(*event, stream);
    return cuda_check(result, "record an event on the caller's stream", error);
}

wpx_status gpu_launch(gpu_context *gpu, kernel_id kernel, size_t blocks, unsigned threads,
                      size_t shared_bytes, void *stream, void *parameter, wpx_error *error)
{
    if (blocks == 0)
        return WPX_OK;
    return cuda_check(cuda.launch(gpu->kernels[kernel], (unsigned)blocks, 1, 1, threads, 1, 1,
                                  (unsigned)shared_bytes, stream, &parameter, NULL),
                      "launch a kernel", error);
}
