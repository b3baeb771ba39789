#include "context_switch.h"

#include <sys/mman.h>

#include "fibers.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

/* Pushes the callee-saved registers, stores the stack pointer in *from, and pops them from `to`. */
extern "C" void emu_swap_stacks(void **from, void *to);

/* clang-format off */
#if defined(__x86_64__)
constexpr size_t SAVED_WORDS = 8, RETURN_WORD = 6; /* the last word aligns the stack for `main` */
asm(".text\n.hidden emu_swap_stacks\n.globl emu_swap_stacks\nemu_swap_stacks:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "ret\n");
#elif defined(__aarch64__)
constexpr size_t SAVED_WORDS = 20, RETURN_WORD = 11;
asm(".text\n.hidden emu_swap_stacks\n.globl emu_swap_stacks\nemu_swap_stacks:\n"
    "stp x19, x20, [sp, -160]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]\n"
    "stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]\n"
    "stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]\n"
    "stp d14, d15, [sp, 144]; mov x2, sp; str x2, [x0]; mov sp, x1\n"
    "ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x25, x26, [sp, 48]\n"
    "ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]; ldp d8, d9, [sp, 96]\n"
    "ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]\n"
    "ldp x19, x20, [sp], 160; ret\n");
#else
#error "the stand-in driver needs x86-64 or AArch64"
#endif
/* clang-format on */

void emu_prepare(emu_context *context, void (*main)())
{
    /* Not a power of two, or all stack tops would share a few cache sets. */
    constexpr size_t STACK_BYTES = (64 << 10) + 320, STACKS_PER_MAP = 256;
    static char *spare;
    static size_t spare_count;
    if (!context->stack) {
        if (spare_count == 0) {
            spare_count = STACKS_PER_MAP;
            spare = (char *)mmap(nullptr, STACK_BYTES * spare_count, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
            if (spare == MAP_FAILED)
                emu_abort("no memory for the threads' stacks");
        }
        context->stack = spare + --spare_count * STACK_BYTES;
        context->stack_bytes = STACK_BYTES;
    }
    void **frame = (void **)((char *)context->stack + STACK_BYTES) - SAVED_WORDS;
#ifdef __SANITIZE_ADDRESS__
    /* The frames in which the last thread ended never unwound. */
    __asan_unpoison_memory_region((char *)context->stack + STACK_BYTES - 1024, 1024);
#endif
    for (size_t i = 0; i < SAVED_WORDS; i++)
        frame[i] = i == RETURN_WORD ? (void *)main : nullptr;
    context->saved = (void *)frame;
}

void emu_switch(emu_context *from, emu_context *to, [[maybe_unused]] bool ended)
{
#ifdef __SANITIZE_ADDRESS__
    void *fake_stack = nullptr;
    __sanitizer_start_switch_fiber(ended ? nullptr : &fake_stack, to->stack, to->stack_bytes);
#endif
    emu_swap_stacks(&from->saved, to->saved);
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
#endif
}

void emu_arrive([[maybe_unused]] emu_context *origin)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(nullptr, &origin->stack, &origin->stack_bytes);
#endif
}
