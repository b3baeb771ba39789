/* Copies bytes between any alignments, with a block of FETCH_THREADS. */
#ifndef WPX_GPU_FETCH_BYTES_CUH
#define WPX_GPU_FETCH_BYTES_CUH

#include "gpu/device.cuh"
#include "gpu/fetch/jobs.h"

DEVICE uint32_t in_order(uint32_t word, bool reversed)
{
    return reversed ? __byte_perm(__brev(word), 0, 0x0123) : word;
}

/* Copies `size` bytes with the whole block, and reverses their bits if asked. `from` may be
 * `to`. */
DEVICE void fetch_bytes(uint8_t *to, const uint8_t *from, uint32_t size, bool reversed)
{
    /* A word that is not aligned is made from two that are. To keep those within the range, at
     * least a word at each end is copied byte by byte. */
    uint32_t head = min(4 + (uint32_t)(0 - (uintptr_t)to) % 4, size);
    uint32_t words = max((size - head) / 4, 1U) - 1, skew = (uintptr_t)(from + head) % 4;
    const uint32_t *from_words = (const uint32_t *)(from + head - skew);
    uint32_t *to_words = (uint32_t *)(to + head);
    for (uint32_t first = threadIdx.x; first < words; first += 4 * FETCH_THREADS) {
        uint32_t values[4];
#pragma unroll
        for (uint32_t j = 0, i = first; j < 4; j++, i += FETCH_THREADS)
            values[j] = i < words
                            ? __funnelshift_r(from_words[i], skew ? from_words[i + 1] : 0, 8 * skew)
                            : 0;
#pragma unroll
        for (uint32_t j = 0, i = first; j < 4; j++, i += FETCH_THREADS)
            if (i < words)
                to_words[i] = in_order(values[j], reversed);
    }
    uint32_t byte = threadIdx.x < head ? threadIdx.x : 4 * words + threadIdx.x;
    if (byte < size)
        to[byte] = (uint8_t)in_order(from[byte], reversed);
}

#endif
