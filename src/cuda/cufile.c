#include "cuda/cufile.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/sizes.h"

cufile_library cufile;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static wpx_error outcome;

static void *open_library(void)
{
    const char *named = secure_getenv("WARPIX_CUFILE");
    if (named)
        return dlopen(named, RTLD_NOW | RTLD_LOCAL);
    /* A stand-in driver brings its own. The last two are NVIDIA's wheels, beside ours. */
    const char *names[] = {secure_getenv("WARPIX_CUDA_DRIVER"), "libcufile.so.0",
                           "/usr/local/cuda/lib64/libcufile.so.0",
                           "$ORIGIN/../../nvidia/cu13/lib/libcufile.so.0",
                           "$ORIGIN/../../nvidia/cufile/lib/libcufile.so.0"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        void *library = names[i] ? dlopen(names[i], RTLD_NOW | RTLD_LOCAL) : NULL;
        if (library && dlsym(library, "cuFileRead"))
            return library;
    }
    return NULL;
}

static wpx_status open_driver(wpx_error *error)
{
    void *library = open_library();
    bool complete = library != NULL;
#define X(result, field, symbol, parameters)                                                       \
    *(void **)&cufile.field = library ? dlsym(library, #symbol) : NULL;
    CUFILE_FUNCTIONS(X)
    CUFILE_OPTIONAL_FUNCTIONS(X)
#undef X
#define X(result, field, symbol, parameters) complete &= cufile.field != NULL;
    CUFILE_FUNCTIONS(X)
#undef X
    if (!complete)
        return FAIL(error, WPX_ERROR_DEVICE,
                    "libcufile.so.0 was not found; install nvidia-cufile or the CUDA toolkit, or "
                    "name it in WARPIX_CUFILE");
    if (dlsym(library, "cuFileGetVersion") && access("/proc/modules", R_OK) != 0)
        return FAIL(error, WPX_ERROR_DEVICE,
                    "libcufile would hang on this kernel, which has no /proc/modules");
    /* libcufile takes these two settings only from the environment. Without the first it refuses,
     * even in compatibility mode, every file whose volume udev does not know, as in most
     * containers. */
    if (!cufile_may_be_direct())
        setenv("CUFILE_EXPERIMENTAL_FS", "true", 0);
    /* libcufile would leave cufile.log in the working directory. */
    bool quiet = !getenv("CUFILE_LOGFILE_PATH") && !getenv("CUFILE_ENV_PATH_JSON");
    if (quiet)
        setenv("CUFILE_LOGFILE_PATH", "/dev/null", 0);
    cufile_result result = cufile.start();
    if (quiet)
        unsetenv("CUFILE_LOGFILE_PATH");
    if (result.code != 0)
        return FAIL(error, WPX_ERROR_DEVICE, "libcufile could not open its driver: error %d",
                    result.code);
    return WPX_OK;
}

static void start_once(void)
{
    open_driver(&outcome);
}

wpx_status cufile_start(gpu_context *gpu, wpx_error *error)
{
    TRY(gpu_enter(gpu, error));
    pthread_once(&started, start_once);
    gpu_leave();
    return outcome.status == WPX_OK ? WPX_OK : error_copy(error, &outcome);
}

/* NVMe drives can do without the module, where this setting says so. */
static bool asks_for_peer_dma(void)
{
    const char *setting = getenv("CUFILE_USE_PCIP2PDMA"), *path = getenv("CUFILE_ENV_PATH_JSON");
    if (setting)
        return strcasecmp(setting, "true") == 0;
    FILE *file = fopen(path ? path : "/etc/cufile.json", "re");
    bool asks = false;
    for (char line[256]; file && fgets(line, sizeof line, file);) {
        const char *comment = strchr(line, '/');
        const char *key = strstr(line, "\"use_pci_p2pdma\"");
        const char *value = key ? strstr(key, "true") : NULL;
        asks |= value && (!comment || value < comment);
    }
    if (file)
        (void)fclose(file);
    return asks;
}

bool cufile_may_be_direct(void)
{
    enum { UNKNOWN, NO, YES };
    static atomic_int answer;
    if (answer == UNKNOWN)
        answer = access("/proc/driver/nvidia-fs", F_OK) == 0 || asks_for_peer_dma() ? YES : NO;
    return answer == YES;
}
