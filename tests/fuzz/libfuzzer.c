/* libFuzzer's entry points. */
#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static fuzz_target *chosen;

WPX_API int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    chosen = choose_target(*count, *arguments);
    /* Loads the driver, so that libFuzzer knows the kernels' counters from the start. */
    wpx_device gpu;
    wpx_error error;
    CHECK(succeeded(wpx_device_resolve((wpx_device){WPX_DEVICE_CUDA, 0}, &gpu, &error), &error));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (void)chosen((input){data, size});
    return 0;
}

/* Most of libFuzzer's own mutations move bytes, which breaks every length and offset behind them.
 */
WPX_API size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    enum { WINDOW = 4 };
    if (seed % 4 == 0 || size < WINDOW || size > most)
        return LLVMFuzzerMutate(data, size, most);
    (void)LLVMFuzzerMutate(data + seed / 4 % (size - WINDOW + 1), WINDOW, WINDOW);
    return size;
}
