/* The stand-in driver's memory. It is the host's, so the sanitizers see every kernel's accesses. */
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "state.h"

namespace
{

constexpr int PINNED = -1;

struct allocation {
    size_t bytes;
    int device;
};

/* Never destroyed: arrays may be released after static destructors have run. */
auto &allocations = *new std::map<device_address, allocation>; /* NOLINT(cert-err58-cpp) */
size_t bytes_in_use;
uint64_t pool_threshold;
long pinned_allocations;
/* Where frees are queued. They happen by the next allocation, as in a pool. */
auto &freeing_streams = *new std::vector<void *>; /* NOLINT(cert-err58-cpp) */

size_t device_bytes()
{
    return emu_own_machine().memory_gib << 30;
}

void finish_frees()
{
    for (void *stream : freeing_streams)
        emu_wait_for_stream(stream);
    freeing_streams.clear();
}

int allocate(device_address *address, size_t bytes, int device)
{
    void *memory;
    emu_unsafe_call();
    finish_frees();
    if (bytes == 0)
        return EMU_INVALID_VALUE;
    if (bytes > device_bytes() - bytes_in_use || posix_memalign(&memory, 256, bytes) != 0)
        return CUDA_OUT_OF_MEMORY;
    memset(memory, 0xa7, bytes);
    *address = (device_address)memory;
    allocations[*address] = {bytes, device};
    bytes_in_use += bytes;
    return 0;
}

/* The allocation that holds these bytes, or NULL. */
const allocation *holder(device_address address, size_t bytes)
{
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin())
        return nullptr;
    const auto &[start, found] = *--after;
    return address + bytes <= start + found.bytes ? &found : nullptr;
}

/* A copy with pageable memory is over when the call returns. */
int copy(void *to, const void *from, size_t bytes, device_address on_device, void *stream)
{
    const allocation *device = holder(on_device, bytes);
    if (!device || device->device == PINNED)
        return EMU_INVALID_VALUE;
    emu_queue(stream, [=] { memcpy(to, from, bytes); });
    if (!holder((device_address)to, bytes) || !holder((device_address)from, bytes))
        emu_wait_for_stream(stream);
    return 0;
}

} // namespace

void emu_release(device_address address)
{
    auto found = allocations.find(address);
    if (found == allocations.end())
        emu_abort("memory is freed that was not allocated");
    /* A reader that comes too late should get wrong pixels. */
    explicit_bzero((void *)address, std::min<size_t>(found->second.bytes, 1 << 20));
    bytes_in_use -= found->second.bytes;
    allocations.erase(found);
    free((void *)address);
}

size_t wpx_emu_bytes_in_use()
{
    auto held = emu_lock();
    finish_frees();
    return bytes_in_use;
}

long wpx_emu_pinned_allocations()
{
    auto held = emu_lock();
    return pinned_allocations;
}

uint64_t wpx_emu_pool_threshold()
{
    auto held = emu_lock();
    return pool_threshold;
}

int cuDeviceTotalMem_v2(size_t *bytes, int /*device*/)
{
    *bytes = device_bytes();
    return 0;
}

int cuMemAlloc_v2(device_address *address, size_t bytes)
{
    EMU_MAY_FAIL(CUDA_OUT_OF_MEMORY);
    return allocate(address, bytes, emu_current_device());
}

/* As in the real driver, it first waits for all queued work. */
int cuMemFree_v2(device_address address)
{
    auto held = emu_lock();
    emu_unsafe_call();
    emu_wait_for_device();
    emu_release(address);
    return 0;
}

int cuMemHostAlloc(void **pointer, size_t bytes, unsigned /*flags*/)
{
    EMU_MAY_FAIL(CUDA_OUT_OF_MEMORY);
    device_address address = 0;
    int result = allocate(&address, bytes, PINNED);
    *pointer = (void *)address;
    pinned_allocations++;
    return result;
}

int cuMemFreeHost(void *pointer)
{
    return cuMemFree_v2((device_address)pointer);
}

int cuMemPoolCreate(void **pool, const cuda_pool_properties *properties)
{
    EMU_MAY_FAIL(CUDA_OUT_OF_MEMORY);
    *pool = &allocations;
    return properties->location_id == emu_current_device() ? 0 : EMU_INVALID_VALUE;
}

int cuMemPoolSetAttribute(void * /*pool*/, int attribute, void *value)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    if (attribute == CUDA_POOL_RELEASE_THRESHOLD)
        pool_threshold = *(uint64_t *)value;
    return 0;
}

int cuMemPoolTrimTo(void * /*pool*/, size_t /*keep*/)
{
    auto held = emu_lock();
    finish_frees();
    return 0;
}

int cuMemAllocFromPoolAsync(device_address *address, size_t bytes, void * /*pool*/,
                            void * /*stream*/)
{
    return cuMemAlloc_v2(address, bytes);
}

int cuMemFreeAsync(device_address address, void *stream)
{
    auto held = emu_lock();
    emu_queue(stream, [=] { emu_release(address); });
    freeing_streams.push_back(stream);
    return 0;
}

int cuMemcpyHtoDAsync_v2(device_address to, const void *from, size_t bytes, void *stream)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    return copy((void *)to, from, bytes, to, stream);
}

int cuMemcpyDtoDAsync_v2(device_address to, device_address from, size_t bytes, void *stream)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    if (!holder(from, bytes))
        return EMU_INVALID_VALUE;
    return copy((void *)to, (const void *)from, bytes, to, stream);
}

int cuMemcpyDtoHAsync_v2(void *to, device_address from, size_t bytes, void *stream)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    return copy(to, (const void *)from, bytes, from, stream);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature */
int cuPointerGetAttributes(unsigned count, int *attributes, void **values, device_address address)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    const allocation *found = holder(address, 1);
    bool on_device = found && found->device != PINNED;
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CUDA_POINTER_MEMORY_TYPE)
            *(int *)values[i] = on_device ? (int)CUDA_MEMORY_TYPE_DEVICE : found != nullptr;
        else
            *(int *)values[i] = on_device ? found->device : -2;
    }
    return 0;
}
