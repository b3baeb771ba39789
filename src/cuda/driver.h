/* The CUDA driver, opened at run time. Types and numbers are those of its ABI, so that the library
 * builds without CUDA's headers. */
#ifndef WPX_CUDA_DRIVER_H
#define WPX_CUDA_DRIVER_H

#include "warpix.h"

#define MOST_GPUS 64
/* The CUDA version of driver 525. The library calls nothing that is newer. */
#define CUDA_OLDEST_VERSION 12000

typedef uint64_t device_address;

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_INITIALIZED = 3,
    CUDA_STUB_LIBRARY = 34,
    CUDA_NO_DEVICE = 100,
    CUDA_NO_BINARY = 209,
    CUDA_NO_JIT_COMPILER = 221,
    CUDA_JIT_DISABLED = 223,
    CUDA_NOT_READY = 600,
    CUDA_SYSTEM_NOT_READY = 802,
    CUDA_DRIVER_MISMATCH = 803,
    CUDA_COMPAT_UNSUPPORTED = 804,
    CUDA_CAPTURE_IMPLICIT = 906,

    CUDA_ATTRIBUTE_MULTIPROCESSORS = 16,
    CUDA_ATTRIBUTE_TEXTURE_WIDTH = 22,
    CUDA_ATTRIBUTE_TEXTURE_HEIGHT = 23,
    CUDA_ATTRIBUTE_COMPUTE_MAJOR = 75,
    CUDA_ATTRIBUTE_COMPUTE_MINOR = 76,
    CUDA_ATTRIBUTE_MULTIPROCESSOR_SHARED_BYTES = 81,
    CUDA_ATTRIBUTE_MOST_SHARED_BYTES = 97,
    CUDA_ATTRIBUTE_RESERVED_SHARED_BYTES = 111,
    CUDA_ATTRIBUTE_MEMORY_POOLS = 115,
    CUDA_FUNCTION_MOST_SHARED_BYTES = 8,
    CUDA_POINTER_MEMORY_TYPE = 2,
    CUDA_POINTER_DEVICE = 9,
    CUDA_MEMORY_TYPE_DEVICE = 2,
    CUDA_STREAM_BLOCKING = 0,
    CUDA_STREAM_NON_BLOCKING = 1,
    CUDA_EVENT_WITHOUT_TIMING = 2,
    CUDA_HOST_PORTABLE_AND_MAPPED = 3,
    CUDA_CAPTURE_RELAXED = 2,
    CUDA_POOL_INTERNAL_DEPENDENCIES = 3,
    CUDA_POOL_RELEASE_THRESHOLD = 4,
    CUDA_ALLOCATION_PINNED = 1,
    CUDA_LOCATION_DEVICE = 1,

    CUDA_MEMORY_TYPE_ARRAY = 3,
    CUDA_RESOURCE_ARRAY = 0,
    CUDA_FORMAT_UINT8 = 0x01,
    CUDA_FORMAT_UINT16 = 0x02,
    CUDA_FORMAT_UINT32 = 0x03,
    CUDA_FORMAT_INT8 = 0x08,
    CUDA_FORMAT_INT16 = 0x09,
    CUDA_FORMAT_INT32 = 0x0a,
    CUDA_FORMAT_FLOAT16 = 0x10,
    CUDA_FORMAT_FLOAT32 = 0x20,
    CUDA_ADDRESS_WRAP = 0,
    CUDA_ADDRESS_CLAMP = 1,
    CUDA_ADDRESS_MIRROR = 2,
    CUDA_ADDRESS_BORDER = 3,
    CUDA_FILTER_POINT = 0,
    CUDA_FILTER_LINEAR = 1,
    CUDA_SAMPLE_AS_INTEGER = 1,
    CUDA_SAMPLE_NORMALIZED = 2
};

typedef struct cuda_pool_properties {
    int allocation_type, handle_types, location_type, location_id;
    void *security_attributes;
    unsigned char reserved[64];
} cuda_pool_properties;

/* CUDA_ARRAY_DESCRIPTOR */
typedef struct cuda_array_description {
    size_t width, height;
    int format;
    unsigned channels;
} cuda_array_description;

typedef struct cuda_copy_end {
    size_t x_bytes, y, z, level;
    int memory_type;
    void *host;
    device_address address;
    void *array, *reserved;
    size_t pitch, rows;
} cuda_copy_end;

/* CUDA_MEMCPY3D */
typedef struct cuda_box_copy {
    cuda_copy_end from, to;
    size_t row_bytes, rows, depth;
} cuda_box_copy;

/* CUDA_RESOURCE_DESC, for an array */
typedef struct cuda_resource {
    int type;
    void *array;
    int reserved[30];
    unsigned flags;
} cuda_resource;

/* CUDA_TEXTURE_DESC */
typedef struct cuda_sampling {
    int address[3], filter;
    unsigned flags, anisotropy;
    int mipmap_filter;
    float mipmap_bias, mipmap_least, mipmap_most, border[4];
    int reserved[12];
} cuda_sampling;

/* X(field, symbol, the CUDA version that brought it, parameters). A plain symbol is the oldest ABI,
 * hence the explicit _v2. */
/* clang-format off */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(init, cuInit, 2000, (unsigned flags))                                                        \
    X(driver_version, cuDriverGetVersion, 2020, (int *version))                                    \
    X(error_string, cuGetErrorString, 6000, (int result, const char **text))                       \
    X(device_count, cuDeviceGetCount, 2000, (int *count))                                          \
    X(device_get, cuDeviceGet, 2000, (int *device, int index))                                     \
    X(device_name, cuDeviceGetName, 2000, (char *name, int size, int device))                      \
    X(device_uuid, cuDeviceGetUuid_v2, 11040, (char *uuid, int device))                            \
    X(device_attribute, cuDeviceGetAttribute, 2000, (int *value, int attribute, int device))       \
    X(device_memory, cuDeviceTotalMem_v2, 3020, (size_t *bytes, int device))                       \
    X(context_retain, cuDevicePrimaryCtxRetain, 7000, (void **context, int device))                \
    X(context_release, cuDevicePrimaryCtxRelease_v2, 11000, (int device))                          \
    X(context_push, cuCtxPushCurrent_v2, 4000, (void *context))                                    \
    X(context_pop, cuCtxPopCurrent_v2, 4000, (void **context))                                     \
    X(context_current, cuCtxGetCurrent, 4000, (void **context))                                    \
    X(context_device, cuCtxGetDevice, 2000, (int *device))                                         \
    X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010, (int *mode))                \
    X(module_load, cuModuleLoadData, 2000, (void **module, const void *image))                     \
    X(module_function, cuModuleGetFunction, 2000,                                                  \
      (void **function, void *module, const char *name))                                           \
    X(function_set, cuFuncSetAttribute, 9000, (void *function, int attribute, int value))          \
    X(launch, cuLaunchKernel, 4000,                                                                \
      (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,        \
       unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,                    \
       void **parameters, void **extra))                                                           \
    X(stream_create, cuStreamCreate, 2000, (void **stream, unsigned flags))                        \
    X(stream_destroy, cuStreamDestroy_v2, 4000, (void *stream))                                    \
    X(stream_wait, cuStreamSynchronize, 2000, (void *stream))                                      \
    X(stream_query, cuStreamQuery, 2000, (void *stream))                                           \
    X(stream_capturing, cuStreamIsCapturing, 10000, (void *stream, int *status))                   \
    X(stream_follow, cuStreamWaitEvent, 3020, (void *stream, void *event, unsigned flags))         \
    X(event_create, cuEventCreate, 2000, (void **event, unsigned flags))                           \
    X(event_destroy, cuEventDestroy_v2, 4000, (void *event))                                       \
    X(event_wait, cuEventSynchronize, 2000, (void *event))                                         \
    X(event_record, cuEventRecord, 2000, (void *event, void *stream))                              \
    X(allocate, cuMemAlloc_v2, 3020, (device_address *address, size_t bytes))                      \
    X(release, cuMemFree_v2, 3020, (device_address address))                                       \
    X(allocate_pinned, cuMemHostAlloc, 2020, (void **pointer, size_t bytes, unsigned flags))       \
    X(release_pinned, cuMemFreeHost, 2000, (void *pointer))                                        \
    X(pool_create, cuMemPoolCreate, 11020, (void **pool, const cuda_pool_properties *properties))  \
    X(pool_set, cuMemPoolSetAttribute, 11020, (void *pool, int attribute, void *value))            \
    X(pool_trim, cuMemPoolTrimTo, 11020, (void *pool, size_t keep))                                \
    X(pool_allocate, cuMemAllocFromPoolAsync, 11020,                                               \
      (device_address *address, size_t bytes, void *pool, void *stream))                           \
    X(pool_release, cuMemFreeAsync, 11020, (device_address address, void *stream))                 \
    X(upload, cuMemcpyHtoDAsync_v2, 3020,                                                          \
      (device_address to, const void *from, size_t bytes, void *stream))                           \
    X(download, cuMemcpyDtoHAsync_v2, 3020,                                                        \
      (void *to, device_address from, size_t bytes, void *stream))                                 \
    X(copy, cuMemcpyDtoDAsync_v2, 3020,                                                            \
      (device_address to, device_address from, size_t bytes, void *stream))                        \
    X(array_create, cuArrayCreate_v2, 3020,                                                        \
      (void **array, const cuda_array_description *description))                                   \
    X(array_destroy, cuArrayDestroy, 2000, (void *array))                                          \
    X(copy_box, cuMemcpy3DAsync_v2, 3020, (const cuda_box_copy *copy, void *stream))               \
    X(texture_create, cuTexObjectCreate, 5000,                                                     \
      (uint64_t *texture, const cuda_resource *resource, const cuda_sampling *sampling,            \
       const void *view))                                                                          \
    X(texture_destroy, cuTexObjectDestroy, 5000, (uint64_t texture))                               \
    X(pointer_attributes, cuPointerGetAttributes, 7000,                                            \
      (unsigned count, int *attributes, void **values, device_address address))
/* clang-format on */

typedef struct cuda_driver {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators */
#define X(field, symbol, since, parameters) int(*field) parameters;
    CUDA_FUNCTIONS(X)
#undef X
    int version;
    int gpu_count;
} cuda_driver;

/* The driver's functions, valid once cuda_start has succeeded. */
extern cuda_driver cuda;

/* Opens and initialises the driver, once. */
wpx_status cuda_start(wpx_error *error);

/* After cuda_start has failed: whether the machine seems to have an NVIDIA GPU all the same. */
bool cuda_gpu_present(void);

/* Whether this process is a child forked after cuda_start, where nothing may call the driver. */
bool cuda_forked(void);

const char *cuda_result_text(int result);

/* Turns a driver result into a status; `action` completes "CUDA could not ...". */
wpx_status cuda_check(int result, const char *action, wpx_error *error);

/* Fails unless a GPU has this index. */
wpx_status cuda_check_index(int index, wpx_error *error);

/* Makes a non-blocking stream in the current context. */
wpx_status cuda_make_stream(void **stream, wpx_error *error);

#endif
