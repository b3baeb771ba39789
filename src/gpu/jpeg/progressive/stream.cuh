/* One scan's bits and Huffman codes. The whole warp calls all of these alike. */
#ifndef WPX_GPU_JPEG_PROGRESSIVE_STREAM_CUH
#define WPX_GPU_JPEG_PROGRESSIVE_STREAM_CUH

#include "gpu/device.cuh"
#include "gpu/jpeg/progressive/jobs.h"

enum {
    RING_WORDS = 128,
    /* A unit takes at most 63 symbols of 31 bits, and a peek looks 8 bytes further. */
    UNIT_MARGIN_BITS = 8 * 264,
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
};
static_assert(sizeof(scan_shared) <= SCAN_SHARED_BYTES, "what the host grants");

struct scan_stream {
    scan_shared *shared;
    const uint8_t *next, *end; /* in the file */
    uint32_t position, filled; /* in bits of the unstuffed data, modulo 2^32 */
    bool stopped;              /* at a marker, or at the end */
    uint32_t damage;
};

DEVICE int bits_left(const scan_stream *stream)
{
    return (int)(stream->filled - stream->position);
}

/* Unstuffs enough for a unit. Past a marker, the ring holds anything. */
DEVICE void top_up(scan_stream *stream)
{
    while (!stream->stopped && bits_left(stream) < UNIT_MARGIN_BITS) {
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
        __syncwarp(); /* all have read what this replaces */
        if (kept >> lane_number() & 1) {
            ring[place ^ 3] = (uint8_t)byte;
            if (place < 4)
                ring[4 * RING_WORDS + (place ^ 3)] = (uint8_t)byte;
        }
        __syncwarp(); /* the new bytes */
        stream->filled += 8 * __popc(kept);
        stream->next += __popc(taken) + (stuffed >> 31);
        stream->stopped = stops != 0;
    }
}

DEVICE uint32_t bits_at(const scan_stream *stream, uint32_t position)
{
    const uint32_t *words = &stream->shared->ring[position / 32 % RING_WORDS];
    return __funnelshift_l(words[1], words[0], position);
}

/* Goes on behind restart marker `number`. */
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

/* `counts` is in a DHT segment, which the host has checked. */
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
    /* If the file has changed since, this may read past it, but not past the workspace. */
    uint32_t total = min(__shfl_sync(WHOLE_WARP, symbols, 15), MOST_SYMBOLS);
    for (uint32_t i = lane; i < MOST_SYMBOLS; i += WARP)
        shared->symbols[slot * MOST_SYMBOLS + i] = i < total ? counts[16 + i] : 0;
    __syncwarp(); /* the ranges and the symbols */
    for (uint32_t prefix = lane; prefix < 1U << BITS; prefix += WARP) {
        uint32_t window = prefix << (16 - BITS), length = 0;
        while (length < BITS && window >= shared->limits[slot][length])
            length++;
        uint32_t place = (window >> (15 - length)) + (uint32_t)shared->bases[slot][length];
        uint32_t symbol = shared->symbols[slot * MOST_SYMBOLS + place % MOST_SYMBOLS];
        shared->quick[slot << BITS | prefix] =
            (uint16_t)(length < BITS ? symbol << 8 | (length + 1) : 0);
    }
    __syncwarp(); /* the table */
}

struct coded_symbol {
    uint32_t symbol;
    uint32_t after; /* 16 or more of the bits behind its code, first bit highest */
};

/* An invalid code gives the symbol 0. */
template <uint32_t BITS> DEVICE coded_symbol take_code(scan_stream *stream, uint32_t slot)
{
    constexpr uint32_t MOST_SYMBOLS = 256 >> (AC_LOOKUP_BITS - BITS);
    const scan_shared *shared = stream->shared;
    uint32_t bits = bits_at(stream, stream->position);
    uint32_t entry = shared->quick[slot << BITS | bits >> (32 - BITS)];
    if (!LIKELY(entry != 0)) {
        uint32_t fits =
            __ballot_sync(WHOLE_WARP, bits >> 16 < shared->limits[slot][lane_number() % 16]);
        uint32_t length = __ffs((int)(fits | 1U << 15));
        uint32_t place = (bits >> (32 - length)) + (uint32_t)shared->bases[slot][length - 1];
        entry =
            length | (fits ? shared->symbols[slot * MOST_SYMBOLS + place % MOST_SYMBOLS] << 8 : 0);
        stream->damage |= fits ? 0 : DAMAGE_CODE;
    }
    stream->position += entry & 255;
    return {entry >> 8, bits << (entry & 255)};
}

/* Takes the first `count` of these bits, at most 15. */
DEVICE uint32_t take_bits(scan_stream *stream, uint32_t bits, uint32_t count)
{
    stream->position += count;
    return __funnelshift_l(bits, 0, count);
}

/* F.2.2.1 */
DEVICE uint32_t take_signed(scan_stream *stream, uint32_t bits, uint32_t count)
{
    return take_bits(stream, bits, count) - (bits >> 31 ? 0 : (1U << count) - 1);
}

#endif
