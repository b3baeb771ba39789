/* What the stand-in driver's entry points share. */
#ifndef WPX_EMU_STATE_H
#define WPX_EMU_STATE_H

#include <functional>
#include <mutex>

#include "fibers.h"

extern "C" {
#include "cuda/driver.h"

/* The library's own declarations, so that a definition that differs does not compile. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators */
#define X(field, symbol, parameters) WPX_API int symbol parameters;
CUDA_FUNCTIONS(X)
CUDA_OPTIONAL_FUNCTIONS(X)
#undef X

/* For tests: the n-th call from now fails (0: none), how many there were, and what is allocated. */
WPX_API void wpx_emu_fail_call(long n);
WPX_API long wpx_emu_calls(void);
WPX_API size_t wpx_emu_bytes_in_use(void);
}

enum { EMU_DEVICES = 2, EMU_INVALID_VALUE = 1, EMU_NO_CONTEXT = 201, EMU_UNKNOWN = 999 };

/* Held by every entry point: the stand-in does one thing at a time. */
std::unique_lock<std::recursive_mutex> emu_lock();

/* Counts a call that may be made to fail, and says whether this one does. Calls that only give
 * something back are not among them. */
bool emu_fails();

/* The device of the calling thread's context; aborts if there is none. */
int emu_current_device();

/* Work is put off until something waits for it, so that a missing wait shows. */
void emu_queue(void *stream, std::function<void()> work);
void emu_wait_for_stream(void *stream);
void emu_wait_for_device();

#define EMU_MAY_FAIL(result)                                                                       \
    auto held = emu_lock();                                                                        \
    if (emu_fails())                                                                               \
    return result

#endif
