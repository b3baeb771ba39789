/* The entries of a huffman_lookup, and the reader of unstuffed bits.
 *
 * A code entry describes one symbol in four bytes, from the lowest:
 *   the code's length | the bits of the value that follows | its advance | the sum of the first two
 * The advance is how many of the unit's 64 coefficients the symbol stands for.
 *
 * A skip entry holds two steps, each a number of bits and an advance. The long one, in its lowest
 * and highest byte, passes all symbols whose codes lie within LOOKUP_BITS, up to the end of a unit.
 * The bytes between are a step of one symbol.
 *
 * Example. With the standard luma tables (T.81, K.3 and K.5), these 18 bits are a whole unit. Each
 * symbol is a code and then the bits of its value:
 *
 *   bit  code  value  meaning           length  value bits  advance  sum
 *    0   011   11     DC difference +3     3        2           1     5
 *    5   01    01     -2                   2        2           1     4
 *    9   1100  1      a zero, then +1      4        1           2     5
 *   14   1010         end of block         4        0         129     4
 *
 * The next 10 bits index a table. At bit 5 they are 0101110011, and all 256 indices that start with
 * 01 hold the same code entry, so one load finds the symbol. At bit 0 they are 0111101011, which
 * holds two whole codes: its skip entry has a long step of 9 bits with an advance of 2, and a short
 * one of 5 bits with an advance of 1.
 *
 * A longer code, such as 1111111110000010 (0xff82), finds 0 in `code`. Long codes start with ones,
 * so `top` has an entry for each of the 1,024 highest prefixes. This one's is entry
 * 0xff82 - 0xfc00 = 898. Only a long code below those needs a search. */
#ifndef WPX_GPU_JPEG_HUFFMAN_CUH
#define WPX_GPU_JPEG_HUFFMAN_CUH

#include "gpu/device.cuh"
#include "gpu/jpeg/jobs.h"

/* The advance of "end of block". It is 1 modulo 128, so that one bit tells whether a step of
 * several symbols ran past the last coefficient before its last symbol: see take_step. */
#define END_OF_UNIT 129U

/* libjpeg-turbo reads 17 bits for a code that does not exist, and takes it for symbol 0. */
#define INVALID_LENGTH 17U

DEVICE uint32_t code_entry(uint32_t kind, uint32_t length, uint32_t symbol)
{
    uint32_t size = symbol & 15, run = symbol >> 4;
    uint32_t advance = kind == HUFFMAN_DC ? 1 : size > 0 || run == 15 ? run + 1 : END_OF_UNIT;
    return length | size << 8 | advance << 16 | (length + size) << 24;
}

DEVICE uint32_t code_length(uint32_t entry)
{
    return byte_of(entry, 0);
}

/* Returns the code entry for the symbol at the start of a 16-bit prefix, by a search. */
DEVICE uint32_t search_code(const huffman_ranges *ranges, uint32_t kind, uint32_t prefix)
{
    uint32_t length = 1;
#pragma unroll 4
    for (int i = 0; i < 16; i++)
        length += prefix >= ranges->limit[i];
    if (length == INVALID_LENGTH)
        return code_entry(kind, length, 0);
    int place = (int)(prefix >> (16 - length)) + ranges->base[length - 1];
    return code_entry(kind, length, ranges->symbols[place]);
}

/* Returns the code entry for 32 bits that start with a code longer than LOOKUP_BITS. */
DEVICE uint32_t long_code(const huffman_lookup *lookup, uint32_t kind, uint32_t bits)
{
    uint32_t prefix = bits >> 16;
    if (LIKELY(prefix >= TOP_PREFIX))
        return __ldg(&lookup->top[kind][prefix % LOOKUP_SIZE]);
    return search_code(&lookup->ranges[kind], kind, prefix);
}

/* Turns a code entry into a skip entry, both of whose steps pass that one symbol. */
DEVICE uint32_t skip_of_code(uint32_t entry)
{
    return __byte_perm(entry, 0, 0x2233);
}

/* Returns the value that follows the code at the top of `bits` (F.2.2.1). A leading 0 makes it
 * negative: of two bits, 11 is +3, and 01 is 1 - 3 = -2. */
DEVICE int coded_value(uint32_t bits, uint32_t entry)
{
    uint32_t after = __funnelshift_l(0, bits, entry);
    uint32_t sign = opaque(after >> 31) - 1;
    return (int)(__funnelshift_l(after, sign, __dp4a(entry, 1U << 8, 0U)) - sign);
}

/* Reads words from their highest bit down. */
struct bit_reader {
    uint32_t position, high, low, ahead;
};

DEVICE bit_reader start_reading(const uint32_t *words, uint32_t position)
{
    return {position, words[position / 32], words[position / 32 + 1], 0};
}

/* Returns the next 32 bits. It also loads the word after them, which arrives during the look-up. */
DEVICE uint32_t peek_bits(bit_reader *reader, const uint32_t *words)
{
    reader->ahead = words[reader->position / 32 + 2];
    return __funnelshift_l(reader->low, reader->high, reader->position);
}

/* Moves on by `count` bits, at most 31. peek_bits must come before each call. */
DEVICE void drop_bits(bit_reader *reader, uint32_t count)
{
    uint32_t position = reader->position + count;
    if ((position ^ reader->position) & 32) {
        reader->high = reader->low;
        reader->low = reader->ahead;
    }
    reader->position = position;
}

#endif
