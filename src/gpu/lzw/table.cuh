/* Turns a segment, the codes between two clears, into its table of strings (TIFF 6.0, section 13).
 * The block extracts all codes at once, as their widths depend only on their number. Each thread
 * then takes consecutive codes and finds their strings' lengths and first bytes. A code before the
 * segment's stop refers to an earlier slot, so every chain ends.
 *
 * Example. The bytes ababababa are coded as 97 98 258 260 259, and then the end code. Entry n is
 * the string of the code in slot n, and then the first byte of the next slot's string:
 *
 *   slot                        258     259     260      261      262      263
 *   first bit, slot_offset       0       9       18       27       36       45
 *   code                        97      98      258      260      259      257, the stop
 *   link, as (code, bytes)     (97,1)  (98,1)  (258,1)  (260,1)  (259,1)
 *   after one follow           (97,1)  (98,1)  (97,2)   (258,2)  (98,2)
 *   after two, which is a round                         (97,3)
 *   string                      a       b       ab       aba      ba
 *   its end, by a prefix sum    1       2       4        7        9
 *   byte that the entry adds    b       a       a        b
 *
 * Following slot 261's link (260,1) adds the link in slot 260, (258,1), and gives (258,2). No
 * thread waits for the codes before its own. That holds when codes widen too: slot 600 starts at
 * bit 9 * 342 + 88 = 3,166, since 88 of the 342 codes before it have 10 bits. */
#ifndef WPX_GPU_LZW_TABLE_CUH
#define WPX_GPU_LZW_TABLE_CUH

#include "gpu/device.cuh"
#include "gpu/lzw/layout.h"

namespace lzw
{

constexpr uint32_t CLEAR = 256, END = 257, FIRST_ENTRY = 258;
/* libtiff lets a clear be late until its table has 5,119 entries; the last code completes none. */
constexpr uint32_t LAST_STOP = 5120;
/* This count is odd, so that a warp's consecutive shares start in different banks. */
constexpr uint32_t CODES_PER_THREAD = 19;
static_assert(FIRST_ENTRY + CODES_PER_THREAD * LZW_THREADS >= LAST_STOP && LAST_STOP < LZW_SLOTS);

/* A link has a code in its low half and a count in its high half. It says that a string is that
 * code's string and count - 1 more bytes. Once the code is a literal, the two are the string's
 * first byte and its length. */
constexpr uint32_t CODE_MASK = 0xffff, ONE_BYTE = 0x10000;

struct bit_stream {
    const uint32_t *words;
    uint32_t at, end; /* in bits */
};

/* Opens a chunk's input. The stream starts a word early, because the two slots before a segment's
 * first are extracted too. */
DEVICE bit_stream open_stream(const uint8_t *input, uint32_t bytes)
{
    uint32_t lead = 4 + (uint32_t)((uintptr_t)input % 4);
    return {(const uint32_t *)(input - lead), 8 * lead, 8 * (lead + bytes)};
}

/* Returns the code of `width` bits at `bit`, or END if the input does not hold all of it. */
DEVICE uint32_t code_at(const bit_stream &in, uint32_t bit, uint32_t width)
{
    const uint32_t *pair = in.words + min(bit, in.end) / 32;
    uint32_t bits = __byte_perm(__ldg(pair), __ldg(pair + 1), 0x0123 + 0x1111 * (bit / 8 % 4));
    return bit + width <= in.end ? bits << bit % 8 >> (32 - width) : END;
}

/* Returns the width of a slot's code. It grows at 512, 1024 and 2048, so a row has one width. */
DEVICE uint32_t slot_width(uint32_t slot)
{
    return 9 + (slot >= 512) + (slot >= 1024) + (slot >= 2048);
}

/* Returns the bits from the start of a segment to a slot's code. */
DEVICE uint32_t slot_offset(uint32_t slot)
{
    return 9 * (slot - FIRST_ENTRY) + (max(slot, 512U) - 512) + (max(slot, 1024U) - 1024) +
           (max(slot, 2048U) - 2048);
}

/* Tells whether the code in `slot` is a clear, the end, or one that has no entry yet. */
DEVICE bool ends_segment(uint32_t code, uint32_t slot)
{
    return code == CLEAR || code == END || code >= slot;
}

/* Fills every slot, and lowers `stop` to the first code that ends the segment. */
DEVICE void extract_codes(lzw_shared *shared, const bit_stream &in)
{
    uint32_t stop = LAST_STOP;
#pragma unroll
    for (uint32_t row = LZW_ROWS; row > 0; row--) {
        uint32_t first = row * LZW_THREADS, slot = first + threadIdx.x, width = slot_width(first);
        uint32_t code = code_at(in, in.at + slot_offset(first) + threadIdx.x * width, width);
        shared->entries[slot] = code;
        shared->reach[slot] = code + ONE_BYTE;
        if (slot >= FIRST_ENTRY && ends_segment(code, slot))
            stop = slot;
    }
    if (stop < LAST_STOP)
        atomicMin(&shared->stop, stop);
}

DEVICE uint32_t follow(const lzw_shared *shared, uint32_t link)
{
    uint32_t code = link & CODE_MASK;
    return code < CLEAR ? link : link - code + shared->reach[code];
}

/* Follows the links of a thread's codes until all reach a literal, by pointer jumping. Each round
 * triples the span of a link, and no string has more than 3,839 bytes, so 8 rounds are the most.
 * Camera noise takes 2. */
DEVICE void resolve_links(lzw_shared *shared, uint32_t first, uint32_t stop, uint32_t *links)
{
#pragma unroll
    for (uint32_t i = 0; i < CODES_PER_THREAD; i++)
        links[i] = first + i < stop ? shared->reach[first + i] : 0;
    bool open = first < stop;
    for (;;) {
        bool moved = open;
        if (moved) {
            uint32_t all = 0;
#pragma unroll
            for (uint32_t i = 0; i < CODES_PER_THREAD; i++) {
                links[i] = follow(shared, follow(shared, links[i]));
                all |= links[i];
            }
            open = (all & CODE_MASK) >= CLEAR;
        }
        if (!__syncthreads_or(open)) /* the old links have been read */
            return;
        if (moved) {
#pragma unroll
            for (uint32_t i = 0; i < CODES_PER_THREAD; i++)
                shared->reach[first + i] = links[i];
        }
        __syncthreads(); /* waits for the new links */
    }
}

/* Completes the entries, turns `reach` into the strings' ends, and returns the segment's bytes. */
DEVICE uint32_t build_table(lzw_shared *shared, uint32_t stop)
{
    uint32_t first = FIRST_ENTRY + threadIdx.x * CODES_PER_THREAD, links[CODES_PER_THREAD];
    resolve_links(shared, first, stop, links);
    uint32_t bytes = 0;
#pragma unroll
    for (uint32_t i = 0; i < CODES_PER_THREAD; i++)
        bytes += links[i] / ONE_BYTE;
    scan_result sum = block_scan<join_by_adding, LZW_THREADS / WARP>(bytes, shared->totals);
    if (first < stop) {
#pragma unroll
        for (uint32_t i = 0; i < CODES_PER_THREAD; i++) {
            sum.before += links[i] / ONE_BYTE;
            shared->reach[first + i] = sum.before;
            ((uint8_t *)&shared->entries[first + i - 1])[2] = (uint8_t)links[i];
        }
    }
    return sum.total;
}

} // namespace lzw

#endif
