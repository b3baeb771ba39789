/* The library's kernels, compiled for the host. */
#ifndef WPX_EMU_KERNELS_H
#define WPX_EMU_KERNELS_H

#include <functional>

struct emu_kernel {
    const char *name;
    /* Copies the parameter, as a launch does, and gives what each thread runs. */
    std::function<void()> (*bind)(const void *parameter);
};

/* NULL if there is none of this name. */
const emu_kernel *emu_find_kernel(const char *name);

#endif
