/* One GPU: its primary context, our kernels in it, and spare streams. */
#ifndef WPX_CUDA_CONTEXT_H
#define WPX_CUDA_CONTEXT_H

#include <pthread.h>
#include <stdatomic.h>

#include "cuda/driver.h"
#include "cuda/kernel_list.h"
#include "cuda/traits.h"

#define MOST_SPARE_STREAMS 16
#define MOST_SPARE_BLOCKS 32

typedef struct spare_block {
    device_address address;
    size_t bytes;
} spare_block;

/* A GPU's state, which lives until the process ends: the driver must not be called after main
 * returns. */
typedef struct gpu_context {
    atomic_bool ready;
    int index;
    gpu_traits traits;
    void *context, *module;
    void *kernels[KERNEL_COUNT];

    /* Why the last attempt to start the GPU failed, and when to try again; see gpu_open. */
    wpx_error failure;
    double retry_time;

    /* A blocking stream that gets no work, so an event on it stands for the work on the legacy
     * stream. Using the legacy stream itself invalidates any capture on a blocking stream. */
    void *legacy_proxy;
    void *pool;        /* the memory pool for results; NULL where the GPU has no memory pools */
    void *pool_stream; /* never waits for anything, so that allocations are usable at once */
    void *late_stream; /* frees memory behind the work on the legacy stream */
    void *late_event;
    atomic_size_t bytes_in_use; /* of the pool, by live and parked results */

    pthread_mutex_t lock;        /* guards late_event and all that follows */
    struct parked_block *parked; /* see cuda/parking.h */
    size_t parked_bytes;
    void *spare_streams[MOST_SPARE_STREAMS];
    int spare_count;
    spare_block spare_blocks[MOST_SPARE_BLOCKS]; /* of the pool, oldest first */
    int block_count;
} gpu_context;

/* Starts the GPU with this index (or WPX_CURRENT_GPU) on first use. If its driver refuses the
 * kernels, later calls get the same error at once. After any other failure they try again. */
wpx_status gpu_open(int index, gpu_context **gpu, wpx_error *error);

/* Like gpu_open of the current GPU, for a caller that can take the CPU instead. It tries again only
 * some seconds after a failure, since an attempt can take longer than the caller's work. */
wpx_status gpu_open_default(gpu_context **gpu, wpx_error *error);

/* Returns the GPU with this index if it has been started, else NULL. */
gpu_context *gpu_if_open(int index);

/* Makes the context current until gpu_leave. Pairs may nest. Everything in src/cuda and src/gpu
 * that takes a gpu_context must be called between them. */
wpx_status gpu_enter(gpu_context *gpu, wpx_error *error);
void gpu_leave(void);

/* Notes that more bytes of the pool are in use, or fewer. The pool gives back what it holds above a
 * threshold, and the bytes in use count as held. So the threshold follows them, or large live
 * arrays would leave no room for freed ones. */
void gpu_count_in_use(gpu_context *gpu, ptrdiff_t change);

wpx_status gpu_take_stream(gpu_context *gpu, void **stream, wpx_error *error);
void gpu_return_stream(gpu_context *gpu, void *stream);

/* Waits for a stream of ours. Even after a failure, none of its work is still running. */
wpx_status gpu_drain(void *stream, wpx_error *error);

/* gpu_mark and gpu_await are for a caller's stream, and refuse one that is being captured into a
 * CUDA graph. gpu_mark notes in `*event`, which is made if it is NULL, the work that `stream` holds
 * now. gpu_await waits for that work, needs no gpu_enter, and accepts NULL for either. */
wpx_status gpu_mark(gpu_context *gpu, void *stream, void **event, wpx_error *error);
wpx_status gpu_await(gpu_context *gpu, void *stream, wpx_error *error);

wpx_status gpu_launch(gpu_context *gpu, kernel_id kernel, size_t blocks, unsigned threads,
                      size_t shared_bytes, void *stream, void *parameter, wpx_error *error);

#endif
