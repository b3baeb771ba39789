#include "kernels.h"

#include <cstring>

#include "builtins.h"
#include "cuda/kernel_list.h"
#include "gpu/kernels.cu" /* NOLINT(bugprone-suspicious-include) */

template <typename parameter>
static std::function<void()> bind_to(void (*kernel)(parameter), const void *value)
{
    return [kernel, copy = *(const parameter *)value] { kernel(copy); };
}

const emu_kernel *emu_find_kernel(const char *name)
{
    static const emu_kernel kernels[] = {
#define X(kernel) {#kernel, [](const void *value) { return bind_to(kernel, value); }},
        KERNELS(X)
#undef X
    };
    for (const emu_kernel &kernel : kernels)
        if (strcmp(kernel.name, name) == 0)
            return &kernel;
    return nullptr;
}
