/* The stand-in driver's streams and events. Any handle names a stream, so that tests can make up
 * those of a consumer. */
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "state.h"

namespace
{

struct work_queue {
    std::deque<std::function<void()>> waiting;
    uint64_t done = 0;
    bool blocking = false; /* it and the legacy stream wait for each other */
};

/* The work that a queue held at some time. */
struct place {
    std::shared_ptr<work_queue> queue;
    uint64_t count;
};

using event = std::vector<place>;

/* Never destroyed: arrays may be released after static destructors have run. */
auto &streams = *new std::map<void *, std::shared_ptr<work_queue>>; /* NOLINT(cert-err58-cpp) */
uintptr_t last_handle = 0x10000000;

place end_of(void *stream)
{
    std::shared_ptr<work_queue> &queue = streams[stream ? stream : WPX_STREAM_LEGACY];
    if (!queue)
        queue = std::make_shared<work_queue>();
    return {queue, queue->done + queue->waiting.size()};
}

event end_of_all()
{
    event ends;
    for (const auto &stream : streams)
        ends.push_back(end_of(stream.first));
    return ends;
}

/* What new work on a stream has to wait for, besides that stream. */
event implicit_waits(void *stream)
{
    if (emu_is_blocking(stream))
        return {end_of(WPX_STREAM_LEGACY)};
    event ends;
    for (const auto &[other, queue] : streams)
        if (emu_is_legacy(stream) && queue->blocking)
            ends.push_back(end_of(other));
    return ends;
}

void reach(const event &places)
{
    for (const place &target : places) {
        for (work_queue &queue = *target.queue; queue.done < target.count;) {
            std::function<void()> work = std::move(queue.waiting.front());
            queue.waiting.pop_front();
            queue.done++;
            work();
        }
    }
}

} // namespace

bool emu_is_legacy(void *stream)
{
    return !stream || stream == WPX_STREAM_LEGACY;
}

bool emu_is_blocking(void *stream)
{
    return end_of(stream).queue->blocking;
}

void emu_queue(void *stream, std::function<void()> work)
{
    emu_current_device();
    emu_use_stream(stream);
    end_of(stream).queue->waiting.emplace_back(
        [before = implicit_waits(stream), work = std::move(work)] {
            reach(before);
            work();
        });
}

void emu_wait_for_stream(void *stream)
{
    reach({end_of(stream)});
}

void emu_wait_for_device()
{
    reach(end_of_all());
}

int cuCtxSynchronize()
{
    auto held = emu_lock();
    emu_conflict_with_all_captures();
    emu_wait_for_device();
    return 0;
}

int cuStreamCreate(void **stream, unsigned flags)
{
    EMU_MAY_FAIL(CUDA_OUT_OF_MEMORY);
    emu_current_device();
    *stream = (void *)++last_handle;
    end_of(*stream).queue->blocking = flags == CUDA_STREAM_BLOCKING;
    return 0;
}

int cuStreamDestroy_v2(void *stream)
{
    auto held = emu_lock();
    emu_wait_for_stream(stream);
    streams.erase(stream);
    return 0;
}

/* As after a real fault, nothing of the stream's is left running. */
int cuStreamSynchronize(void *stream)
{
    auto held = emu_lock();
    cuStreamQuery(stream);
    return emu_fails() ? EMU_UNKNOWN : 0;
}

int cuStreamQuery(void *stream)
{
    auto held = emu_lock();
    emu_unsafe_call();
    emu_use_stream(stream);
    emu_wait_for_stream(stream);
    return 0;
}

int cuStreamWaitEvent(void *stream, void *handle, unsigned /*flags*/)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    emu_queue(stream, [places = *(event *)handle] { reach(places); });
    return 0;
}

int cuEventCreate(void **handle, unsigned /*flags*/)
{
    EMU_MAY_FAIL(CUDA_OUT_OF_MEMORY);
    emu_current_device();
    *handle = new event;
    return 0;
}

int cuEventDestroy_v2(void *handle)
{
    auto held = emu_lock();
    delete (event *)handle;
    return 0;
}

int cuEventRecord(void *handle, void *stream)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    emu_use_stream(stream);
    *(event *)handle = implicit_waits(stream);
    ((event *)handle)->push_back(end_of(stream));
    return 0;
}

int cuEventSynchronize(void *handle)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    emu_unsafe_call();
    reach(*(event *)handle);
    return 0;
}
