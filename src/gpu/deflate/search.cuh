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

/* Fills the thread's look-up table, whose entries are THREADS apart, for a complete code. */
DEVICE void fill_own_table(uint64_t lengths, uint8_t *table)
{
    uint64_t counts = 0; /* a byte for each length */
#pragma unroll
    for (uint32_t place = 0; place < 19; place++)
        counts += (uint64_t)1 << 8 * (lengths >> 3 * place & 7);
    uint64_t next_codes = 0;
#pragma unroll
    for (uint32_t length = 2, code = 0; length < 8; length++) {
        code = 2 * (code + (uint32_t)(counts >> 8 * (length - 1) & 255));
        next_codes |= (uint64_t)code << 8 * length;
    }
#pragma unroll 1
    for (uint32_t symbol = 0; symbol < 19; symbol++) {
        uint32_t length = (uint32_t)(lengths >> 3 * header_place(symbol)) & 7;
        if (length == 0)
            continue;
        uint32_t code = (uint32_t)(next_codes >> 8 * length) & 255;
        next_codes += (uint64_t)1 << 8 * length;
        for (size_t index = __brev(code) >> (32 - length); index < 128; index += 1U << length)
            table[index * THREADS] = (uint8_t)(8 * symbol + length);
    }
}

/* Tells whether the literals' code is complete, for a header whose own code is. Random lengths soon
 * take more than all codes. `table` is as in fill_own_table. */
DEVICE bool has_complete_literals(const input_stream &in, uint32_t bit, uint8_t *table)
{
    uint32_t left = 257 + (peek(in.words, bit) >> 3 & 31), used = 0, share = 0;
    fill_own_table(own_lengths_at(in.words, &bit), table);
    while (left > 0 && used <= CODE_SPACE && bit < in.end) {
        uint32_t bits = peek(in.words, bit), entry = table[(size_t)bits % 128 * THREADS];
        header_item item = header_item_of({entry / 8, entry % 8}, bits);
        uint32_t count = min(item.lengths & LENGTHS_COUNT, left);
        if (item.lengths & LENGTHS_STATED)
            share = (CODE_SPACE >> (item.lengths >> LENGTHS_SHIFT)) % CODE_SPACE;
        used += count * share;
        left -= count;
        bit += item.bits;
    }
    return left == 0 && used == CODE_SPACE;
}

} // namespace deflate

#endif
