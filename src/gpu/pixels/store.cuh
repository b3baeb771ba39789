/* A warp stores a run of bytes from shared memory as elements of the result, so that neighbouring
 * lanes write neighbouring addresses however the run is aligned. */
#ifndef WPX_GPU_PIXELS_STORE_CUH
#define WPX_GPU_PIXELS_STORE_CUH

#include "gpu/device.cuh"
#include "gpu/pixels/jobs.h"

struct element_run {
    uint8_t *to;
    int64_t stride;
    const uint8_t *staged; /* aligned to a word */
    uint32_t count;
    /* Element i belongs to channel first_channel + i % channels. */
    uint32_t first_channel, channels;
};

/* Whole words between the first and the last word boundary of the result, and bytes around them. */
DEVICE void store_bytes(element_run run)
{
    uint32_t head = min((uint32_t)(0 - (uintptr_t)run.to) % 4, run.count);
    uint32_t words = (run.count - head) / 4;
    const uint32_t *from = (const uint32_t *)run.staged;
    uint32_t *to = (uint32_t *)(run.to + head);
#pragma unroll 2
    for (uint32_t i = lane_number(); i < words; i += WARP)
        to[i] = __funnelshift_r(from[i], from[i + 1], 8 * head);
    uint32_t byte = lane_number() < head ? lane_number() : 4 * words + lane_number();
    if (byte < run.count)
        run.to[byte] = run.staged[byte];
}

template <typename element> DEVICE void store_mapped(element_run run, const element *table)
{
    uint32_t channel = run.channels == 3 ? lane_number() % 3 : lane_number() & (run.channels - 1);
    uint8_t *to = run.to + lane_number() * run.stride;
    table += (size_t)run.first_channel * 256;
#pragma unroll 2
    for (uint32_t i = lane_number(); i < run.count; i += WARP, to += WARP * run.stride) {
        *(element *)to = table[channel * 256 + run.staged[i]];
        /* 32 elements further is the same channel, or for three channels the one before. */
        if (run.channels == 3)
            channel = channel == 0 ? 2 : channel - 1;
    }
}

DEVICE void store_run(element_run run, const element_table *table, bool mapped, uint32_t size)
{
    if (!mapped && run.stride == 1)
        store_bytes(run);
    else if (size == 1)
        store_mapped(run, table->u8);
    else if (size == 2)
        store_mapped(run, table->u16);
    else if (size == 4)
        store_mapped(run, table->u32);
    else
        store_mapped(run, table->u64);
}

#endif
