/* A sector of entropy-coded data in shared memory, and how it gets there without its stuffing. */
#ifndef WPX_GPU_JPEG_SECTOR_CUH
#define WPX_GPU_JPEG_SECTOR_CUH

#include "gpu/device.cuh"
#include "gpu/jpeg/jobs.h"

enum { INDEX_WARPS = INDEX_THREADS / WARP, NO_END = 0x7fffffff };

/* The start of jpeg_index's shared memory. The skip tables, the data and the marks follow. */
struct index_shared {
    uint32_t ticket;
    uint32_t length; /* of the sector's own bytes, unstuffed */
    uint32_t end;    /* where a marker ends the scan, or NO_END */
    uint32_t has_restarts;
    uint32_t totals[2][INDEX_WARPS];
    uint32_t queued[2]; /* by the round's parity */
    /* `gap` is the first subsequence that has no run on the true path; see trace_path. */
    uint32_t gap, period, verdict, sector_entry, sector_exit;
    sector_sum before;
    /* By [subsequence][run]: the states in which a run entered and left its subsequence, and its
     * tally. */
    alignas(16) uint16_t entries[INDEX_THREADS][8];
    uint16_t exits[INDEX_THREADS][8], tallies[INDEX_THREADS][8];
    uint16_t queue[INDEX_THREADS]; /* 8 * subsequence + run */
    uint16_t path[INDEX_THREADS], offers[INDEX_THREADS + 1];
};
static_assert(sizeof(index_shared) <= INDEX_FIXED_SHARED_BYTES, "what the host grants");

/* What each thread of jpeg_index knows about its block's sector. */
struct jpeg_sector {
    index_shared *shared;
    const scan_job *scan;
    const huffman_lookup *lookups;
    uint32_t number;          /* within the scan */
    uint32_t pattern, period; /* as in scan_job */
    uint32_t turn;            /* 32 % (2 * period); see advance_pattern */
    uint32_t per_period;      /* 2^31 / period, rounded up */
    uint8_t *skip; /* each lookup's skip_dc, and from `ac_tables` on each one's skip_ac */
    uint32_t ac_tables;
    uint32_t first_index, first_top; /* `skip` in words, and that plus TOP_ENTRY - TOP_PREFIX */
    /* The weights of __dp4a that pick a byte. Constants would be made anew in each step. */
    uint32_t low_byte, high_byte;
    uint32_t *words; /* the data, first bit highest; a marker stays as its second byte */
    uint32_t *marks; /* a bit for each byte that is a restart marker */

    /* These are set once the sector is unstuffed. The bits before `bit_count` are cut into
     * subsequences. */
    uint32_t bit_count, subsequence_bits, subsequence_count;
    bool has_restarts, is_last;
};

DEVICE uint8_t *sector_byte(const jpeg_sector *sector, uint32_t place)
{
    return (uint8_t *)sector->words + (place ^ 3);
}

/* Returns a bit for each of the word's bytes that is FF. */
DEVICE uint32_t ff_bytes(uint32_t word)
{
    return ff_tops(word) * 0x00204081 >> 28;
}

struct stuffed_vector {
    uint4 bytes;
    uint32_t before; /* the four bytes before them */
};

/* Loads 16 bytes of a scan. From `limit` on, it gives fill bytes (FF). */
DEVICE stuffed_vector load_stuffed(const uint8_t *data, uint32_t offset, uint32_t limit)
{
    if (offset >= limit)
        return {make_uint4(~0U, ~0U, ~0U, ~0U), 0};
    return {__ldg((const uint4 *)(data + offset)),
            offset > 0 ? __ldg((const uint32_t *)(data + offset) - 1) : 0};
}

/* Handles a byte that followed an FF, and has just been stored at `place` (B.1.1.2, B.1.1.5). */
DEVICE void settle_escape(const jpeg_sector *sector, uint32_t place, bool after_fill,
                          bool in_overlap)
{
    uint32_t code = *sector_byte(sector, place);
    if (code == 0 && !after_fill) {
        *sector_byte(sector, place) = 0xff;
    } else if (in_overlap) {
        return;
    } else if ((code & 0xf8) == 0xd0 && sector->scan->interval_count > 1) {
        atomicOr(&sector->marks[place / 32], 1U << place % 32);
        atomicOr(&sector->shared->has_restarts, 1U);
    } else {
        atomicMin(&sector->shared->end, place);
    }
}

/* Copies the sector and its overlap into shared memory, and returns their unstuffed length.
 *
 * It drops every FF. The byte after one stands for it: 00 becomes FF, and anything else is a
 * marker. So a byte's fate depends on the two before it, and sectors need not know each other's
 * lengths. The whole block calls this, after clearing marks, end and has_restarts. A barrier must
 * follow. */
DEVICE uint32_t unstuff(const jpeg_sector *sector, const uint8_t *data)
{
    const uint32_t stride = INDEX_THREADS * 16, own = sector->scan->sector_bytes;
    uint32_t first = sector->number * own, length = 0;
    uint32_t limit = min(first + own + STUFFED_OVERLAP, sector->scan->data_bytes);
    stuffed_vector next = load_stuffed(data, first + threadIdx.x * 16, limit);
    for (uint32_t pass = 0; pass * stride < own + STUFFED_OVERLAP; pass++) {
        uint32_t offset = pass * stride + threadIdx.x * 16;
        stuffed_vector stuffed = next;
        next = load_stuffed(data, first + offset + stride, limit);

        uint32_t words[4] = {stuffed.bytes.x, stuffed.bytes.y, stuffed.bytes.z, stuffed.bytes.w};
        uint32_t dropped = ff_bytes(words[0]) | ff_bytes(words[1]) << 4 | ff_bytes(words[2]) << 8 |
                           ff_bytes(words[3]) << 12;
        uint32_t kept = ~dropped & 0xffff;
        scan_result places = block_scan<join_by_adding, INDEX_WARPS>(
            (uint32_t)__popc(kept), sector->shared->totals[pass % 2]);
        uint32_t start = length + places.before;
        length += places.total;
        if (offset == own)
            sector->shared->length = start;

        uint32_t place = start;
#pragma unroll
        for (uint32_t i = 0; i < 16; i++)
            if (kept >> i & 1)
                *sector_byte(sector, place++) = (uint8_t)(words[i / 4] >> 8 * (i % 4));

        /* Bit i: the byte two before byte i is FF. */
        uint32_t two_before = dropped << 2 | ff_bytes(stuffed.before) >> 2;
        for (uint32_t escaped = two_before >> 1 & kept; escaped; escaped &= escaped - 1) {
            uint32_t bit = escaped & (0 - escaped);
            settle_escape(sector, start + (uint32_t)__popc(kept & (bit - 1)), two_before & bit,
                          offset >= own);
        }
    }
    return length;
}

/* Returns the bit position of the first restart marker in [from, to), or else `to`. Both are
 * multiples of 8. */
DEVICE uint32_t next_restart(const jpeg_sector *sector, uint32_t from, uint32_t to)
{
    for (uint32_t byte = from / 8; sector->has_restarts && byte * 8 < to; byte = (byte | 31) + 1) {
        uint32_t marks = sector->marks[byte / 32] >> byte % 32;
        if (marks)
            return min((byte + (uint32_t)__ffs((int)marks) - 1) * 8, to);
    }
    return to;
}

#endif
