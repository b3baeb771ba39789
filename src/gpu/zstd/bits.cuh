/* Reads Zstandard's bit streams, which run from their end towards their start (RFC 8878, 4.1). A
 * position is the number of the bit above the next one to be read. */
#ifndef WPX_GPU_ZSTD_BITS_CUH
#define WPX_GPU_ZSTD_BITS_CUH

#include "gpu/zstd/chunk.cuh"

namespace zstd
{

struct bit_stream {
    const uint32_t *words;
    int bottom, top; /* the unread bits; top is below bottom if the stream has no end mark */
};

DEVICE bit_stream open_stream(const uint8_t *input, uint32_t start, uint32_t end)
{
    uint32_t skew = (uintptr_t)(input + start) % 4, last = start < end ? input[end - 1] : 0;
    return {(const uint32_t *)(input + start - skew), (int)skew * 8,
            last ? (int)((skew + end - 1 - start) * 8 + highest_bit(last)) : -1};
}

/* The warp copies the WORDS words that end with the one at `stream.top`; those before the stream
 * are 0. Returns the position of the copy's first bit. */
template <int WORDS> DEVICE int stage_bits(uint32_t *staged, const bit_stream &stream)
{
    int first = (stream.top >> 5) - (WORDS - 1);
    __syncwarp(); /* the previous copy has been read */
#pragma unroll 8
    for (int i = (int)lane_number(); i < WORDS; i += WARP)
        staged[i] = first + i >= 0 ? __ldg(stream.words + first + i) : 0;
    __syncwarp();
    return first * 32;
}

/* Returns the 32 bits below `position`, which is at least 32. */
DEVICE uint32_t peek(const uint32_t *staged, uint32_t position)
{
    const uint32_t *word = staged + position / 32;
    return __funnelshift_r(word[-1], word[0], position);
}

/* Returns the next `count` bits, up to 31, as a number, and moves past them. */
DEVICE uint32_t take(const uint32_t *staged, uint32_t &position, uint32_t count)
{
    uint32_t value = __funnelshift_l(peek(staged, position), 0, count);
    position -= count;
    return value;
}

} // namespace zstd

#endif
