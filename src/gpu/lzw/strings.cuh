/* Writes a segment's output from its table. Threads take equal shares of the bytes, however long
 * the strings are, and each walks the prefix chains from the end of its share to the start.
 *
 * Example. In table.cuh's segment, ababababa, the strings of slots 258 to 262 end at 1, 2, 4, 7
 * and 9. Take a share that ends after 6 bytes (real ones are multiples of 16). seek finds slot 261,
 * whose code is 260, "aba". That ends one byte too late, so it moves to 260's prefix, 258:
 *
 *   slot  code  byte  taken from          next code
 *   261   258   5: b  entry 258's byte    97, entry 258's prefix
 *   261    97   4: a  the literal         258, the code in slot 260
 *   260   258   3: b  entry 258's byte    97
 *   260    97   2: a  the literal         98, the code in slot 259
 *
 * Each byte takes one load from shared memory and no branch, and no thread reads any output. */
#ifndef WPX_GPU_LZW_STRINGS_CUH
#define WPX_GPU_LZW_STRINGS_CUH

#include "gpu/lzw/table.cuh"

namespace lzw
{

/* A place in a segment's output, which is read backwards. The unread start of `slot`'s string is
 * the string of `code`. */
struct cursor {
    uint32_t slot, code;
};

/* Returns a cursor just behind the segment's first `end` bytes. `end` is from 1 to all of them. */
DEVICE cursor seek(const lzw_shared *shared, uint32_t stop, uint32_t end)
{
    uint32_t slot = FIRST_ENTRY;
    for (uint32_t left = stop - FIRST_ENTRY; left > 1; left -= left / 2)
        if (shared->reach[slot + left / 2 - 1] < end)
            slot += left / 2;
    uint32_t code = shared->entries[slot] & CODE_MASK;
    for (uint32_t surplus = shared->reach[slot] - end; surplus > 0; surplus--)
        code = shared->entries[code] & CODE_MASK;
    return {slot, code};
}

/* Moves the bytes of `word` up, and puts the cursor's previous byte below them. */
DEVICE uint32_t prepend_byte(const lzw_shared *shared, cursor *at, uint32_t word)
{
    bool literal = at->code < CLEAR;
    at->slot -= literal;
    uint32_t entry = shared->entries[literal ? at->slot : at->code];
    word = literal ? __byte_perm(word, at->code, 0x2104) : __byte_perm(word, entry, 0x2106);
    at->code = entry & CODE_MASK;
    return word;
}

DEVICE uint32_t previous_word(const lzw_shared *shared, cursor *at)
{
    uint32_t word = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        word = prepend_byte(shared, at, word);
    return word;
}

/* Writes the segment's first `bytes`. The last warp writes the bytes before and after the whole
 * 16-byte vectors, a lane for each. The other threads share the vectors. */
DEVICE void write_strings(const lzw_shared *shared, uint32_t stop, uint8_t *output, uint32_t bytes)
{
    constexpr uint32_t WRITERS = LZW_THREADS - WARP;
    uint32_t head = min((uint32_t)(-(uintptr_t)output % 16), bytes), vectors = (bytes - head) / 16;
    if (threadIdx.x >= WRITERS) {
        uint32_t byte = lane_number() + (lane_number() < head ? 0 : 16 * vectors);
        if (byte < bytes) {
            cursor at = seek(shared, stop, byte + 1);
            output[byte] = (uint8_t)prepend_byte(shared, &at, 0);
        }
        return;
    }
    uint32_t share = (vectors + WRITERS - 1) / WRITERS;
    uint32_t first = threadIdx.x * share, end = min(first + share, vectors);
    if (first >= end)
        return;
    cursor at = seek(shared, stop, head + 16 * end);
    for (; end > first; end--) {
        uint4 vector;
        vector.w = previous_word(shared, &at);
        vector.z = previous_word(shared, &at);
        vector.y = previous_word(shared, &at);
        vector.x = previous_word(shared, &at);
        ((uint4 *)(output + head))[end - 1] = vector;
    }
}

} // namespace lzw

#endif
