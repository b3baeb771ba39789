#include "cuda/traits.h"

#include "base/error.h"
#include "base/sizes.h"
#include "cuda/driver.h"

/* Shared memory is handed out in multiples of this, or of half of it. */
#define SHARED_GRANULE 256

wpx_status traits_read(int device, gpu_traits *traits, wpx_error *error)
{
    int major = 0, minor = 0, multiprocessors = 0, per_block = 0, per_multiprocessor = 0;
    int reserved = 0;
    const struct {
        int attribute, *value;
    } wanted[] = {{CUDA_ATTRIBUTE_COMPUTE_MAJOR, &major},
                  {CUDA_ATTRIBUTE_COMPUTE_MINOR, &minor},
                  {CUDA_ATTRIBUTE_MULTIPROCESSORS, &multiprocessors},
                  {CUDA_ATTRIBUTE_MOST_SHARED_BYTES, &per_block},
                  {CUDA_ATTRIBUTE_MULTIPROCESSOR_SHARED_BYTES, &per_multiprocessor},
                  {CUDA_ATTRIBUTE_RESERVED_SHARED_BYTES, &reserved}};
    int result = cuda.device_memory(&traits->memory_bytes, device);
    for (size_t i = 0; result == 0 && i < COUNT_OF(wanted); i++)
        result = cuda.device_attribute(wanted[i].value, wanted[i].attribute, device);
    TRY(cuda_check(result, "describe the GPU", error));
    traits->capability = 10 * major + minor;
    traits->multiprocessors = (size_t)multiprocessors;
    for (int blocks = 1; blocks <= MOST_SHARING_BLOCKS; blocks++) {
        int share = per_multiprocessor / blocks / SHARED_GRANULE * SHARED_GRANULE - reserved;
        traits->shared_bytes[blocks - 1] = min_size((size_t)share, (size_t)per_block);
    }
    return WPX_OK;
}

size_t traits_pool_bytes(const gpu_traits *traits)
{
    return min_size(traits->memory_bytes / 8, 2048 * MIB);
}
