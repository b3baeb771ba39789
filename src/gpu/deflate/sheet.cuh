/* Turns tokens into bytes. Output that is not yet stored waits in a sheet of 16-bit cells, one for
 * each byte.
 *
 * A token marks only its first cell, and the first of each warp's span that it reaches, so a long
 * match costs its thread no more than a short one. Each cell of a match then becomes a pointer to
 * its source, and takes over the source's cell until it holds a literal or points before the sheet,
 * at stored output. The chains halve in each round.
 *
 *   marked:    0 the match goes on | LITERAL + byte | MATCH + distance
 *   expanded:  LITERAL + byte | POINTER + the source's place in the sheet, from -32768 on
 *
 * Example. The tokens a, b, (length 3, distance 2), (length 3, distance 3), with >n for a pointer
 * to cell n:
 *
 *   cell       0  1  2        3   4   5        6   7
 *   marked     a  b  MATCH+2  0   0   MATCH+3  0   0
 *   expanded   a  b  >0       >1  >2  >2       >3  >4
 *   round 1    a  b  a        b   >0  >0       >1  >2
 *   round 2    a  b  a        b   a   a        b   a
 *
 * The second match copies bytes that the first has yet to produce, and waits for nothing: cell 7
 * takes over cell 4's pointer while cell 4 takes over cell 2's. */
#ifndef WPX_GPU_DEFLATE_SHEET_CUH
#define WPX_GPU_DEFLATE_SHEET_CUH

#include "gpu/deflate/codes.cuh"

namespace deflate
{

constexpr uint32_t STEP = DEFLATE_STEP, SPAN = WARP * 8, WINDOW = 32768;
constexpr uint32_t LITERAL = 256, MATCH = 511, POINTER = MATCH + 1 + WINDOW;
constexpr uint32_t ADLER_MODULUS = 65521;

static_assert(POINTER + DEFLATE_LARGEST_SHEET <= 65536, "a pointer fits a cell");
static_assert(sizeof(deflate_shared) % 16 == 0, "the cells are read as vectors");

/* What is stored of the output. Cells keep their pointers into the window before the output. */
enum output_kind { BYTES, CELLS, COUNTED };

struct output_stream {
    uint8_t *bytes;
    uint32_t capacity, sheet_cells;
    uint32_t history;          /* how far matches may reach before the output's start */
    uint32_t stored, produced; /* the sheet starts at `stored`, which is whole steps */

    /* Each thread keeps its own sums for Adler-32, over the at most 2^20 bytes that it stores: of
     * the bytes, and of each byte times its place. */
    uint32_t sum;
    uint64_t weighted_sum;
    bool too_far; /* a match reached before the start */
};

DEVICE uint16_t *cells()
{
    return (uint16_t *)(shared() + 1);
}

/* Returns the address of the thread's 8 cells in a step. */
DEVICE uint4 *own_cells(uint32_t step)
{
    return (uint4 *)cells() + step * THREADS + threadIdx.x;
}

DEVICE void load_cells(uint32_t step, uint32_t *own)
{
    uint4 vector = *own_cells(step);
    const uint32_t words[4] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
    for (uint32_t i = 0; i < 8; i++)
        own[i] = i % 2 ? words[i / 2] >> 16 : words[i / 2] & 0xffff;
}

DEVICE void store_cells(uint32_t step, const uint32_t *own)
{
    *own_cells(step) = make_uint4(own[0] + (own[1] << 16), own[2] + (own[3] << 16),
                                  own[4] + (own[5] << 16), own[6] + (own[7] << 16));
}

DEVICE void clear_sheet(const output_stream *out)
{
    for (uint32_t i = threadIdx.x; i < (out->sheet_cells + DEFLATE_SPARE_CELLS) / 8; i += THREADS)
        ((uint4 *)cells())[i] = make_uint4(0, 0, 0, 0);
}

/* Marks a token that starts at `cell`, which lies within the sheet. */
DEVICE void mark_token(output_stream *out, uint32_t cell, token found)
{
    uint32_t mark = found.value + (found.is_match ? MATCH : LITERAL);
    if (mark > MATCH + out->history + out->stored + cell) {
        out->too_far = true;
        mark = LITERAL;
    }
    cells()[cell] = (uint16_t)mark;
#pragma unroll 1
    for (uint32_t span = (cell | (SPAN - 1)) + 1; span < cell + found.bytes; span += SPAN)
        cells()[span] = (uint16_t)mark;
}

/* Points the cells of a match that overlaps itself at its first `distance` sources, which it
 * repeats. That keeps a run from being a chain. The thread's cells start at `first`, and `done` of
 * the match's cells lie before them. */
DEVICE void shorten_overlap(const uint32_t *marks, uint32_t first, uint32_t done, uint32_t distance,
                            uint32_t *own)
{
    uint32_t start = POINTER + first - done - distance, phase = done % distance;
    bool goes_on = true;
#pragma unroll
    for (uint32_t i = 0; i < 8; i++) {
        goes_on &= marks[i] == 0;
        own[i] = goes_on ? start + phase : own[i];
        phase = phase + 1 == distance ? 0 : phase + 1;
    }
}

/* Turns the marks of the thread's 8 cells into literals and pointers, in `own`. */
DEVICE void expand_marks(uint32_t step, uint32_t *own)
{
    uint32_t marks[8], first = step * STEP + threadIdx.x * 8, last = 0, last_place = 0;
    load_cells(step, marks);
#pragma unroll
    for (uint32_t i = 0; i < 8; i++) {
        last = marks[i] ? marks[i] : last;
        last_place = marks[i] ? i : last_place;
    }
    /* The nearest mark in an earlier lane; a span's first cell always has one. */
    uint32_t marked = low_bits(__ballot_sync(WHOLE_WARP, last != 0), lane_number());
    uint32_t lane = 31 - __clz((int)(marked | 1));
    uint32_t carried = __shfl_sync(WHOLE_WARP, last * 8 + last_place, lane), mark = carried / 8;
    uint32_t done = (lane_number() - lane) * 8 - carried % 8;
#pragma unroll
    for (uint32_t i = 0; i < 8; i++) {
        mark = marks[i] ? marks[i] : mark;
        own[i] = mark > MATCH ? POINTER + MATCH + first + i - mark : mark;
    }
    if (marks[0] == 0 && carried / 8 > MATCH && carried / 8 - MATCH <= done)
        shorten_overlap(marks, first, done, carried / 8 - MATCH, own);
}

DEVICE uint32_t highest_of(const uint32_t *own)
{
    return max(max(max(own[0], own[1]), max(own[2], own[3])),
               max(max(own[4], own[5]), max(own[6], own[7])));
}

/* Follows a step's pointers until none points into the sheet. Earlier steps are resolved, so a hop
 * into them is the last. */
DEVICE void resolve_step(uint32_t step)
{
    uint32_t own[8];
    expand_marks(step, own);
    store_cells(step, own);
    uint32_t highest = highest_of(own);
    while (__syncthreads_or(highest >= POINTER)) { /* waits for the stores */
#pragma unroll
        for (uint32_t &cell : own)
            if (cell >= POINTER)
                cell = cells()[cell - POINTER];
        __syncthreads(); /* waits for the loads */
        if (highest >= POINTER) {
            store_cells(step, own);
            highest = highest_of(own);
        }
    }
}

DEVICE uint32_t pack_low_bytes(const uint32_t *four)
{
    return __byte_perm(__byte_perm(four[0], four[1], 0x40), __byte_perm(four[2], four[3], 0x40),
                       0x5410);
}

/* Writes a resolved step to the output, and adds it to the checksum. A pointer that is left reads
 * stored output. */
DEVICE void store_step_as_bytes(output_stream *out, uint32_t step)
{
    uint32_t own[8], place = out->stored + step * STEP + threadIdx.x * 8;
    load_cells(step, own);
#pragma unroll
    for (uint32_t &cell : own)
        if (cell > MATCH)
            cell = out->bytes[out->stored + cell - POINTER];
    uint32_t low = pack_low_bytes(own), high = pack_low_bytes(own + 4);
    if (place < out->produced)
        *(uint2 *)(out->bytes + place) = make_uint2(low, high);
    uint32_t sum = __dp4a(low, 0x01010101U, __dp4a(high, 0x01010101U, 0U));
    out->sum += sum;
    out->weighted_sum +=
        (uint64_t)place * sum + __dp4a(low, 0x03020100U, __dp4a(high, 0x07060504U, 0U));
}

/* Writes a resolved step as cells, which may start at any even address. Ends with a barrier. */
DEVICE void store_step_as_cells(const output_stream *out, uint32_t step)
{
    uint16_t *stored = (uint16_t *)out->bytes;
    uint32_t own[8], first = step * STEP + threadIdx.x;
#pragma unroll
    for (uint32_t i = 0; i < 8; i++) {
        uint32_t cell = cells()[first + i * THREADS], pointer = cell + out->stored;
        own[i] = cell <= MATCH ? cell : pointer < POINTER ? pointer : stored[pointer - POINTER];
    }
#pragma unroll
    for (uint32_t i = 0, place = out->stored + first; i < 8; i++, place += THREADS)
        if (place < out->produced)
            stored[place] = (uint16_t)own[i];
    __syncthreads();
}

template <output_kind KIND> DEVICE void store_step(output_stream *out, uint32_t step)
{
    if (KIND == CELLS)
        store_step_as_cells(out, step);
    else
        store_step_as_bytes(out, step);
}

/* Stores the sheet's whole steps, and moves the rest to its start. Tells whether all output so far
 * had room in the sheet. Begins with a barrier, for the marks, and ends with one. */
template <output_kind KIND> DEVICE bool flush_sheet(output_stream *out)
{
    uint32_t waiting = out->produced - out->stored, steps = min(waiting, out->sheet_cells) / STEP;
    __syncthreads();
    if (steps == 0)
        return true;
    for (uint32_t step = 0; step < steps; step++)
        resolve_step(step);
    for (uint32_t step = 0; step < steps; step++) {
        store_step<KIND>(out, step);
        *own_cells(step) = make_uint4(0, 0, 0, 0);
    }
    if (steps * STEP + threadIdx.x * 8 < out->sheet_cells + DEFLATE_SPARE_CELLS) {
        *own_cells(0) = *own_cells(steps);
        *own_cells(steps) = make_uint4(0, 0, 0, 0);
    }
    out->stored += steps * STEP;
    __syncthreads();
    return waiting <= out->sheet_cells;
}

/* Stores what is left, which is less than a step. Zeros fill it up, as they add to no sum. */
template <output_kind KIND> DEVICE void flush_rest(output_stream *out)
{
    if (out->produced == out->stored)
        return;
    for (uint32_t cell = out->produced - out->stored + threadIdx.x; cell < STEP; cell += THREADS)
        cells()[cell] = LITERAL;
    __syncthreads();
    resolve_step(0);
    store_step<KIND>(out, 0);
}

/* Returns the Adler-32 (RFC 1950, 8.2) of n bytes b[i], given the sums of b[i] and of i b[i]. Its
 * low half is 1 + sum b[i], and its high half n + sum (n - i) b[i]. */
DEVICE uint32_t adler_of(uint32_t size, uint32_t sum, uint32_t weighted_sum)
{
    uint32_t low = (1 + sum) % ADLER_MODULUS;
    uint32_t high = size % ADLER_MODULUS * low + ADLER_MODULUS - weighted_sum % ADLER_MODULUS;
    return high % ADLER_MODULUS << 16 | low;
}

DEVICE uint32_t output_checksum(const output_stream *out)
{
    uint32_t sum = warp_sum(out->sum % ADLER_MODULUS);
    uint32_t weighted_sum = warp_sum((uint32_t)(out->weighted_sum % ADLER_MODULUS));
    if (lane_number() == 0) {
        atomicAdd(&shared()->sum, sum);
        atomicAdd(&shared()->weighted_sum, weighted_sum);
    }
    __syncthreads();
    return adler_of(out->produced, shared()->sum, shared()->weighted_sum);
}

} // namespace deflate

#endif
