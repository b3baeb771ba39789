#include "machines.h"

#include <cstdlib>
#include <cstring>

#include "state.h"

namespace
{

constexpr int UNSUPPORTED_PTX = 222;

/* The default has an H100's multiprocessors, but gives a block only what every GPU offers. */
constexpr emu_machine MACHINES[] = {
    {"", 13000, 90, 132, 8, 228, 64, 1},
    {"old", 12000, 70, 80, 8, 96, 96, 0},
    {"small", 13000, 86, 20, 4, 100, 99, 1},
    {"tiny", 13000, 75, 1, 2, 64, 64, 0},
    /* On these, the kernels cannot run. */
    {"driver-450", 11000, 80, 108, 8, 164, 163, 1},
    {"driver-470", 11040, 80, 108, 8, 164, 163, 1},
    {"mismatched", 13000, 90, 132, 8, 228, 227, 1, CUDA_DRIVER_MISMATCH},
    {"full", 13000, 90, 132, 8, 228, 227, 1, 0, CUDA_OUT_OF_MEMORY},
    {"pascal", 12040, 61, 28, 8, 96, 48, 0, 0, 0, CUDA_NO_BINARY},
    {"left-out", 13000, 86, 84, 8, 100, 99, 1, 0, 0, CUDA_NO_BINARY},
    {"old-ptx", 12040, 89, 128, 8, 100, 99, 1, 0, 0, UNSUPPORTED_PTX},
    {"no-jit", 13000, 130, 132, 8, 228, 227, 1, 0, 0, CUDA_NO_JIT_COMPILER},
};

const emu_machine *choose()
{
    const char *name = getenv("WARPIX_EMU_MACHINE");
    for (const emu_machine &machine : MACHINES)
        if (strcmp(machine.name, name ? name : "") == 0)
            return &machine;
    emu_abort("WARPIX_EMU_MACHINE names no machine");
    return nullptr;
}

} // namespace

const emu_machine &emu_own_machine()
{
    static const emu_machine *const machine = choose();
    return *machine;
}

/* Each driver symbol is an indirect function, for which dlsym gives what its resolver returns. So
 * an old driver really lacks the newer ones. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarators */
#define X(field, symbol, since, parameters)                                                        \
    extern "C" decltype(&symbol) resolve_##field()                                                 \
    {                                                                                              \
        return emu_own_machine().driver_version >= (since) ? symbol : nullptr;                     \
    }                                                                                              \
    WPX_API int exported_##field parameters __asm__(#symbol)                                       \
        __attribute__((ifunc("resolve_" #field)));
CUDA_FUNCTIONS(X)
/* NOLINTEND(bugprone-macro-parentheses) */
