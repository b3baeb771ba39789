/* The LZW encoder's hash table of strings, and the input that a warp keeps in shared memory. */
#ifndef WPX_GPU_LZW_DICTIONARY_CUH
#define WPX_GPU_LZW_DICTIONARY_CUH

#include "gpu/device.cuh"
#include "gpu/lzw/encode.h"

namespace lzw_encoder
{

/* A slot is EMPTY, or holds an entry's prefix, last byte and code. A bucket fills from its
 * start. */
constexpr uint32_t EMPTY = 0xffffffff, CODE_LIMIT = 4096;
static_assert(4 * LZW_BUCKETS > LZW_SEGMENT_CODES + WARP);

/* The state of a parse, which is the same in all lanes. Positions count from the chunk's start. */
struct parser {
    lzw_encode_shared *shared;
    const uint8_t *input;
    uint32_t at, end;
    uint32_t staged; /* the position of the stage's first byte */
    uint32_t entry;  /* the next free code */
    uint16_t *codes; /* where the next code goes */
};

DEVICE void clear_table(parser *in)
{
    __syncwarp(); /* no lane uses the table any more */
    for (uint32_t i = lane_number(); i < LZW_BUCKETS; i += WARP)
        ((uint4 *)in->shared->slots)[i] = make_uint4(EMPTY, EMPTY, EMPTY, EMPTY);
    in->entry = LZW_FIRST_ENTRY;
    __syncwarp();
}

DEVICE void fill_stage(parser *in, uint32_t at)
{
    __syncwarp(); /* no lane reads the stage any more */
    in->staged = at & ~15U;
    for (uint32_t round = 0; round < LZW_STAGE_BYTES / 16 / WARP; round++) {
        uint32_t i = round * WARP + lane_number(), from = min(in->staged + 16 * i, in->end & ~15U);
        ((uint4 *)in->shared->stage)[i] = __ldg((const uint4 *)(in->input + from));
    }
    __syncwarp();
}

/* Returns `bytes` of input from `at` on, in shared memory. `at` must never go back. The bytes past
 * the input's end are undefined. */
DEVICE const uint8_t *stage(parser *in, uint32_t at, uint32_t bytes)
{
    if (at + bytes > in->staged + LZW_STAGE_BYTES)
        fill_stage(in, at);
    return in->shared->stage + (at - in->staged);
}

DEVICE uint32_t key_of(uint32_t prefix, uint32_t byte)
{
    return prefix << 20 | byte << 12;
}

DEVICE uint32_t bucket_of(uint32_t prefix, uint32_t byte)
{
    return ((prefix * 0x9e3779b1U + byte * 0x7feb352dU) >> 16) * LZW_BUCKETS >> 16;
}

DEVICE uint32_t bucket_after(uint32_t bucket)
{
    return bucket + 1 == LZW_BUCKETS ? 0 : bucket + 1;
}

DEVICE uint4 read_bucket(const parser &in, uint32_t bucket)
{
    return ((const uint4 *)in.shared->slots)[bucket];
}

/* Returns the code that a bucket holds for `key`, or CODE_LIMIT or more if it has none. */
DEVICE uint32_t code_in(uint4 slots, uint32_t key)
{
    return min(min(slots.x - key, slots.y - key), min(slots.z - key, slots.w - key));
}

DEVICE uint32_t free_slot(uint4 slots, uint32_t bucket)
{
    return 4 * bucket + (slots.x != EMPTY) + (slots.y != EMPTY) + (slots.z != EMPTY);
}

/* A string of the table that the input starts with. */
struct match {
    uint32_t code, length;
    uint32_t key, slot; /* of the entry that is one byte longer, once that proved missing */
};

constexpr uint32_t NO_SLOT = 0xffffffff;

/* Lengthens the match as far as the table goes, or to `most` bytes, which leaves it NO_SLOT.
 * `next` has the bytes that follow it. One loop serves both full buckets and further bytes, so
 * that lanes do not wait for each other at every byte. */
DEVICE match extend(const parser &in, match found, const uint8_t *next, uint32_t most)
{
    found.slot = NO_SLOT;
    if (found.length >= most)
        return found;
    uint32_t byte = *next, bucket = bucket_of(found.code, byte);
    uint4 slots;
    bool missing;
    do {
        slots = read_bucket(in, bucket);
        uint32_t following = next[1];
        found.key = key_of(found.code, byte);
        uint32_t code = code_in(slots, found.key);
        bool hit = code < CODE_LIMIT;
        missing = !hit & (slots.w == EMPTY);
        uint32_t other = slots.w == EMPTY ? bucket : bucket_after(bucket);
        uint32_t onward = bucket_of(code, following);
        bucket = hit ? onward : other;
        found.code = hit ? code : found.code;
        byte = hit ? following : byte;
        found.length += hit;
        next += hit;
    } while (!missing & (found.length < most));
    if (missing)
        found.slot = free_slot(slots, bucket);
    return found;
}

} // namespace lzw_encoder

#endif
