#include "cuda/advice.h"

#include <stdio.h>

#include "base/error.h"
#include "cuda/driver.h"
#include "cuda/kernel_list.h"

#define OLDEST_CAPABILITY 70
#define VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

/* Machine code from any release of a major CUDA version loads on that version's first driver. */
static int first_driver(int cuda_version)
{
    return cuda_version < 13000 ? 525 : 580;
}

wpx_status advise_on_version(int driver_version, wpx_error *error)
{
    int built = wpx_kernel_cuda_version;
    if (driver_version / 1000 >= built / 1000)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_DEVICE,
                "the NVIDIA driver is too old: it supports CUDA %d.%d, and the kernels were built "
                "with CUDA %d.%d. Update the driver to %d or later%s",
                VERSION_PARTS(driver_version), VERSION_PARTS(built), first_driver(built),
                driver_version >= CUDA_OLDEST_VERSION
                    ? ", or reinstall warpix without WARPIX_NVCC and CUDACXX, which builds for "
                      "drivers from 525 on"
                    : "");
}

static const char *cure_for_start(int result)
{
    switch (result) {
    case CUDA_STUB_LIBRARY:
        return "This libcuda.so.1 is the toolkit's stub: take its folder out of LD_LIBRARY_PATH";
    case CUDA_SYSTEM_NOT_READY:
        return "Start the service nvidia-fabricmanager";
    case CUDA_DRIVER_MISMATCH:
        return "libcuda.so.1 and the kernel module differ in version: reboot if the driver was "
               "updated, and else take any CUDA compat folder out of the library path";
    case CUDA_COMPAT_UNSUPPORTED:
        return "Take the CUDA compat folder out of the library path, or update the driver";
    default:
        return "Check that nvidia-smi works here, and that the nvidia_uvm module is loaded";
    }
}

wpx_status advise_on_start(int result, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_DEVICE, "CUDA could not start: %s (error %d). %s",
                cuda_result_text(result), result, cure_for_start(result));
}

wpx_status advise_on_context(int index, int result, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_DEVICE,
                "CUDA could not start GPU %d: %s (error %d). nvidia-smi shows whether other "
                "processes fill it or have it to themselves; CUDA_VISIBLE_DEVICES chooses another",
                index, cuda_result_text(result), result);
}

wpx_status advise_on_kernels(int index, int capability, int result, wpx_error *error)
{
    char rebuild[120], cure[280];
    bool compiler_too_new = capability < 75 && wpx_kernel_cuda_version >= 13000;
    (void)snprintf(rebuild, sizeof rebuild, "reinstall warpix with WARPIX_CUDA_ARCHITECTURES=%d%s",
                   capability, compiler_too_new ? " and its default compiler, CUDA 12.9" : "");
    if (capability < OLDEST_CAPABILITY)
        (void)snprintf(cure, sizeof cure, "%s",
                       "warpix needs compute capability 7.0 or later: use a newer GPU, or choose "
                       "the device \"cpu\"");
    else if (result == CUDA_OUT_OF_MEMORY)
        (void)snprintf(cure, sizeof cure, "Free some of its memory; nvidia-smi lists who holds it");
    else if (result == CUDA_NO_BINARY)
        (void)snprintf(cure, sizeof cure, "None of them suits this GPU: %s", rebuild);
    else if (result == CUDA_NO_JIT_COMPILER || result == CUDA_JIT_DISABLED)
        (void)snprintf(cure, sizeof cure,
                       "The driver has to compile them for this GPU: install its "
                       "libnvidia-ptxjitcompiler and unset CUDA_DISABLE_PTX_JIT, or %s",
                       rebuild);
    else
        (void)snprintf(cure, sizeof cure, "Update the driver to one for CUDA %d.%d, or %s",
                       VERSION_PARTS(wpx_kernel_cuda_version), rebuild);
    return FAIL(error, WPX_ERROR_DEVICE,
                "GPU %d (compute capability %d.%d, driver for CUDA %d.%d) could not load the "
                "kernels, which were built for %s: %s (error %d). %s",
                index, capability / 10, capability % 10, VERSION_PARTS(cuda.version),
                wpx_kernel_architectures, cuda_result_text(result), result, cure);
}
