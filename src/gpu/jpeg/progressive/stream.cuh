/* Reads one progressive scan's bits and Huffman codes. All lanes of a warp call the functions that
 * take a scan_stream together, at the same position. */
#ifndef WPX_GPU_JPEG_PROGRESSIVE_STREAM_CUH
#define WPX_GPU_JPEG_PROGRESSIVE_STREAM_CUH

#include "gpu/device.cuh"
#include "gpu/jpeg/progressive/jobs.h"

enum {
    RING_WORDS = 256,
    /* The step table holds the step that starts at each of this many bits, all looked up at once. A
     * walk can go up to LONGEST_STEP bits past its end. */
    STEP_TABLE_BITS = 512,
    LONGEST_STEP = 96,
    /* A walk starts a unit only with this many bits in the ring. A unit has at most 63 symbols of
     * 31 bits. After them the step table may be refilled, or 31 more units follow with 63
     * corrections each. */
    WALK_MARGIN_BITS = 2 * 64 * 32 + 64,
    /* An AC scan has one table, and a DC scan up to four smaller ones. */
    AC_LOOKUP_BITS = 10,
    DC_LOOKUP_BITS = 8
};

struct scan_shared {
    uint16_t quick[1 << AC_LOOKUP_BITS]; /* symbol << 8 | length; 0 where the code is longer */
    uint32_t limits[4][16];              /* as in huffman_ranges */
    int32_t bases[4][16];
    uint8_t symbols[256];
    uint32_t ring[RING_WORDS + 1]; /* unstuffed, first bit highest; the last repeats the first */
    /* others[unit][n] counts the nonzero coefficients before the n-th zero of the unit's band. Rows
     * start in different banks, and a walk may read 64 bytes past one. */
    uint8_t others[WARP][68];
    /* The step table. For a symbol that starts at each bit: the zeros that it passes, and the bits
     * of its code and value. */
    uint8_t advances[STEP_TABLE_BITS + LONGEST_STEP], lengths[STEP_TABLE_BITS + LONGEST_STEP];
};
static_assert(sizeof(scan_shared) <= SCAN_SHARED_BYTES, "what the host grants");

struct scan_stream {
    scan_shared *shared;
    const uint8_t *next, *end; /* in the file */
    uint32_t position, filled; /* in bits of the unstuffed data, modulo 2^32 */
    bool stopped;              /* at a marker, or at the end */
    uint32_t damage;           /* the damage that this lane has met */
};

DEVICE int bits_left(const scan_stream *stream)
{
    return (int)(stream->filled - stream->position);
}

/* Unstuffs more of the scan into the ring, until that is full or a marker comes. The bits past a
 * marker are whatever the ring held before. */
DEVICE void top_up(scan_stream *stream)
{
    while (!stream->stopped && bits_left(stream) <= 32 * RING_WORDS - 8 * WARP) {
        const uint8_t *at = stream->next + lane_number();
        bool inside = at < stream->end;
        uint32_t byte = inside ? __ldg(at) : 0xff, after = at + 1 < stream->end ? __ldg(at + 1) : 1;
        uint32_t stops = __ballot_sync(WHOLE_WARP, byte == 0xff && after != 0);
        uint32_t taken = (stops & (0 - stops)) - 1;
        uint32_t stuffed = __ballot_sync(WHOLE_WARP, byte == 0xff) & taken;
        uint32_t kept = taken & ~(stuffed << 1);
        uint32_t place =
            (stream->filled / 8 + __popc(kept & ((1U << lane_number()) - 1))) % (4 * RING_WORDS);
        uint8_t *ring = (uint8_t *)stream->shared->ring;
        __syncwarp(); /* all lanes have read what this replaces */
        if (kept >> lane_number() & 1) {
            ring[place ^ 3] = (uint8_t)byte;
            if (place < 4)
                ring[4 * RING_WORDS + (place ^ 3)] = (uint8_t)byte;
        }
        __syncwarp(); /* waits for the new bytes */
        stream->filled += 8 * __popc(kept);
        stream->next += __popc(taken) + (stuffed >> 31);
        stream->stopped = stops != 0;
    }
    if (stream->next + (size_t)32 * lane_number() < stream->end)
        prefetch(stream->next + (size_t)32 * lane_number());
}

DEVICE uint32_t bits_at(const scan_shared *shared, uint32_t position)
{
    const uint32_t *words = &shared->ring[position / 32 % RING_WORDS];
    return __funnelshift_l(words[1], words[0], position);
}

/* Moves past restart marker `number`, and notes damage if that is not the next marker. */
DEVICE void pass_restart(scan_stream *stream, uint32_t number)
{
    top_up(stream);
    while (stream->next < stream->end && *stream->next == 0xff)
        stream->next++;
    if (!stream->stopped || stream->next >= stream->end || *stream->next != 0xd0 + number % 8)
        stream->damage |= DAMAGE_RESTART;
    stream->next++;
    stream->position = stream->filled;
    stream->stopped = false;
}

/* Builds table `slot` from `counts` and the symbols after them, which lie in a DHT segment that the
 * host has checked. */
template <uint32_t BITS>
DEVICE void load_table(scan_shared *shared, const uint8_t *counts, uint32_t slot)
{
    constexpr uint32_t MOST_SYMBOLS = 256 >> (AC_LOOKUP_BITS - BITS);
    uint32_t lane = lane_number(), count = lane < 16 ? counts[lane] : 0, drop = 15 - lane % 16;
    uint32_t limit = 0, symbols = 0;
    for (uint32_t i = 0; i < 16; i++) {
        uint32_t other = __shfl_sync(WHOLE_WARP, count, i);
        limit += i <= lane ? other << (15 - i) : 0;
        symbols += i <= lane ? other : 0;
    }
    if (lane < 16) {
        shared->limits[slot][lane] = limit;
        shared->bases[slot][lane] = (int32_t)(symbols - (limit >> drop));
    }
    /* If the file has changed since that check, this may read past it, but not past the
     * workspace. */
    uint32_t total = min(__shfl_sync(WHOLE_WARP, symbols, 15), MOST_SYMBOLS);
    for (uint32_t i = lane; i < MOST_SYMBOLS; i += WARP)
        shared->symbols[slot * MOST_SYMBOLS + i] = i < total ? counts[16 + i] : 0;
    __syncwarp(); /* waits for the ranges and the symbols */
    for (uint32_t index = lane; index < 1U << BITS; index += WARP) {
        uint32_t prefix = index << (16 - BITS), length = 0;
        while (length < BITS && prefix >= shared->limits[slot][length])
            length++;
        uint32_t place = (prefix >> (15 - length)) + (uint32_t)shared->bases[slot][length];
        uint32_t symbol = shared->symbols[slot * MOST_SYMBOLS + place % MOST_SYMBOLS];
        shared->quick[slot << BITS | index] =
            (uint16_t)(length < BITS ? symbol << 8 | (length + 1) : 0);
    }
    __syncwarp(); /* waits for the table */
}

struct coded_symbol {
    uint32_t length, run, size;
    uint32_t after; /* 16 or more of the bits behind its code, first bit highest */
    uint32_t damage;
};

DEVICE coded_symbol symbol_of(uint32_t entry, uint32_t bits)
{
    return {entry & 255, entry >> 12, entry >> 8 & 15, bits << (entry & 255), 0};
}

/* Returns the symbol at `position`. An invalid code gives the symbol 0, with `damage` set. */
template <uint32_t BITS>
DEVICE coded_symbol code_at(const scan_shared *shared, uint32_t position, uint32_t slot)
{
    constexpr uint32_t MOST_SYMBOLS = 256 >> (AC_LOOKUP_BITS - BITS);
    uint32_t bits = bits_at(shared, position);
    uint32_t entry = shared->quick[slot << BITS | bits >> (32 - BITS)];
    if (LIKELY(entry != 0))
        return symbol_of(entry, bits);
    uint32_t length = BITS + 1;
#pragma unroll
    for (uint32_t i = BITS; i < 16; i++)
        length += bits >> 16 >= shared->limits[slot][i];
    if (length > 16)
        return {16, 0, 0, 0, DAMAGE_CODE};
    uint32_t place = (bits >> (32 - length)) + (uint32_t)shared->bases[slot][length - 1];
    return symbol_of(shared->symbols[slot * MOST_SYMBOLS + place % MOST_SYMBOLS] << 8 | length,
                     bits);
}

/* Returns the value that follows the symbol's code (F.2.2.1), in two's complement. */
DEVICE uint32_t signed_value(coded_symbol code)
{
    return __funnelshift_l(code.after, 0, code.size) -
           (code.after >> 31 ? 0 : (1U << code.size) - 1);
}

#endif
