/* What the stand-in driver's entry points share. */
#ifndef WPX_EMU_STATE_H
#define WPX_EMU_STATE_H

#include <functional>
#include <mutex>

#include "fibers.h"
#include "machines.h"

extern "C" {
#include "cuda/driver.h"

/* The library's own declarations, so that a definition that differs does not compile. machines.cpp
 * exports them under their own names. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators */
#define X(field, symbol, since, parameters) int symbol parameters __asm__("emu_" #symbol);
CUDA_FUNCTIONS(X)
#undef X

/* The driver's functions that only tests call. */
WPX_API int cuCtxSynchronize(void);
WPX_API int cuStreamBeginCapture_v2(void *stream, int mode);
WPX_API int cuStreamEndCapture(void *stream, void **graph);

/* For tests: the n-th call from now fails (0: none), how many there were, and what is allocated. */
WPX_API void wpx_emu_fail_call(long n);
WPX_API long wpx_emu_calls(void);
WPX_API size_t wpx_emu_bytes_in_use(void);
WPX_API long wpx_emu_pinned_allocations(void); /* so far */
/* The pool's release threshold, which the stand-in only records. */
WPX_API uint64_t wpx_emu_pool_threshold(void);
/* How often a context was retained, and how many of those have not been released. */
WPX_API int wpx_emu_contexts_started(void);
WPX_API int wpx_emu_contexts_held(void);
/* The most shared memory of this kernel's launches since the last time that it was asked for. */
WPX_API unsigned wpx_emu_take_shared_bytes(const char *kernel);
/* Likewise, how many barriers its blocks have passed. That tells whether they did any work. */
WPX_API unsigned wpx_emu_take_barriers(const char *kernel);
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
bool emu_is_legacy(void *stream);
bool emu_is_blocking(void *stream);

/* Frees an allocation at once. */
void emu_release(device_address address);

/* These invalidate the captures that a call conflicts with: all; all unless the thread is in the
 * relaxed mode; and those that forbid using the stream. */
void emu_conflict_with_all_captures();
void emu_unsafe_call();
void emu_use_stream(void *stream);

#define EMU_MAY_FAIL(result)                                                                       \
    auto held = emu_lock();                                                                        \
    if (emu_fails())                                                                               \
    return result

#endif
