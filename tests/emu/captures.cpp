/* The stand-in driver's CUDA graph captures. They record nothing, but are invalidated by the calls
 * that invalidate them in CUDA's default, global mode. */
#include <map>

#include "state.h"

namespace
{

constexpr int CAPTURE_INVALIDATED = 901;

struct capture {
    bool blocking, invalid;
};

/* Never destroyed: arrays may be released after static destructors have run. */
auto &captures = *new std::map<void *, capture>; /* NOLINT(cert-err58-cpp) */
thread_local int capture_mode;

} // namespace

void emu_conflict_with_all_captures()
{
    for (auto &[stream, state] : captures)
        state.invalid = true;
}

void emu_unsafe_call()
{
    if (capture_mode != CUDA_CAPTURE_RELAXED)
        emu_conflict_with_all_captures();
}

void emu_use_stream(void *used)
{
    for (auto &[stream, state] : captures)
        state.invalid |= used == stream || (emu_is_legacy(used) && state.blocking);
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    std::swap(*mode, capture_mode);
    return 0;
}

int cuStreamIsCapturing(void *asked, int *status)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    for (const auto &[stream, state] : captures)
        if (emu_is_legacy(asked) && state.blocking)
            return CUDA_CAPTURE_IMPLICIT;
    *status = (int)captures.count(asked);
    return 0;
}

int cuStreamBeginCapture_v2(void *stream, int mode)
{
    auto held = emu_lock();
    if (mode != 0 || emu_is_legacy(stream) || captures.count(stream))
        return EMU_INVALID_VALUE;
    captures[stream] = {emu_is_blocking(stream), false};
    return 0;
}

int cuStreamEndCapture(void *stream, void **graph)
{
    auto held = emu_lock();
    auto ended = captures.extract(stream);
    *graph = nullptr;
    if (!ended)
        return EMU_INVALID_VALUE;
    return ended.mapped().invalid ? CAPTURE_INVALIDATED : 0;
}
