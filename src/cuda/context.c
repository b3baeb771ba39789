#include "cuda/context.h"

#include <math.h>
#include <sched.h>
#include <unistd.h>

#include "base/error.h"
#include "base/watch.h"
#include "cuda/advice.h"
#include "cuda/scratch.h"

#define RETRY_SECONDS 30
/* The driver's own wait keeps a core busy. Beside a model, whose kernels delay ours, several such
 * waits would take the cores from the thread that feeds the model. So a long wait sleeps. */
#define POLL_MICROSECONDS 1000
#define SLEEP_MICROSECONDS 50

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

static wpx_status load_kernels(gpu_context *gpu, wpx_error *error)
{
    static const char *const names[] = {
#define X(name) #name,
        KERNELS(X)
#undef X
    };
    int result = gpu->module ? 0 : cuda.module_load(&gpu->module, wpx_kernel_image);
    if (result != 0) {
        gpu->module = NULL;
        if (result != CUDA_OUT_OF_MEMORY)
            gpu->retry_time = INFINITY;
        return advise_on_kernels(gpu->index, gpu->traits.capability, result, error);
    }
    int shared_bytes = (int)gpu->traits.shared_bytes[0];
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
    uint64_t kept = traits_pool_bytes(&gpu->traits);
    int off = 0; /* or a new result could wait for the last user of an old one */
    int result = gpu->pool ? 0 : cuda.pool_create(&gpu->pool, &properties);
    if (result == 0)
        result = cuda.pool_set(gpu->pool, CUDA_POOL_RELEASE_THRESHOLD, &kept);
    if (result == 0)
        result = cuda.pool_set(gpu->pool, CUDA_POOL_INTERNAL_DEPENDENCIES, &off);
    return cuda_check(result, "create a memory pool", error);
}

void gpu_count_in_use(gpu_context *gpu, ptrdiff_t change)
{
    if (!gpu->pool)
        return;
    /* Moving the threshold in steps spares most results the call to the driver. */
    size_t kept = traits_pool_bytes(&gpu->traits), step = kept / 8;
    size_t steps = atomic_fetch_add(&gpu->bytes_in_use, (size_t)change) / step;
    /* Threads may set it out of order, so each looks again. The next step mends a failure. */
    for (size_t now; (now = atomic_load(&gpu->bytes_in_use) / step) != steps; steps = now)
        cuda.pool_set(gpu->pool, CUDA_POOL_RELEASE_THRESHOLD, &(uint64_t){now * step + kept});
}

static wpx_status fill_context(gpu_context *gpu, int device, wpx_error *error)
{
    TRY(load_kernels(gpu, error));
    if (!gpu->legacy_proxy)
        TRY(cuda_check(cuda.stream_create(&gpu->legacy_proxy, CUDA_STREAM_BLOCKING),
                       "create a stream", error));
    return make_pool(gpu, device, error);
}

/* What a failed attempt made is kept for the next one. */
static wpx_status start_gpu(gpu_context *gpu, int index, wpx_error *error)
{
    int device;
    gpu->index = index;
    TRY(advise_on_version(cuda.version, error));
    TRY(cuda_check(cuda.device_get(&device, index), "find the GPU", error));
    TRY(traits_read(device, &gpu->traits, error));
    int result = gpu->context ? 0 : cuda.context_retain(&gpu->context, device);
    if (result != 0)
        return advise_on_context(index, result, error);
    TRY(gpu_enter(gpu, error));
    wpx_status status = fill_context(gpu, device, error);
    gpu_leave();
    /* A context without our kernels would hold hundreds of megabytes for nothing. */
    if (!gpu->module) {
        cuda.context_release(device);
        gpu->context = NULL;
    }
    TRY(status);
    scratch_fit_default(gpu->traits.memory_bytes);
    pthread_mutex_init(&gpu->lock, NULL);
    atomic_store(&gpu->ready, true);
    return WPX_OK;
}

/* Tries to start a GPU. The caller holds `opening`. */
static wpx_status try_start(gpu_context *gpu, int index, bool insist, wpx_error *error)
{
    if (gpu_if_open(index))
        return WPX_OK;
    if (gpu->retry_time != INFINITY && (insist || seconds_now() >= gpu->retry_time)) {
        gpu->retry_time = seconds_now() + RETRY_SECONDS;
        if (start_gpu(gpu, index, &gpu->failure) == WPX_OK)
            return WPX_OK;
    }
    return error_copy(error, &gpu->failure);
}

static wpx_status open_gpu(int index, bool insist, gpu_context **gpu, wpx_error *error)
{
    TRY(cuda_start(error));
    if (index == WPX_CURRENT_GPU && cuda.context_device(&index) != 0)
        index = 0;
    TRY(cuda_check_index(index, error));
    *gpu = &gpus[index];
    if (gpu_if_open(index))
        return WPX_OK;
    pthread_mutex_lock(&opening);
    wpx_status status = try_start(*gpu, index, insist, error);
    pthread_mutex_unlock(&opening);
    return status;
}

wpx_status gpu_open(int index, gpu_context **gpu, wpx_error *error)
{
    return open_gpu(index, true, gpu, error);
}

wpx_status gpu_open_default(gpu_context **gpu, wpx_error *error)
{
    return open_gpu(WPX_CURRENT_GPU, false, gpu, error);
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
    double start = seconds_now();
    while (cuda.stream_query(stream) == CUDA_NOT_READY) {
        if ((seconds_now() - start) * 1e6 < POLL_MICROSECONDS)
            sched_yield();
        else
            usleep(SLEEP_MICROSECONDS);
    }
    return cuda_check(cuda.stream_wait(stream), "finish its work", error);
}

/* Replaces the legacy stream with its proxy while a blocking stream is being captured. */
static wpx_status check_capture(const gpu_context *gpu, void **stream, wpx_error *error)
{
    int capturing = 0;
    int result = cuda.stream_capturing(*stream, &capturing);
    if (result == CUDA_CAPTURE_IMPLICIT) {
        *stream = gpu->legacy_proxy;
        return WPX_OK;
    }
    if (result == 0 && capturing)
        return FAIL(error, WPX_ERROR_DEVICE,
                    "the stream is being captured into a CUDA graph, which cannot hold a call of "
                    "warpix: make the call outside the capture, or on another stream");
    return cuda_check(result, "use the caller's stream", error);
}

wpx_status gpu_mark(gpu_context *gpu, void *stream, void **event, wpx_error *error)
{
    int result = *event ? 0 : cuda.event_create(event, CUDA_EVENT_WITHOUT_TIMING);
    if (result == 0) {
        TRY(check_capture(gpu, &stream, error));
        result = cuda.event_record(*event, stream);
    }
    return cuda_check(result, "record an event on the caller's stream", error);
}

wpx_status gpu_await(gpu_context *gpu, void *stream, wpx_error *error)
{
    if (!gpu || !stream)
        return WPX_OK;
    TRY(gpu_enter(gpu, error));
    void *event = NULL;
    wpx_status status = gpu_mark(gpu, stream, &event, error);
    if (status == WPX_OK)
        status = cuda_check(cuda.event_wait(event), "wait for the caller's stream", error);
    if (event)
        cuda.event_destroy(event);
    gpu_leave();
    return status;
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
