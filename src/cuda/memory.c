#include "cuda/memory.h"

#include <string.h>

#include "base/error.h"
#include "base/poison.h"
#include "base/sizes.h"
#include "cuda/parking.h"

/* Threads take turns in the driver, and the pool would cost a small image three of its eight calls.
 * So a few blocks up to this size are kept for the next results. Only a few, since the driver
 * reclaims the pool's free blocks when another library needs memory, but cannot reclaim a spare. */
#define LARGEST_SPARE (4 * MIB)

static bool is_kept(const gpu_context *gpu, size_t bytes)
{
    return gpu->pool && bytes <= LARGEST_SPARE;
}

/* Returns the size of the block for `bytes`. Those that are kept come in four sizes to each power
 * of two. */
static size_t block_size(const gpu_context *gpu, size_t bytes)
{
    if (!is_kept(gpu, bytes))
        return bytes;
    size_t step = ARRAY_ALIGNMENT;
    while (8 * step < bytes)
        step *= 2;
    return round_up(bytes, step);
}

/* Takes a block out of the spares. The caller holds the lock. */
static device_address remove_spare(gpu_context *gpu, int index)
{
    spare_block *block = &gpu->spare_blocks[index];
    device_address address = block->address;
    ASAN_UNPOISON_MEMORY_REGION((void *)address, block->bytes);
    memmove(block, block + 1, (size_t)(--gpu->block_count - index) * sizeof *block);
    return address;
}

static device_address take_spare(gpu_context *gpu, size_t bytes)
{
    pthread_mutex_lock(&gpu->lock);
    int index = gpu->block_count - 1;
    while (index >= 0 && gpu->spare_blocks[index].bytes != bytes)
        index--;
    device_address address = index >= 0 ? remove_spare(gpu, index) : 0;
    pthread_mutex_unlock(&gpu->lock);
    return address;
}

static void keep_spare(gpu_context *gpu, spare_block block)
{
    ASAN_POISON_MEMORY_REGION((void *)block.address, block.bytes);
    pthread_mutex_lock(&gpu->lock);
    device_address oldest = gpu->block_count == MOST_SPARE_BLOCKS ? remove_spare(gpu, 0) : 0;
    gpu->spare_blocks[gpu->block_count++] = block;
    pthread_mutex_unlock(&gpu->lock);
    if (oldest)
        cuda.pool_release(oldest, gpu->pool_stream);
}

static void free_spares(gpu_context *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    while (gpu->block_count > 0)
        cuda.pool_release(remove_spare(gpu, 0), gpu->pool_stream);
    pthread_mutex_unlock(&gpu->lock);
}

static int ask_driver(gpu_context *gpu, size_t bytes, device_address *address)
{
    return gpu->pool ? cuda.pool_allocate(address, bytes, gpu->pool, gpu->pool_stream)
                     : cuda.allocate(address, bytes);
}

static wpx_status allocate(gpu_context *gpu, size_t bytes, device_address *address,
                           wpx_error *error)
{
    int result = ask_driver(gpu, bytes, address);
    if (result == CUDA_OUT_OF_MEMORY) {
        parking_clear(gpu);
        free_spares(gpu);
        result = ask_driver(gpu, bytes, address);
    }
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

wpx_status gpu_allocate(gpu_context *gpu, size_t bytes, device_address *address, wpx_error *error)
{
    size_t size = block_size(gpu, bytes);
    /* The block is counted first, since allocating ends in a wait, which trims the pool. */
    gpu_count_in_use(gpu, (ptrdiff_t)size);
    *address = is_kept(gpu, bytes) ? take_spare(gpu, size) : 0;
    wpx_status status = *address ? WPX_OK : allocate(gpu, size, address, error);
    if (status == WPX_OK)
        ASAN_POISON_MEMORY_REGION((char *)*address + bytes, size - bytes);
    else
        gpu_count_in_use(gpu, (ptrdiff_t)(0 - size));
    return status;
}

/* Makes late_stream wait for the work on the legacy stream. */
static bool follow_legacy_stream(gpu_context *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    int result =
        gpu->late_event ? 0 : cuda.event_create(&gpu->late_event, CUDA_EVENT_WITHOUT_TIMING);
    if (result == 0)
        result = cuda.event_record(gpu->late_event, gpu->legacy_proxy);
    if (result == 0)
        result = cuda.stream_follow(gpu->late_stream, gpu->late_event, 0);
    pthread_mutex_unlock(&gpu->lock);
    return result == 0;
}

void gpu_release(gpu_context *gpu, device_address address, size_t bytes, unsigned users)
{
    size_t size = block_size(gpu, bytes);
    if (!users && is_kept(gpu, bytes)) {
        keep_spare(gpu, (spare_block){address, size});
    } else if (!users && gpu->pool) {
        cuda.pool_release(address, gpu->pool_stream);
    } else if (users == USED_BY_LEGACY_STREAM && gpu->pool && follow_legacy_stream(gpu)) {
        cuda.pool_release(address, gpu->late_stream);
    } else {
        parking_add(gpu, address, size); /* it stays in use until it is freed there */
        return;
    }
    gpu_count_in_use(gpu, -(ptrdiff_t)size);
}

void gpu_trim(gpu_context *gpu)
{
    parking_clear(gpu);
    if (!gpu->pool)
        return;
    free_spares(gpu);
    /* The pool gives up only what the host has seen to be free. Asking never blocks. */
    cuda.stream_query(gpu->late_stream);
    cuda.stream_wait(gpu->pool_stream);
    cuda.pool_trim(gpu->pool, 0);
}
