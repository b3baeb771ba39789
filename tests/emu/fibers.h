/* Runs a kernel on the CPU: a fiber for each thread, with real barriers and warp exchanges.
 *
 * Blocks start in a shuffled order, a few of them are resident at once, and their threads take
 * turns in a shuffled order, so that a missing barrier or a wrong wait shows. */
#ifndef WPX_EMU_FIBERS_H
#define WPX_EMU_FIBERS_H

#include <cstddef>
#include <cstdint>
#include <functional>

struct emu_index {
    uint32_t x;
};

/* What the running thread sees. */
extern emu_index threadIdx, blockIdx, blockDim, gridDim;
extern void *emu_shared;

/* One launch at a time. Shared memory starts as junk. A deadlock aborts the process. Returns how
 * many barriers the blocks passed in all. */
unsigned emu_run_grid(const std::function<void()> &kernel, uint32_t blocks, uint32_t threads,
                      size_t shared_bytes);

void emu_block_barrier();

/* A barrier that tells whether any thread voted. */
bool emu_block_vote(bool vote);

/* Waits for the whole warp, and gives each lane's value; valid until this lane's next exchange. */
const uint32_t *emu_warp_exchange(uint32_t value);

/* Lets other blocks run. */
void emu_pause();

/* Tells the user what the library did wrong. */
[[noreturn]] void emu_abort(const char *cause);

#endif
