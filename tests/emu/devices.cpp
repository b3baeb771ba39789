/* The stand-in driver's devices, contexts and kernels, and its failures on request. */
#include <cstdio>
#include <cstring>
#include <map>
#include <pthread.h>
#include <utility>

#include "kernels.h"
#include "state.h"

namespace
{

constexpr size_t MOST_NESTED_CONTEXTS = 8;

long calls, failing_call;
bool forked;
int contexts[EMU_DEVICES] = {0, 1};
thread_local int *pushed[MOST_NESTED_CONTEXTS]; /* a context points to its device's index */
thread_local size_t depth;
int contexts_started, contexts_held;
auto &most_shared_bytes = *new std::map<const void *, unsigned>; /* NOLINT(cert-err58-cpp) */
auto &barriers = *new std::map<const void *, unsigned>;          /* NOLINT(cert-err58-cpp) */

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

int wpx_emu_contexts_started()
{
    auto held = emu_lock();
    return contexts_started;
}

int wpx_emu_contexts_held()
{
    auto held = emu_lock();
    return contexts_held;
}

unsigned wpx_emu_take_shared_bytes(const char *kernel)
{
    auto held = emu_lock();
    return std::exchange(most_shared_bytes[emu_find_kernel(kernel)], 0);
}

unsigned wpx_emu_take_barriers(const char *kernel)
{
    auto held = emu_lock();
    return std::exchange(barriers[emu_find_kernel(kernel)], 0);
}

int cuInit(unsigned /*flags*/)
{
    if (forked)
        return CUDA_NOT_INITIALIZED;
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    return emu_own_machine().start_result;
}

int cuDriverGetVersion(int *version)
{
    *version = emu_own_machine().driver_version;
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
    const emu_machine &machine = emu_own_machine();
    const std::pair<int, int> values[] = {
        {CUDA_ATTRIBUTE_TEXTURE_WIDTH, 131072},
        {CUDA_ATTRIBUTE_TEXTURE_HEIGHT, 65536},
        {CUDA_ATTRIBUTE_COMPUTE_MAJOR, machine.capability / 10},
        {CUDA_ATTRIBUTE_COMPUTE_MINOR, machine.capability % 10},
        {CUDA_ATTRIBUTE_MULTIPROCESSORS, machine.multiprocessors},
        {CUDA_ATTRIBUTE_MULTIPROCESSOR_SHARED_BYTES, machine.shared_kib << 10},
        {CUDA_ATTRIBUTE_MOST_SHARED_BYTES, machine.block_shared_kib << 10},
        {CUDA_ATTRIBUTE_RESERVED_SHARED_BYTES, machine.reserved_shared_kib << 10},
        {CUDA_ATTRIBUTE_MEMORY_POOLS, device == 0}, /* so that both ways of allocating are tested */
    };
    for (const auto &[known, answer] : values) {
        if (known == attribute) {
            *value = answer;
            return 0;
        }
    }
    return EMU_INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    EMU_MAY_FAIL(CUDA_OUT_OF_MEMORY);
    contexts_started++;
    if (emu_own_machine().context_result != 0)
        return emu_own_machine().context_result;
    contexts_held++;
    *context = &contexts[device];
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/)
{
    auto held = emu_lock();
    contexts_held--;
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

int cuModuleLoadData(void **module, const void *image)
{
    EMU_MAY_FAIL(CUDA_OUT_OF_MEMORY);
    constexpr uint32_t FAT_BINARY = 0xba55ed50;
    *module = &contexts[emu_current_device()];
    return *(const uint32_t *)image == FAT_BINARY ? emu_own_machine().load_result
                                                  : EMU_INVALID_VALUE;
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
    if (grid_x == 0 || grid_y * grid_z * block_y * block_z != 1 ||
        (block_x > 32 && block_x % 32 != 0) || block_x > 1024 ||
        (int)shared_bytes > emu_own_machine().block_shared_kib << 10)
        return EMU_INVALID_VALUE;
    most_shared_bytes[function] = std::max(most_shared_bytes[function], shared_bytes);
    emu_queue(stream, [=, kernel = ((const emu_kernel *)function)->bind(parameters[0])] {
        barriers[function] += emu_run_grid(kernel, grid_x, block_x, shared_bytes);
    });
    return 0;
}
