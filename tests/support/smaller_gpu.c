/* A driver that passes every call on to the real one, but makes its GPU look like a small one of
 * compute capability 8.6: 20 multiprocessors with 100 KiB of shared memory, and 4 GiB. Each launch
 * gets spare shared memory, so that only as many blocks share a multiprocessor as would there.
 * support/smaller_gpu.py builds it. */
#include <dlfcn.h>
#include <stddef.h>

enum { MULTIPROCESSORS = 16, MULTIPROCESSOR_SHARED = 81, BLOCK_SHARED = 97, RESERVED_SHARED = 111 };
enum { PLAYED_SHARED = 100 << 10, PLAYED_RESERVED = 1 << 10 };

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    int result = REAL(cuDeviceGetAttribute)(value, attribute, device);
    int played = attribute == MULTIPROCESSORS         ? 20
                 : attribute == MULTIPROCESSOR_SHARED ? PLAYED_SHARED
                 : attribute == BLOCK_SHARED          ? PLAYED_SHARED - PLAYED_RESERVED
                                                      : *value;
    *value = played < *value ? played : *value;
    return result;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    int result = REAL(cuDeviceTotalMem_v2)(bytes, device);
    *bytes = (size_t)4 << 30;
    return result;
}

static int real_attribute(int attribute)
{
    int value = 0;
    REAL(cuDeviceGetAttribute)(&value, attribute, 0);
    return value;
}

/* The library sets only the most shared memory of a launch. */
int cuFuncSetAttribute(void *function, int attribute, int value)
{
    (void)value;
    return REAL(cuFuncSetAttribute)(function, attribute, real_attribute(BLOCK_SHARED));
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra)
{
    int blocks = PLAYED_SHARED / (int)(shared_bytes + PLAYED_RESERVED);
    int share = real_attribute(MULTIPROCESSOR_SHARED) / blocks / 256 * 256;
    int padded = share - real_attribute(RESERVED_SHARED);
    if (shared_bytes > 0 && padded > (int)shared_bytes)
        shared_bytes = (unsigned)padded;
    return REAL(cuLaunchKernel)(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                shared_bytes, stream, parameters, extra);
}
