#include "cuda/memory.h"

#include "base/error.h"

wpx_status gpu_allocate(gpu_context *gpu, size_t bytes, device_address *address, wpx_error *error)
{
    int result = gpu->pool ? cuda.pool_allocate(address, bytes, gpu->pool, gpu->pool_stream)
                           : cuda.allocate(address, bytes);
    if (result == CUDA_OUT_OF_MEMORY)
        return FAIL(error, WPX_ERROR_DEVICE, "GPU %d is out of memory: %zu more bytes are needed",
                    gpu->index, bytes);
    if (result == 0 && gpu->pool) {
        result = cuda.stream_wait(gpu->pool_stream);
        if (result != 0)
            cuda.pool_release(*address, gpu->pool_stream);
    }
    return cuda_check(result, "allocate memory", error);
}

/* Makes late_stream wait for the users' queued work. */
static bool follow_users(gpu_context *gpu, unsigned users)
{
    bool any = users & USED_BY_ANY_STREAM;
    if (any && !cuda.context_record)
        return false;
    pthread_mutex_lock(&gpu->lock);
    int result =
        gpu->late_event ? 0 : cuda.event_create(&gpu->late_event, CUDA_EVENT_WITHOUT_TIMING);
    if (result == 0)
        result = any ? cuda.context_record(gpu->context, gpu->late_event)
                     : cuda.event_record(gpu->late_event, WPX_STREAM_LEGACY);
    if (result == 0)
        result = cuda.stream_follow(gpu->late_stream, gpu->late_event, 0);
    pthread_mutex_unlock(&gpu->lock);
    return result == 0;
}

void gpu_release(gpu_context *gpu, device_address address, unsigned users)
{
    if (users && gpu->pool && follow_users(gpu, users)) {
        cuda.pool_release(address, gpu->late_stream);
        return;
    }
    /* If even this fails, the memory is better lost than reused under a running kernel. */
    if (users && cuda.context_wait() != 0)
        return;
    if (gpu->pool)
        cuda.pool_release(address, gpu->pool_stream);
    else
        cuda.release(address);
}

void gpu_trim(gpu_context *gpu)
{
    if (!gpu->pool)
        return;
    /* The pool gives up only what the host has seen to be free. Asking never blocks. */
    cuda.stream_query(gpu->late_stream);
    cuda.stream_wait(gpu->pool_stream);
    cuda.pool_trim(gpu->pool, 0);
}
