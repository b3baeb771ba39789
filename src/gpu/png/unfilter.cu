/* Undoes the filters of a PNG's rows. A byte depends on the ones to its left and above it, so the
 * rows advance as a wavefront: each is FILTER_BYTES behind the one above.
 *
 *   step      0  1  2  3
 *   lane 0    a0 a1 a2 a3      a0 is the first 16 bytes of row a
 *   lane 1       b0 b1 b2      b1 needs b0, which the lane has, and a0 and a1, which lane 0 passes
 *   lane 2          c0 c1      down by a shuffle
 *
 * Grid:   a block of one warp for each strip of 32 rows, in ticket order. Sole writer of those
 *         stored rows. It waits for the strip above, unless its first row is filtered without that.
 * Shared: 32 steps' worth of the row above the strip.
 * Trusts: the jobs. No address depends on the data. Rows that were not inflated become zeros. */
#include "gpu/device.cuh"
#include "gpu/png/jobs.h"

namespace unfilter
{

enum filter_type { NONE, SUB, UP, AVERAGE, PAETH };

struct strip {
    const uint8_t *filtered; /* this lane's row, behind its filter byte; NULL if it is missing */
    uint4 *stored;           /* NULL for a lane below the last row */
    const uint4 *above;      /* the row above the strip; NULL if the strip does not need it */
    volatile uint32_t *progress;
    uint32_t filter, vectors;
};

DEVICE uint32_t byte_at(const uint32_t (&words)[4], int index)
{
    return byte_of(words[index / 4], (uint32_t)index % 4);
}

DEVICE uint32_t distance(uint32_t first, uint32_t second)
{
    return (uint32_t)abs((int)(first - second));
}

/* All filters but Average are Paeth's predictor with some of its inputs set to zero, so lanes with
 * different filters run the same instructions. PIXEL is the bytes of a pixel, and at least 1. */
template <int PIXEL>
DEVICE uint4 undo(uint32_t filter, uint4 raw, uint4 before, uint4 above, uint4 above_before)
{
    uint32_t has_left = filter == SUB || filter >= AVERAGE ? 255 : 0;
    uint32_t has_up = filter >= UP ? ~0U : 0, has_corner = filter == PAETH ? ~0U : 0;
    const uint32_t own[4] = {raw.x, raw.y, raw.z, raw.w};
    const uint32_t lefts[4] = {before.x, before.y, before.z, before.w};
    const uint32_t ups[4] = {above.x & has_up, above.y & has_up, above.z & has_up,
                             above.w & has_up};
    const uint32_t earlier_ups[4] = {0, 0, above_before.z, above_before.w};
    uint32_t bytes[FILTER_BYTES], words[4] = {0};
#pragma unroll
    for (int i = 0; i < FILTER_BYTES; i++) {
        int back = (i + FILTER_BYTES - PIXEL) % FILTER_BYTES;
        uint32_t left = (i < PIXEL ? byte_at(lefts, back) : bytes[back]) & has_left;
        uint32_t up = byte_at(ups, i);
        uint32_t corner = byte_at(i < PIXEL ? earlier_ups : ups, back) & has_corner;
        uint32_t off_left = distance(up, corner), off_up = distance(left, corner);
        uint32_t off_corner = distance(left + up, 2 * corner);
        uint32_t nearer = off_up <= off_corner ? up : corner;
        uint32_t paeth = off_left <= min(off_up, off_corner) ? left : nearer;
        bytes[i] = byte_at(own, i) + (filter == AVERAGE ? (left + up) / 2 : paeth);
        words[i / 4] = __byte_perm(words[i / 4], bytes[i], 0x4321);
    }
    return {words[0], words[1], words[2], words[3]};
}

/* Returns the 16 bytes that start `skew` bytes into `low`. */
DEVICE uint4 shifted(uint4 low, uint4 high, uint32_t skew)
{
    uint32_t words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; i++)
        words[i] = skew & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; i++)
        words[i] = skew & 4 ? words[i + 1] : words[i];
    return {__funnelshift_r(words[0], words[1], 8 * skew),
            __funnelshift_r(words[1], words[2], 8 * skew),
            __funnelshift_r(words[2], words[3], 8 * skew),
            __funnelshift_r(words[3], words[4], 8 * skew)};
}

DEVICE uint4 from_lane_above(uint4 value)
{
    return {__shfl_up_sync(WHOLE_WARP, value.x, 1), __shfl_up_sync(WHOLE_WARP, value.y, 1),
            __shfl_up_sync(WHOLE_WARP, value.z, 1), __shfl_up_sync(WHOLE_WARP, value.w, 1)};
}

/* Brings the row above the strip into shared memory, for the 32 steps from `step` on. */
DEVICE void fetch_above(const strip &own, uint32_t step, uint4 *held)
{
    bool wanted = own.above && step + lane_number() < own.vectors;
    while (wanted && own.progress[-1] < min(step + WARP, own.vectors))
        __nanosleep(100);
    __threadfence();
    __syncwarp(); /* lane 0 has read the earlier steps' share */
    held[lane_number()] = wanted ? own.above[step + lane_number()] : uint4{0, 0, 0, 0};
    __syncwarp();
}

template <int PIXEL> DEVICE void undo_strip(const strip &own)
{
    uint4 *held = (uint4 *)shared_memory();
    uint32_t skew = (uint32_t)((uintptr_t)own.filtered % FILTER_BYTES);
    const uint4 *from = (const uint4 *)((uintptr_t)own.filtered - skew);
    const uint4 zeros = {0, 0, 0, 0};
    uint4 low = from ? __ldg(from) : zeros, high = from ? __ldg(from + 1) : zeros;
    uint4 done = zeros, above_before = zeros;
    for (uint32_t step = 0; step < own.vectors + WARP - 1; step++) {
        if (step % WARP == 0)
            fetch_above(own, step, held);
        uint4 above = from_lane_above(done);
        if (lane_number() == 0)
            above = held[step % WARP];
        uint32_t vector = step - lane_number();
        if (vector >= own.vectors || !own.stored)
            continue;
        uint4 raw = shifted(low, high, skew);
        low = high;
        high = from ? __ldg(from + vector + 2) : zeros;
        own.stored[vector] = done = undo<PIXEL>(own.filter, raw, done, above, above_before);
        above_before = above;
        if (lane_number() == WARP - 1 && (vector % WARP == WARP - 1 || vector == own.vectors - 1)) {
            __threadfence();
            *own.progress = vector + 1;
        }
    }
}

DEVICE strip find_strip(const png_args &args, uint32_t image, uint32_t number)
{
    const png_job *job = &args.jobs[image];
    const chunk_job *stream = &args.streams[image];
    const png_pass_rows *pass = job->passes;
    while ((number - pass->first_strip) * STRIP_ROWS >= pass->rows)
        pass++;
    uint32_t top = (number - pass->first_strip) * STRIP_ROWS, row = top + lane_number();
    uint32_t start = pass->filtered + row * (pass->row_bytes + 1);
    uint8_t *stored = args.memory + job->stored + pass->stored;
    strip own = {
        nullptr, nullptr, nullptr, args.progress + number, NONE, pass->pitch / FILTER_BYTES};
    if (row < pass->rows)
        own.stored = (uint4 *)(stored + (size_t)row * pass->pitch);
    if (row < pass->rows && start + pass->row_bytes < stream->output_bytes) {
        own.filtered = args.memory + stream->output + start + 1;
        own.filter = own.filtered[-1];
    }
    if (__shfl_sync(WHOLE_WARP, own.filter, 0) >= UP && top > 0)
        own.above = (const uint4 *)(stored + (size_t)(top - 1) * pass->pitch);
    return own;
}

} // namespace unfilter

KERNEL(WARP, 16) png_unfilter(png_args args)
{
    uint32_t number = __shfl_sync(WHOLE_WARP, lane_number() ? 0 : atomicAdd(args.ticket, 1U), 0);
    uint32_t image = args.image_of_strip[number], fault = args.streams[image].fault;
    const unfilter::strip own = unfilter::find_strip(args, image, number);
    if (own.filter > unfilter::PAETH || (fault != CHUNK_SOUND && lane_number() == 0))
        atomicOr(&args.damage[image], fault != CHUNK_SOUND ? 1U << fault : PNG_BAD_FILTER);
    switch (png_row_bytes(&args.jobs[image].form, 1)) {
    case 1:
        return unfilter::undo_strip<1>(own);
    case 2:
        return unfilter::undo_strip<2>(own);
    case 3:
        return unfilter::undo_strip<3>(own);
    case 4:
        return unfilter::undo_strip<4>(own);
    case 6:
        return unfilter::undo_strip<6>(own);
    default:
        return unfilter::undo_strip<8>(own);
    }
}
