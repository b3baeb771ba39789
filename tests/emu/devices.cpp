/* The stand-in driver's devices, contexts and kernels, and its failures on request. */
#include <cstdio>
#include <pthread.h>

#include "kernels.h"
#include <cstring>

#include "state.h"

namespace
{

constexpr unsigned MOST_SHARED_BYTES = 64 << 10; /* the least that a supported GPU has */
constexpr size_t MOST_NESTED_CONTEXTS = 8;

long calls, failing_call;
bool forked;
int contexts[EMU_DEVICES] = {0, 1};
thread_local int *pushed[MOST_NESTED_CONTEXTS]; /* a context points to its device's index */
thread_local size_t depth;
thread_local int capture_mode;

} // namespace

std::unique_lock<std::recursive_mutex> emu_lock()
{
    static std::recursive_mutex lock;
    if (forked)
        emu_abort("the driver was called in a forked child");
    return std::unique_lock(lock);
}

bool emu_fails()
{
    return ++calls == failing_call;
}

int emu_current_device()
{
    if (depth == 0)
        emu_abort("a call that needs a current context has none");
    return *pushed[depth - 1];
}

void wpx_emu_fail_call(long n)
{
    auto held = emu_lock();
    failing_call = n > 0 ? calls + n : 0;
}

long wpx_emu_calls()
{
    auto held = emu_lock();
    return calls;
}

int cuInit(unsigned /*flags*/)
{
    if (forked)
        return CUDA_NOT_INITIALIZED;
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    return 0;
}

int cuDriverGetVersion(int *version)
{
    *version = 13000;
    return 0;
}

int cuGetErrorString(int result, const char **text)
{
    *text = result == CUDA_OUT_OF_MEMORY ? "out of memory" : "the stand-in driver refused";
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = EMU_DEVICES;
    return 0;
}

int cuDeviceGet(int *device, int index)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    *device = index;
    return index >= 0 && index < EMU_DEVICES ? 0 : EMU_INVALID_VALUE;
}

int cuDeviceGetName(char *name, int size, int /*device*/)
{
    (void)snprintf(name, (size_t)size, "warpix stand-in");
    return 0;
}

int cuDeviceGetUuid_v2(char *uuid, int device)
{
    memset(uuid, 'a' + device, 16);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    switch (attribute) {
    case CUDA_ATTRIBUTE_TEXTURE_WIDTH:
        *value = 131072;
        return 0;
    case CUDA_ATTRIBUTE_TEXTURE_HEIGHT:
        *value = 65536;
        return 0;
    case CUDA_ATTRIBUTE_COMPUTE_MAJOR:
        *value = 7;
        return 0;
    case CUDA_ATTRIBUTE_COMPUTE_MINOR:
        *value = 5;
        return 0;
    case CUDA_ATTRIBUTE_MOST_SHARED_BYTES:
        *value = MOST_SHARED_BYTES;
        return 0;
    case CUDA_ATTRIBUTE_MEMORY_POOLS:
        *value = device == 0; /* so that both ways of allocating are tested */
        return 0;
    default:
        return EMU_INVALID_VALUE;
    }
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    EMU_MAY_FAIL(CUDA_OUT_OF_MEMORY);
    *context = &contexts[device];
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    auto held = emu_lock();
    if (depth == MOST_NESTED_CONTEXTS)
        emu_abort("contexts are pushed and never popped");
    pushed[depth++] = (int *)context;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    emu_current_device();
    *context = pushed[--depth];
    return 0;
}

int cuCtxGetCurrent(void **context)
{
    *context = depth > 0 ? pushed[depth - 1] : nullptr;
    return 0;
}

int cuCtxGetDevice(int *device)
{
    if (depth == 0)
        return EMU_NO_CONTEXT;
    *device = emu_current_device();
    return 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    std::swap(*mode, capture_mode);
    return 0;
}

int cuModuleLoadData(void **module, const void *image)
{
    EMU_MAY_FAIL(CUDA_OUT_OF_MEMORY);
    constexpr uint32_t FAT_BINARY = 0xba55ed50;
    *module = &contexts[emu_current_device()];
    return *(const uint32_t *)image == FAT_BINARY ? 0 : EMU_INVALID_VALUE;
}

int cuModuleGetFunction(void **function, void * /*module*/, const char *name)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    *function = (void *)emu_find_kernel(name);
    return *function ? 0 : EMU_INVALID_VALUE;
}

int cuFuncSetAttribute(void * /*function*/, int attribute, int /*value*/)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    return attribute == CUDA_FUNCTION_MOST_SHARED_BYTES ? 0 : EMU_INVALID_VALUE;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void ** /*extra*/)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    if (grid_x == 0 || grid_y * grid_z * block_y * block_z != 1 || block_x % 32 != 0 ||
        block_x > 1024 || shared_bytes > MOST_SHARED_BYTES)
        return EMU_INVALID_VALUE;
    emu_queue(stream, [=, kernel = ((const emu_kernel *)function)->bind(parameters[0])] {
        emu_run_grid(kernel, grid_x, block_x, shared_bytes);
    });
    return 0;
}
