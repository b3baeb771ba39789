#include "cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "cuda/advice.h"

cuda_driver cuda;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static wpx_error start_error;
static atomic_bool begun;
static bool gpu_present, forked;

static wpx_status fail_forked(wpx_error *error)
{
    return FAIL(error, WPX_ERROR_DEVICE,
                "CUDA cannot be used in a process that was forked after its parent started CUDA. "
                "Decode in the parent (let the workers return bytes), start the workers with "
                "\"spawn\" (DataLoader(multiprocessing_context=\"spawn\")), or pass "
                "device=\"cpu\"");
}

static void note_fork(void)
{
    forked = begun;
}

/* Runs at load, since a handler that is added while another thread forks does not run in that
 * child. */
__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

/* Gives the name of the first function that the driver lacks, or NULL. */
static const char *resolve(void *library)
{
    const char *missing = NULL;
#define X(field, symbol, since, parameters)                                                        \
    if (!(*(void **)&cuda.field = dlsym(library, #symbol)) && !missing)                            \
        missing = #symbol;
    CUDA_FUNCTIONS(X)
#undef X
    return missing;
}

static wpx_status open_driver(wpx_error *error)
{
    const char *chosen = secure_getenv("WARPIX_CUDA_DRIVER");
    void *library = dlopen(chosen && *chosen ? chosen : "libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        gpu_present = access("/dev/nvidiactl", F_OK) == 0;
        return FAIL(error, WPX_ERROR_DEVICE, "no NVIDIA driver was found (%s)%s", dlerror(),
                    gpu_present ? ". Install its libcuda.so.1; a container gets it with --gpus all "
                                  "and NVIDIA_DRIVER_CAPABILITIES=compute,utility"
                                : "");
    }
    gpu_present = true;
    const char *missing = resolve(library);
    if (cuda.driver_version)
        cuda.driver_version(&cuda.version);
    if (missing && cuda.version > 0)
        TRY(advise_on_version(cuda.version, error));
    if (missing)
        return FAIL(error, WPX_ERROR_DEVICE,
                    "the NVIDIA driver lacks %s. Install driver 525 or later", missing);
    int result = cuda.init(0);
    /* What a forked child gets when another library started CUDA in the parent. */
    if (result == CUDA_NOT_INITIALIZED)
        return fail_forked(error);
    if (result == 0)
        result = cuda.device_count(&cuda.gpu_count);
    if (result == CUDA_NO_DEVICE || (result == 0 && cuda.gpu_count == 0)) {
        gpu_present = false;
        return FAIL(error, WPX_ERROR_DEVICE,
                    "the NVIDIA driver sees no GPU (is CUDA_VISIBLE_DEVICES hiding it?)");
    }
    return result == 0 ? WPX_OK : advise_on_start(result, error);
}

static void start(void)
{
    begun = true;
    begun = open_driver(&start_error) == WPX_OK;
}

wpx_status cuda_start(wpx_error *error)
{
    if (forked)
        return fail_forked(error);
    pthread_once(&started, start);
    return start_error.status == WPX_OK ? WPX_OK : error_copy(error, &start_error);
}

bool cuda_gpu_present(void)
{
    return gpu_present;
}

bool cuda_forked(void)
{
    return forked;
}

const char *cuda_result_text(int result)
{
    const char *text = NULL;
    cuda.error_string(result, &text);
    return text ? text : "unknown cause";
}

wpx_status cuda_check(int result, const char *action, wpx_error *error)
{
    if (result == 0)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_DEVICE, "CUDA could not %s: %s (error %d)", action,
                cuda_result_text(result), result);
}

wpx_status cuda_check_index(int index, wpx_error *error)
{
    if (index < 0 || index >= cuda.gpu_count || index >= MOST_GPUS)
        return FAIL(error, WPX_ERROR_DEVICE, "there is no GPU cuda:%d: the driver sees %d", index,
                    cuda.gpu_count);
    return WPX_OK;
}

wpx_status cuda_make_stream(void **stream, wpx_error *error)
{
    return cuda_check(cuda.stream_create(stream, CUDA_STREAM_NON_BLOCKING), "create a stream",
                      error);
}
