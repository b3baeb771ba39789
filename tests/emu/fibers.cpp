#include "fibers.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <numeric>
#include <random>
#include <vector>

#include "context_switch.h"

emu_index threadIdx, blockIdx, blockDim, gridDim;
void *emu_shared;

namespace
{

constexpr uint32_t LANES = 32;
/* Pauses in a row, with no block ending, that count as waiting for ever. */
constexpr uint64_t MOST_PAUSES = 20'000'000;

struct fiber {
    emu_context context;
    uint32_t thread = 0;
    uint32_t exchanges = 0;
};

struct warp {
    uint32_t values[2][LANES]; /* by parity: a lane is never two exchanges ahead */
    uint32_t arrived;
};

struct block {
    uint32_t index = 0, alive = 0;
    void *shared = nullptr;
    std::vector<fiber> fibers;
    std::vector<warp> warps;
    std::vector<fiber *> ready, at_barrier;
    bool paused = false;
    bool voted = false, verdict = false; /* at the barrier that is filling, and at the last one */
};

struct machine {
    /* Modulo 2^32, as it must be quick: only its high bits are of use. */
    /* NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): runs should repeat */
    std::linear_congruential_engine<uint32_t, 1664525, 1013904223, 0> random{1};
    std::deque<block> slots; /* kept, with their stacks */
    emu_context scheduler, *previous = nullptr;
    size_t turn_left = 0; /* how many more times the running block's threads may go on */
    const std::function<void()> *kernel = nullptr;
    block *running_block = nullptr;
    fiber *running = nullptr;
    unsigned barriers = 0;
};

/* Never destroyed: arrays may be released after static destructors have run. */
machine &gpu = *new machine; /* NOLINT(cert-err58-cpp) */

size_t below(size_t count)
{
    return gpu.random() * count >> 32;
}

/* Passes the turn from a thread or the scheduler straight to a random thread that is ready, or back
 * to the scheduler if it is over. */
void pass_on(emu_context *from, bool ended)
{
    block &at = *gpu.running_block;
    emu_context *to = &gpu.scheduler;
    if (gpu.turn_left > 0 && at.alive > 0) {
        if (at.ready.empty())
            emu_abort("a block's threads wait for each other at different barriers");
        gpu.turn_left--;
        fiber *&chosen = at.ready[below(at.ready.size())];
        gpu.running = chosen;
        chosen = at.ready.back();
        at.ready.pop_back();
        threadIdx.x = gpu.running->thread;
        to = &gpu.running->context;
    }
    gpu.previous = from;
    if (to != from)
        emu_switch(from, to, ended);
}

void yield(bool ended = false)
{
    pass_on(&gpu.running->context, ended);
}

/* As on a GPU, threads that have ended do not hold a barrier up. */
void open_barrier_if_full(block &at)
{
    if (at.at_barrier.size() < at.alive)
        return;
    at.ready.insert(at.ready.end(), at.at_barrier.begin(), at.at_barrier.end());
    at.at_barrier.clear();
    at.verdict = at.voted;
    at.voted = false;
}

void fiber_main()
{
    emu_arrive(gpu.previous);
    (*gpu.kernel)();
    gpu.running_block->alive--;
    open_barrier_if_full(*gpu.running_block);
    yield(true);
}

void start_block(block &at, uint32_t index, uint32_t threads, size_t shared_bytes)
{
    at.index = index;
    at.alive = threads;
    at.shared = malloc(std::max<size_t>(shared_bytes, 1));
    if (!at.shared)
        emu_abort("no memory for shared memory");
    memset(at.shared, (int)(below(256)), shared_bytes);
    at.fibers.resize(std::max<size_t>(at.fibers.size(), threads));
    at.warps.assign(threads / LANES, warp{});
    for (uint32_t thread = 0; thread < threads; thread++) {
        fiber &next = at.fibers[thread];
        next.thread = thread;
        next.exchanges = 0;
        emu_prepare(&next.context, fiber_main);
        at.ready.push_back(&next);
    }
}

/* Runs threads of the block, each until it waits, for a random while or until one pauses. */
void give_turn(block &at)
{
    gpu.running_block = &at;
    blockIdx.x = at.index;
    emu_shared = at.shared;
    at.paused = false;
    gpu.turn_left = 1 + below(4096);
    pass_on(&gpu.scheduler, false);
}

} // namespace

void emu_abort(const char *cause)
{
    (void)fprintf(stderr, "stand-in driver: %s\n", cause);
    abort();
}

unsigned emu_run_grid(const std::function<void()> &kernel, uint32_t blocks, uint32_t threads,
                      size_t shared_bytes)
{
    gpu.kernel = &kernel;
    gpu.barriers = 0;
    blockDim.x = threads;
    gridDim.x = blocks;
    std::vector<uint32_t> waiting(blocks);
    std::iota(waiting.begin(), waiting.end(), 0);
    std::shuffle(waiting.begin(), waiting.end(), gpu.random);

    /* Now and then more than a warp can look back over in one step. */
    size_t resident = below(16) == 0 && threads <= 256 ? 48 : 1 + below(4);
    gpu.slots.resize(std::max(gpu.slots.size(), resident));
    uint64_t pauses = 0;
    for (uint32_t ended = 0; ended < blocks;) {
        block &at = gpu.slots[below(resident)];
        if (at.alive == 0) {
            if (waiting.empty())
                continue;
            start_block(at, waiting.back(), threads, shared_bytes);
            waiting.pop_back();
        }
        give_turn(at);
        if (at.paused && ++pauses > MOST_PAUSES)
            emu_abort("a block waits for one that never comes");
        if (at.alive == 0) {
            free(at.shared);
            ended++;
            pauses = 0;
        }
    }
    return gpu.barriers;
}

void emu_block_barrier()
{
    gpu.barriers += gpu.running->thread == 0;
    gpu.running_block->at_barrier.push_back(gpu.running);
    open_barrier_if_full(*gpu.running_block);
    yield();
}

bool emu_block_vote(bool vote)
{
    gpu.running_block->voted |= vote;
    emu_block_barrier();
    return gpu.running_block->verdict;
}

const uint32_t *emu_warp_exchange(uint32_t value)
{
    if (blockDim.x < LANES)
        emu_abort("a block of less than a warp exchanges values");
    block &at = *gpu.running_block;
    fiber &self = *gpu.running;
    warp &lanes = at.warps[self.thread / LANES];
    uint32_t *values = lanes.values[self.exchanges++ % 2];
    values[self.thread % LANES] = value;
    if (++lanes.arrived == LANES) {
        lanes.arrived = 0;
        for (uint32_t lane = 0; lane < LANES; lane++)
            at.ready.push_back(&at.fibers[self.thread / LANES * LANES + lane]);
    }
    yield();
    return values;
}

void emu_pause()
{
    gpu.running_block->paused = threadIdx.x % LANES == 0;
    if (gpu.running_block->paused)
        gpu.turn_left = 0;
    gpu.running_block->ready.push_back(gpu.running);
    yield();
}
