/* Tests whether a dynamic section's header may start at a bit, cheapest checks first. Of random
 * bits, about 1 in 5 passes the first test and 1 in 900 the second. */
#ifndef WPX_GPU_DEFLATE_SEARCH_CUH
#define WPX_GPU_DEFLATE_SEARCH_CUH

#include "gpu/deflate/header.cuh"

namespace deflate
{

/* Returns a mask of the bits of a word at which the type and the two counts are valid. */
DEVICE uint32_t plausible_starts(const uint32_t *word)
{
    uint64_t bits = word[0] | (uint64_t)word[1] << 32;
    uint64_t four_ones = bits & bits >> 1 & bits >> 2 & bits >> 3;
    return (uint32_t)(~(bits >> 1) & bits >> 2 & ~(four_ones >> 4) & ~(four_ones >> 9));
}

/* Returns the 3-bit lengths of the header's own code, in the order in which they are stored, and
 * moves `bit` from the header's start to behind them. */
DEVICE uint64_t own_lengths_at(const uint32_t *words, uint32_t *bit)
{
    uint32_t size = 3 * (4 + (peek(words, *bit) >> 13 & 15));
    uint64_t lengths = peek(words, *bit + 17) | (uint64_t)peek(words, *bit + 49) << 32;
    *bit += 17 + size;
    return lengths & ~(~(uint64_t)0 << size);
}

DEVICE bool has_complete_code(const uint32_t *words, uint32_t bit)
{
    uint64_t lengths = own_lengths_at(words, &bit);
    uint32_t used = 0;
#pragma unroll
    for (uint32_t i = 0; i < 5; i++) {
        /* Four lengths become four nibbles, which each select their share of 128. */
        uint32_t four = (uint32_t)(lengths >> 12 * i);
        four = (four & 0x3f) | (four & 0xfc0) << 2;
        four = (four & 0x0707) | (four & 0x3838) << 1;
        used = __dp4a(__byte_perm(0x10204000, 0x01020408, four), 0x01010101U, used);
    }
    return used == 128;
}

/* The header's own code, for one thread. It must be complete. */
struct lone_code {
    uint32_t members[8]; /* for each length, a mask of its symbols */
};

DEVICE lone_code lone_code_of(uint64_t lengths)
{
    lone_code code = {};
    for (uint32_t symbol = 0; symbol < 19; symbol++) {
        uint32_t length = (uint32_t)(lengths >> 3 * header_place(symbol)) & 7;
#pragma unroll
        for (uint32_t i = 1; i < 8; i++)
            code.members[i] |= length == i ? 1U << symbol : 0;
    }
    return code;
}

DEVICE coded_symbol lone_symbol(const lone_code &code, uint32_t bits)
{
    uint32_t rank = 0, members = 0, length = 0;
#pragma unroll
    for (uint32_t i = 1; i < 8; i++) {
        if (members)
            continue;
        rank = 2 * rank + (bits >> (i - 1) & 1);
        uint32_t count = __popc(code.members[i]);
        members = rank < count ? code.members[i] : 0;
        rank -= members ? 0 : count;
        length = i;
    }
    for (; rank > 0; rank--)
        members &= members - 1;
    return {(uint32_t)__ffs((int)members) - 1, length};
}

/* Reads the first lengths of the literals' code, and tells whether that can still be complete.
 * Random ones soon take more than all codes. It reads within CHUNK_INPUT_MARGIN of `bit`. */
DEVICE bool has_plausible_lengths(const uint32_t *words, uint32_t bit)
{
    constexpr uint32_t MOST_ITEMS = 96;
    uint32_t literals = 257 + (peek(words, bit) >> 3 & 31);
    const lone_code code = lone_code_of(own_lengths_at(words, &bit));
    uint32_t seen = 0, used = 0, length = 0;
    for (uint32_t i = 0; i < MOST_ITEMS && seen < literals && used <= CODE_SPACE; i++) {
        uint32_t bits = peek(words, bit);
        header_item item = header_item_of(lone_symbol(code, bits), bits);
        uint32_t count = min(item.lengths & LENGTHS_COUNT, literals - seen);
        length = item.lengths & LENGTHS_STATED ? item.lengths >> LENGTHS_SHIFT : length;
        used += length ? count * (CODE_SPACE >> length) : 0;
        seen += count;
        bit += item.bits;
    }
    return seen < literals ? used <= CODE_SPACE : used == CODE_SPACE;
}

} // namespace deflate

#endif
