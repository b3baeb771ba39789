/* cuCtxSynchronize and cuCtxRecordEvent cover every stream, but they invalidate any capture that is
 * under way, and no call tells whether there is one. Freeing an ordinary allocation also waits for
 * every stream, and a thread in the relaxed capture mode may do that at any time. It holds up other
 * threads' launches meanwhile, so one wait serves much memory. */
#include "cuda/parking.h"

#include <stdlib.h>

#include "base/pool.h"
#include "base/sizes.h"

/* Memory is freed once this much is parked, or a 32nd of the GPU's if that is less. */
#define MOST_PARKED (1024 * MIB)
/* A smaller block counts as this much, which bounds the length of the list. */
#define LEAST_COUNTED (64 * KIB)
/* How long the process's exit waits for a thread that is inside the driver. */
#define EXIT_SECONDS 10

typedef struct parked_block {
    device_address address;
    size_t bytes;
    struct parked_block *next;
} parked_block;

/* Held while blocks are waited for and freed. */
static pthread_mutex_t clearing = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool exiting;

bool gpu_await_all(void)
{
    device_address address;
    void *pinned;
    if (cuda.allocate(&address, 1) == 0)
        return cuda.release(address) == 0;
    /* The GPU is full. Freeing pinned memory waits in the same way, but takes longer. */
    return cuda.allocate_pinned(&pinned, 1, CUDA_HOST_PORTABLE_AND_MAPPED) == 0 &&
           cuda.release_pinned(pinned) == 0;
}

static void free_block(gpu_context *gpu, device_address address, size_t bytes)
{
    if (gpu->pool)
        cuda.pool_release(address, gpu->pool_stream);
    else
        cuda.release(address);
    gpu_count_in_use(gpu, -(ptrdiff_t)bytes);
}

/* Frees the parked blocks. The caller holds `clearing`. */
static void clear(gpu_context *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    parked_block *list = gpu->parked;
    gpu->parked = NULL;
    gpu->parked_bytes = 0;
    pthread_mutex_unlock(&gpu->lock);
    if (!list)
        return;
    /* If even this fails, the memory is better lost than reused under a running kernel. */
    bool idle = gpu_await_all();
    for (parked_block *block; (block = list); free(block)) {
        list = block->next;
        if (idle)
            free_block(gpu, block->address, block->bytes);
    }
    /* The pool gives back what it holds above its threshold only at a wait. */
    if (gpu->pool)
        cuda.stream_wait(gpu->pool_stream);
}

void parking_clear(gpu_context *gpu)
{
    pthread_mutex_lock(&clearing);
    clear(gpu);
    pthread_mutex_unlock(&clearing);
}

static void *clear_in_background(void *gpu)
{
    pthread_mutex_lock(&clearing);
    if (!exiting && gpu_enter(gpu, NULL) == WPX_OK) {
        clear(gpu);
        gpu_leave();
    }
    pthread_mutex_unlock(&clearing);
    return NULL;
}

/* Runs before the driver's own exit handlers, which were registered earlier. */
static void leave_driver(void)
{
    exiting = true;
    struct timespec end = deadline_after(EXIT_SECONDS);
    if (!cuda_forked() && pthread_mutex_timedlock(&clearing, &end) == 0)
        pthread_mutex_unlock(&clearing);
}

static void prepare_for_exit(void)
{
    (void)atexit(leave_driver);
}

static bool start_clearing(gpu_context *gpu)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_exit);
    pthread_t thread;
    return thread_start(&thread, clear_in_background, gpu) && pthread_detach(thread) == 0;
}

void parking_add(gpu_context *gpu, device_address address, size_t bytes)
{
    parked_block *block = malloc(sizeof *block);
    if (!block) {
        if (gpu_await_all())
            free_block(gpu, address, bytes);
        return;
    }
    size_t limit = min_size(gpu->traits.memory_bytes / 32, MOST_PARKED);
    pthread_mutex_lock(&gpu->lock);
    *block = (parked_block){address, bytes, gpu->parked};
    gpu->parked = block;
    bool was_full = gpu->parked_bytes >= limit;
    gpu->parked_bytes += max_size(bytes, LEAST_COUNTED);
    bool filled = !was_full && gpu->parked_bytes >= limit;
    pthread_mutex_unlock(&gpu->lock);
    if (filled && !start_clearing(gpu))
        parking_clear(gpu);
}
