/* Deflate's Huffman codes (RFC 1951, 3.2.2 and 3.2.5): their tables, and the reading of a token,
 * which is a literal or a whole match. */
#ifndef WPX_GPU_DEFLATE_CODES_CUH
#define WPX_GPU_DEFLATE_CODES_CUH

#include "gpu/deflate/jobs.h"
#include "gpu/device.cuh"

namespace deflate
{

constexpr uint32_t THREADS = DEFLATE_THREADS, WARPS = THREADS / WARP;
constexpr uint32_t LONGEST_CODE = 15, CODE_SPACE = 1 << LONGEST_CODE;
constexpr uint32_t END_SYMBOL = 256, NO_SYMBOL = 288;

enum outcome : uint8_t { GOES_ON, SECTION_ENDS, INVALID };

/* An entry says what a code and its extra bits mean.
 *   bits 0-4    how many bits they take together
 *   bit  5      it is a match's length
 *   bits 7-15   the literal or the length; or a distance's count of extra bits, and from bit 11 the
 *               two bits that lie above those
 *   bits 16-17  the outcome
 * A table holds 0 where its index has too few bits to settle the entry, and for the end of a
 * section and invalid codes. */
constexpr uint32_t ENTRY_BITS = 31, ENTRY_MATCH = 32, ENTRY_SHIFT = 7, OUTCOME_SHIFT = 16;
constexpr uint32_t ENTRY_END = SECTION_ENDS << OUTCOME_SHIFT;
constexpr uint32_t ENTRY_INVALID = INVALID << OUTCOME_SHIFT, ENTRY_STOP = ENTRY_END | ENTRY_INVALID;

DEVICE deflate_shared *shared()
{
    return (deflate_shared *)shared_memory();
}

DEVICE uint32_t low_bits(uint32_t word, uint32_t count)
{
    return word & ~(~0U << count);
}

/* Returns the 32 bits from `bit` on, the first lowest. */
DEVICE uint32_t peek(const uint32_t *words, uint32_t bit)
{
    return __funnelshift_r(words[bit / 32], words[bit / 32 + 1], bit);
}

/* Returns the lanes whose 4-bit value is `value`, given a ballot of each bit. */
DEVICE uint32_t lanes_with(const uint32_t *ballots, uint32_t value)
{
    uint32_t lanes = WHOLE_WARP;
#pragma unroll
    for (uint32_t bit = 0; bit < 4; bit++)
        lanes &= value >> bit & 1 ? ballots[bit] : ~ballots[bit];
    return lanes;
}

/* Builds a canonical code and sorts its symbols, with one warp. lengths[g] is the length of symbol
 * 32 g + lane. Tells whether the code is complete; a `sparse` one may also have no symbol, or one
 * of one bit. */
template <uint32_t GROUPS>
DEVICE bool sort_symbols(const uint32_t *lengths, bool sparse, deflate_code *code,
                         uint16_t *symbols)
{
    uint32_t lane = lane_number(), ranks[GROUPS];
    uint32_t count = 0; /* of the symbols whose length is this lane's number */
#pragma unroll
    for (uint32_t group = 0; group < GROUPS; group++) {
        uint32_t ballots[4];
#pragma unroll
        for (uint32_t bit = 0; bit < 4; bit++)
            ballots[bit] = __ballot_sync(WHOLE_WARP, lengths[group] >> bit & 1);
        ranks[group] = __shfl_sync(WHOLE_WARP, count, lengths[group]) +
                       __popc(low_bits(lanes_with(ballots, lengths[group]), lane));
        count += __popc(lanes_with(ballots, lane));
    }
    if (lane == 0 || lane > LONGEST_CODE)
        count = 0;
    uint32_t no_longer = warp_scan<join_by_adding>(count);
    uint32_t limit = warp_scan<join_by_adding>(count * (CODE_SPACE >> lane));
    if (lane <= LONGEST_CODE) {
        code->limits[lane] = (uint16_t)limit;
        code->counts[lane] = (uint16_t)no_longer;
    }
#pragma unroll
    for (uint32_t group = 0; group < GROUPS; group++) {
        uint32_t shorter = __shfl_sync(WHOLE_WARP, no_longer - count, lengths[group]);
        if (lengths[group] > 0)
            symbols[shorter + ranks[group]] = (uint16_t)(group * WARP + lane);
    }
    uint32_t used = __shfl_sync(WHOLE_WARP, limit, LONGEST_CODE);
    uint32_t all = __shfl_sync(WHOLE_WARP, no_longer, LONGEST_CODE);
    return used == CODE_SPACE || (sparse && used == all * CODE_SPACE / 2 && all <= 1);
}

struct coded_symbol {
    uint32_t symbol, length;
};

/* Returns the symbol at the start of `bits` by a binary search of the lengths, or NO_SYMBOL. */
DEVICE coded_symbol find_symbol(const deflate_code *code, const uint16_t *symbols, uint32_t bits)
{
    uint32_t padded = __brev(bits) >> (32 - LONGEST_CODE), shorter = 0;
#pragma unroll
    for (uint32_t step = 8; step > 0; step /= 2)
        if (padded >= code->limits[shorter + step])
            shorter += step;
    if (shorter == LONGEST_CODE)
        return {NO_SYMBOL, 0};
    uint32_t rank = (padded - code->limits[shorter]) >> (LONGEST_CODE - 1 - shorter);
    return {symbols[code->counts[shorter] + rank], shorter + 1};
}

DEVICE uint32_t literal_entry(uint32_t bits)
{
    coded_symbol found = find_symbol(&shared()->literal_code, shared()->literal_symbols, bits);
    if (found.symbol < END_SYMBOL)
        return found.length | found.symbol << ENTRY_SHIFT;
    if (found.symbol == END_SYMBOL)
        return found.length | ENTRY_END;
    if (found.symbol > 285)
        return ENTRY_INVALID;
    uint32_t slot = found.symbol - 257, extra = 0, length = slot == 28 ? 258 : 3 + slot;
    if (slot >= 8 && slot < 28) {
        extra = slot / 4 - 1;
        length = 3 + ((4 + slot % 4) << extra) + low_bits(bits >> found.length, extra);
    }
    return (found.length + extra) | ENTRY_MATCH | length << ENTRY_SHIFT;
}

DEVICE uint32_t distance_extra_bits(uint32_t entry)
{
    return entry >> ENTRY_SHIFT & 15;
}

DEVICE uint32_t distance_entry(uint32_t bits)
{
    coded_symbol found = find_symbol(&shared()->distance_code, shared()->distance_symbols, bits);
    if (found.symbol > 29)
        return ENTRY_INVALID;
    uint32_t extra = max(found.symbol / 2, 1U) - 1;
    uint32_t top = found.symbol < 2 ? found.symbol : 2 + found.symbol % 2;
    return (found.length + extra) | (extra | top << 4) << ENTRY_SHIFT;
}

/* Fills a look-up table. A thread takes the entries that begin with the same 8 bits. Threads go in
 * the order of the codes, which leaves the long codes, with a search for each entry, to the last
 * warps. */
template <bool DISTANCES> DEVICE void fill_table(uint16_t *table, uint32_t index_bits)
{
    static_assert(THREADS == 256, "a thread for each value of 8 bits");
    uint32_t entry = 0, needed = ~0U;
#pragma unroll 1
    for (uint32_t index = __brev(threadIdx.x) >> 24; index < 1U << index_bits; index += THREADS) {
        if (needed > 8) {
            entry = DISTANCES ? distance_entry(index) : literal_entry(index);
            needed = (entry & ENTRY_BITS) - (DISTANCES ? distance_extra_bits(entry) : 0);
        }
        table[index] = (uint16_t)(needed > index_bits || entry & ENTRY_STOP ? 0 : entry);
    }
}

template <uint32_t GROUPS>
DEVICE bool sort_lengths(uint32_t first, uint32_t count, deflate_code *code, uint16_t *symbols)
{
    uint32_t lengths[GROUPS];
#pragma unroll
    for (uint32_t group = 0; group < GROUPS; group++) {
        uint32_t symbol = group * WARP + lane_number();
        lengths[group] = symbol < count ? shared()->lengths[first + symbol] : 0;
    }
    return sort_symbols<GROUPS>(lengths, true, code, symbols);
}

/* Builds both tables from the lengths in shared memory, and tells whether the codes are valid. A
 * barrier must come before the tables are read. */
DEVICE bool build_tables(uint32_t literals, uint32_t distances)
{
    deflate_shared *all = shared();
    bool valid = true;
    if (warp_number() == 0)
        valid = sort_lengths<9>(0, literals, &all->literal_code, all->literal_symbols);
    if (warp_number() == 1)
        valid = sort_lengths<1>(literals, distances, &all->distance_code, all->distance_symbols);
    if (__syncthreads_or(!valid))
        return false;
    fill_table<false>(all->literal_table, DEFLATE_LITERAL_BITS);
    fill_table<true>(all->distance_table, DEFLATE_DISTANCE_BITS);
    return true;
}

struct token {
    /* The bits that the token takes, and the bytes that it gives. `bits` has the outcome in its
     * upper half, so that a stop leaps past the end of any subsequence, and the loops need no test
     * for it. The end of a section counts as one byte. */
    uint32_t bits, bytes;
    bool is_match;
    uint32_t value; /* the literal or the distance */
};

/* Returns the token at `bit` of the staged input. It has at most 15 + 5 + 15 + 13 bits, so one load
 * of three words serves both look-ups.
 *
 * Example. With the fixed codes, the bits 0001001 1 00100 1, in the order of reading, are a match:
 *
 *   look-up   code     symbol  extra bit  entry
 *   literal   0001001    265       1      8 bits, a match, length 12
 *   distance  00100        4       1      6 bits, 1 of them extra, with 2 above that
 *
 * The literal table's 11 bits cover the length's extra bit, so its entry holds the finished length.
 * The distance is 1 + (2 << 1) + 1 = 6. The token takes 8 + 6 = 14 bits, and gives 12 bytes. */
DEVICE token read_token(uint32_t bit)
{
    const uint32_t *words = shared()->staged_input + bit / 32;
    uint32_t low = __funnelshift_r(words[0], words[1], bit);
    uint32_t high = __funnelshift_r(words[1], words[2], bit);
    uint32_t first = shared()->literal_table[low_bits(low, DEFLATE_LITERAL_BITS)];
    if (!LIKELY(first != 0))
        first = literal_entry(low);
    token found = {first & (ENTRY_BITS | ENTRY_STOP), 1, false, first >> ENTRY_SHIFT};
    if (first & ENTRY_MATCH) {
        uint32_t rest = __funnelshift_r(low, high, first);
        uint32_t second = shared()->distance_table[low_bits(rest, DEFLATE_DISTANCE_BITS)];
        if (!LIKELY(second != 0))
            second = distance_entry(rest);
        uint32_t taken = second & ENTRY_BITS, extra = distance_extra_bits(second);
        found.bits += second & (ENTRY_BITS | ENTRY_STOP);
        found.bytes = first >> ENTRY_SHIFT;
        found.is_match = true;
        found.value =
            1 + (second >> (ENTRY_SHIFT + 4) << extra) + (low_bits(rest, taken) >> (taken - extra));
    }
    return found;
}

} // namespace deflate

#endif
