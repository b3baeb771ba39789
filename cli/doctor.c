/* warpix doctor */
#include <getopt.h>
#include <stdlib.h>

#include "cli.h"

#define LABEL "%-16s"

static void print_missing(const char *label, const char *state, const char *reason)
{
    printf(LABEL "%s: ", label, state);
    print_plain(stdout, reason);
    putchar('\n');
}

static void print_gpu(int index)
{
    char label[24];
    snprintf(label, sizeof label, "cuda:%d", index);
    wpx_gpu_info gpu = WPX_INIT(wpx_gpu_info);
    wpx_error error;
    if (wpx_get_gpu_info(index, &gpu, &error) != WPX_OK) {
        print_missing(label, "unknown", error.message);
        return;
    }
    printf(LABEL "%s, sm_%d%d, %.1f GiB\n", label, gpu.name, gpu.compute_major, gpu.compute_minor,
           (double)gpu.memory_bytes / (1 << 30));
    wpx_device device;
    if (wpx_device_resolve((wpx_device){WPX_DEVICE_CUDA, index}, &device, &error) != WPX_OK)
        print_missing("", "unusable", error.message);
}

static void print_routes(const wpx_system_info *system)
{
    wpx_device device;
    wpx_error error;
    wpx_device current = {WPX_DEVICE_CUDA, WPX_CURRENT_GPU};
    bool gpu_ready = wpx_device_resolve(current, &device, &error) == WPX_OK;
    if (gpu_ready)
        printf(LABEL "ready\n", "gpu route");
    else
        print_missing("gpu route", "missing", error.message);
    printf(LABEL "ready, %d thread%s\n", "cpu route", system->threads,
           system->threads == 1 ? "" : "s");
    printf(LABEL "%s\n", "12-bit JPEG",
           system->jpeg_deep
               ? "ready, also lossless"
               : "missing, also lossless: they need libjpeg-turbo 3, as in the wheel");
    printf(LABEL "%s\n", "arithmetic JPEG",
           system->jpeg_arithmetic ? "ready" : "missing: this libjpeg was built without it");
    printf(LABEL "%s: uncompressed, PackBits, LZW, Deflate, Zstandard, JPEG, PNG, JPEG 2000\n",
           "TIFF on GPU", gpu_ready ? "ready" : "missing");
    printf(LABEL "ready: those, and CCITT, old JPEG, old LZW, LERC, WebP, LZMA\n", "TIFF on CPU");
}

static void print_cufile(const char *folder)
{
    bool direct;
    wpx_error reason;
    if (wpx_probe_cufile(folder, (wpx_device){WPX_DEVICE_AUTO}, &direct, &reason) != WPX_OK)
        print_missing("cuFile", "missing", reason.message);
    else
        print_missing("cuFile", direct ? "DMA" : "compatibility mode", reason.message);
    printf(LABEL "%s\n", "default io",
           reason.status == WPX_OK && direct
               ? "cufile, for large files that are not in the page cache"
               : "posix");
}

int run_doctor(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    next_option(argc, argv, ":h", options);
    if (optind + 1 < argc)
        usage_error("doctor takes one folder at most");

    wpx_system_info system = WPX_INIT(wpx_system_info);
    wpx_error error;
    wpx_status status = wpx_get_system_info(&system, &error);
    printf(LABEL "%s\n", "warpix", wpx_version());
    printf(LABEL "%s\n", "kernels", system.kernel_architectures);
    printf(LABEL "%s\n", "JPEG library", system.jpeg_library);
    if (system.driver_version)
        printf(LABEL "CUDA %d.%d\n", "driver", system.driver_version / 1000,
               system.driver_version % 1000 / 10);
    if (status != WPX_OK)
        print_missing(system.driver_version ? "GPU" : "driver", "none", error.message);
    for (int i = 0; i < system.gpu_count; i++)
        print_gpu(i);
    print_routes(&system);
    print_cufile(optind < argc ? argv[optind] : ".");

    wpx_device device;
    wpx_device_resolve((wpx_device){WPX_DEVICE_AUTO}, &device, &error);
    if (device.kind == WPX_DEVICE_CUDA)
        printf(LABEL "cuda:%d\n", "default device", device.index);
    else
        printf(LABEL "cpu\n", "default device");
    /* Having no GPU is healthy. Having one that cannot be used is not. */
    return error.status == WPX_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
