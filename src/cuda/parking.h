/* Freed memory that work on unknown streams may still use. It is parked until all the work that the
 * context held at that time has ended. */
#ifndef WPX_CUDA_PARKING_H
#define WPX_CUDA_PARKING_H

#include "cuda/context.h"

/* Waits for all queued work of the current context, and invalidates no CUDA graph capture. While it
 * waits, the driver holds up other threads' launches. False if CUDA has failed. */
bool gpu_await_all(void);

/* Parks a freed block without waiting. Once enough is parked, a thread is started that frees it. */
void parking_add(gpu_context *gpu, device_address address, size_t bytes);

/* Frees all that has been parked, after gpu_await_all if there is any. */
void parking_clear(gpu_context *gpu);

#endif
