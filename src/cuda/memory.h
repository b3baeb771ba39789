/* GPU memory for results. */
#ifndef WPX_CUDA_MEMORY_H
#define WPX_CUDA_MEMORY_H

#include "cuda/context.h"

/* Who may still have work queued on memory that is being freed. */
typedef enum memory_users {
    USED_BY_NONE = 0,
    USED_BY_LEGACY_STREAM = 1, /* and by no blocking stream */
    /* Any other stream. Its handle is not kept, since its owner may destroy it first. */
    USED_BY_ANY_STREAM = 2
} memory_users;

/* Allocates GPU memory that is usable at once, on any stream. */
wpx_status gpu_allocate(gpu_context *gpu, size_t bytes, device_address *address, wpx_error *error);

/* Frees memory from gpu_allocate. `bytes` is what was asked for, and `users` a set of
 * memory_users. */
void gpu_release(gpu_context *gpu, device_address address, size_t bytes, unsigned users);

/* Gives unused memory back to the driver. Waits for the GPU if any is parked. */
void gpu_trim(gpu_context *gpu);

#endif
