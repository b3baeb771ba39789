/* Guesses for flat and periodic areas, where a track that starts wrong stays wrong for ever.
 * There the true states repeat, so the path so far says how it goes on. */
#ifndef WPX_GPU_JPEG_PERIODS_CUH
#define WPX_GPU_JPEG_PERIODS_CUH

#include "gpu/jpeg/skip.cuh"

#define NO_PERIOD 0xffffffffU

/* Data counts as periodic if this many bits equal those a period later. That is longer than the
 * stretch of equal units within most MCUs. */
#define PERIODIC_BITS 4096U

/* Returns the fewest subsequences, up to 32, after which the states before the gap repeat; or 0.
 * This finds flat areas, whose bits may repeat more often than their states. A whole warp calls
 * this. */
DEVICE uint32_t period_of_path(const index_shared *shared)
{
    const uint16_t *path = shared->path;
    uint32_t gap = shared->gap, back = lane_number() + 1;
    bool repeats =
        back < gap && path[gap - back] == path[gap] && path[gap - back - 1] == path[gap - 1];
    return (uint32_t)__ffs((int)__ballot_sync(WHOLE_WARP, repeats));
}

DEVICE bool repeats_after(const uint32_t *words, uint32_t period, uint32_t count)
{
    const uint32_t *later = words + period / 32;
    uint32_t difference = 0;
    for (uint32_t i = 0; i < count && difference == 0; i += 4)
#pragma unroll
        for (uint32_t j = i; j < i + 4; j++)
            difference |= words[j] ^ __funnelshift_l(later[j + 1], later[j], period);
    return difference == 0;
}

/* Returns the fewest bits, from 32 to 8,223, after which the data at the gap repeats; or NO_PERIOD.
 * The whole block calls this, with shared->period at NO_PERIOD. Each thread tries 32 periods. */
DEVICE uint32_t period_of_data(const jpeg_sector *sector)
{
    uint32_t first = sector->shared->gap * sector->subsequence_bits / 32,
             distance = threadIdx.x + 1;
    const uint32_t *words = sector->words + first;
    if (first + 2 * distance < sector->bit_count / 32) {
        uint32_t candidates = 0;
#pragma unroll
        for (uint32_t shift = 0; shift < 32; shift++)
            if (__funnelshift_l(words[distance + 1], words[distance], shift) == words[0])
                candidates |= 1U << shift;
        /* The last few words that this reads may lie in the overlap. */
        uint32_t count = min(PERIODIC_BITS / 32, sector->bit_count / 32 - first - distance);
        for (; candidates; candidates &= candidates - 1) {
            uint32_t period = 32 * distance + (uint32_t)__ffs((int)candidates) - 1;
            if (repeats_after(words, period, count)) {
                atomicMin(&sector->shared->period, period);
                break;
            }
        }
    }
    __syncthreads(); /* waits for the period */
    return sector->shared->period;
}

/* Returns the state at the start of a later subsequence, on the guess that the state at the gap
 * comes again every `period` bits. */
DEVICE uint32_t state_by_period(const jpeg_sector *sector, uint32_t subsequence, uint32_t period)
{
    uint32_t gap = sector->shared->gap, start = subsequence * sector->subsequence_bits;
    skipper at = enter_subsequence(sector, gap, sector->shared->path[gap]);
    at.position += (start - at.position) / period * period;
    skip_until<false>(sector, &at, start, NULL);
    return exit_state(sector, subsequence - 1, &at);
}

/* Returns a guess at the state of this thread's subsequence if that lies past the gap and the area
 * is periodic, and else `offer`. The whole block calls this. */
DEVICE uint32_t guess_by_period(const jpeg_sector *sector, uint32_t offer)
{
    uint32_t subsequence = threadIdx.x, gap = sector->shared->gap;
    bool later = subsequence > gap && subsequence < sector->subsequence_count;
    uint32_t subsequences = period_of_path(sector->shared);
    if (subsequences > 0)
        return later ? sector->shared->path[gap - subsequences + (subsequence - gap) % subsequences]
                     : offer;
    uint32_t bits = period_of_data(sector);
    return later && bits != NO_PERIOD ? state_by_period(sector, subsequence, bits) : offer;
}

#endif
