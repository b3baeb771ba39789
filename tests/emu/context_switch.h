/* Switches between stacks. swapcontext would take twenty times as long. */
#ifndef WPX_EMU_CONTEXT_SWITCH_H
#define WPX_EMU_CONTEXT_SWITCH_H

#include <cstddef>

struct emu_context {
    void *saved = nullptr; /* its stack pointer */
    const void *stack = nullptr;
    size_t stack_bytes = 0;
};

/* Gives the context a stack, if it has none, on which `main` will start. `main` never returns. */
void emu_prepare(emu_context *context, void (*main)());

/* `ended`: nothing will switch back to `from`. */
void emu_switch(emu_context *from, emu_context *to, bool ended);

/* The first thing that `main` calls; it learns the stack of whoever switched to it. */
void emu_arrive(emu_context *origin);

#endif
