/* What the Deflate encoder's kernels share: portions, tokens and a writer of bits. */
#ifndef WPX_GPU_DEFLATE_PORTION_CUH
#define WPX_GPU_DEFLATE_PORTION_CUH

#include "gpu/deflate/encode.h"
#include "gpu/device.cuh"

/* The blocks of PORTION_THREADS that a multiprocessor has threads for. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define PORTION_BLOCKS 2
#else
#define PORTION_BLOCKS 3
#endif

namespace deflating
{

constexpr uint32_t SHORTEST = 3, LONGEST = 258, FARTHEST = 32768;
constexpr uint32_t END_SYMBOL = 256, FIRST_LENGTH_SYMBOL = 257;
constexpr uint32_t ADLER_PRIME = 65521;

struct portion {
    const uint8_t *chunk;
    uint8_t *scratch; /* the whole chunk's scratch */
    uint32_t chunk_bytes, index;

    __device__ uint32_t offset() const
    {
        return index * PORTION_BYTES;
    }
    __device__ uint32_t bytes() const
    {
        return min(chunk_bytes - offset(), PORTION_BYTES);
    }
    __device__ uint32_t groups() const
    {
        return (bytes() + WARP - 1) / WARP;
    }
    __device__ bool is_last() const
    {
        return chunk_bytes - offset() <= PORTION_BYTES;
    }
    __device__ portion_record *record_of(uint32_t other) const
    {
        return (portion_record *)(scratch + other * PORTION_SCRATCH(PORTION_BYTES));
    }
    __device__ portion_record *record() const
    {
        return record_of(index);
    }
    __device__ portion_marks *marks() const
    {
        return (portion_marks *)(record() + 1);
    }
    __device__ uint32_t *matches() const
    {
        return (uint32_t *)(marks() + groups());
    }
};

DEVICE portion portion_of(const compress_args &args, const compress_job &job, uint32_t index)
{
    return {args.memory + job.input, args.memory + job.scratch, job.input_bytes, index};
}

DEVICE void add_warp_sum(uint32_t *total, uint32_t value)
{
    value = warp_sum(value);
    if (lane_number() == 0)
        atomicAdd(total, value);
}

/* Returns the number of the highest bit that is set. `value` is not 0. */
DEVICE uint32_t top_bit(uint32_t value)
{
    return 31 - (uint32_t)__clz((int)value);
}

/* Returns the zeros below the lowest bit that is set, or 32 if `value` is 0. */
DEVICE uint32_t trailing_zeros(uint32_t value)
{
    return (uint32_t)__clz((int)__brev(value));
}

DEVICE uint32_t distance_extra_bits(uint32_t distance)
{
    return top_bit((distance - 1) | 2) - 1;
}

DEVICE uint32_t extra_bits_of(uint32_t symbol)
{
    if (symbol >= FIRST_DISTANCE_SYMBOL)
        return max((symbol - FIRST_DISTANCE_SYMBOL) / 2, 1U) - 1;
    return symbol >= 265 && symbol < 285 ? (symbol - 261) / 4 : 0;
}

/* Packs a match into a word. From the lowest, it has 5 bits for the length's symbol, 5 for the
 * distance's, 5 for the length's extra bits, and then the distance's extra bits. */
DEVICE uint32_t pack_match(uint32_t length, uint32_t distance)
{
    uint32_t over = length - SHORTEST, bits = top_bit(over | 4) - 2;
    uint32_t low =
        length == LONGEST ? 28 : (4 * bits + (over >> bits)) | (over & ((1U << bits) - 1)) << 10;
    over = distance - 1;
    bits = distance_extra_bits(distance);
    return low | (2 * bits + (over >> bits)) << 5 | (over & ((1U << bits) - 1)) << 15;
}

DEVICE uint32_t length_symbol(uint32_t match)
{
    return FIRST_LENGTH_SYMBOL + (match & 31);
}

DEVICE uint32_t distance_symbol(uint32_t match)
{
    return FIRST_DISTANCE_SYMBOL + (match >> 5 & 31);
}

/* Packs a code into a word: its bits in the order of writing, its length in the third byte, and in
 * the fourth its length with the symbol's extra bits. */
DEVICE uint32_t pack_code(uint32_t code, uint32_t length, uint32_t extra_bits)
{
    return code | length << 16 | (length + extra_bits) << 24;
}

DEVICE uint32_t bits_of(uint32_t code)
{
    return code >> 24;
}

/* Adds bits to zeroed words, which other threads may be adding to. */
struct bit_writer {
    uint32_t *words;
    uint32_t at, pending;

    /* Appends `bits` bits, fewer than 32. */
    __device__ void put(uint32_t value, uint32_t bits)
    {
        uint32_t used = at % 32;
        pending |= value << used;
        if (used + bits >= 32) {
            atomicOr(&words[at / 32], pending);
            pending = value >> (32 - used);
        }
        at += bits;
    }
    __device__ void put_code(uint32_t code, uint32_t extra)
    {
        put((code & 0xffff) | extra << byte_of(code, 2), bits_of(code));
    }
    __device__ void align()
    {
        put(0, -at % 8);
    }
    __device__ void finish()
    {
        if (pending)
            atomicOr(&words[at / 32], pending);
    }
};

} // namespace deflating

#endif
