/* A chunk as the Zstandard kernels see it. */
#ifndef WPX_GPU_ZSTD_CHUNK_CUH
#define WPX_GPU_ZSTD_CHUNK_CUH

#include "gpu/device.cuh"
#include "gpu/zstd/jobs.h"

namespace zstd
{

/* The bits of zstd_part.flags. With neither ONE_BYTE nor HUFFMAN, the literals are raw. A raw or
 * RLE part has only literals. */
enum part_flag : uint32_t {
    ONE_BYTE = 1,
    HUFFMAN = 2,
    FOUR_STREAMS = 4,
    ENDS_FRAME = 8,
    HAS_SIZE = 16,
    HAS_CHECKSUM = 32
};

/* The order of the tables in a sequences section, and how each is given (3.1.1.3.2.1). */
enum table_kind : uint32_t { LITERAL_LENGTHS, OFFSETS, MATCH_LENGTHS };
enum table_mode : uint32_t { PREDEFINED, ONE_SYMBOL, DESCRIBED, REPEATED };

DEVICE uint32_t mode_of(uint32_t modes, uint32_t kind)
{
    return modes >> (6 - 2 * kind) & 3;
}

struct chunk {
    chunk_job *job;
    const uint8_t *input;
    uint8_t *scratch;
    zstd_list *list;
    zstd_part *parts;
};

DEVICE chunk chunk_of(const zstd_args &args, uint32_t index)
{
    chunk_job *job = args.chunks.jobs + index;
    uint8_t *scratch = args.chunks.memory + job->scratch;
    return {job, args.chunks.memory + job->input, scratch, (zstd_list *)scratch,
            (zstd_part *)(scratch + sizeof(zstd_list))};
}

/* Returns the bytes that a part's sequences take in the pool. The literals after the last match
 * make one more sequence. */
DEVICE uint32_t sequence_bytes(uint32_t sequence_count)
{
    return sequence_count ? (sequence_count + 1) * 8 : 0;
}

DEVICE uint32_t low_bits(uint32_t word, uint32_t count)
{
    return word & ~(~0U << count);
}

DEVICE uint32_t highest_bit(uint32_t word)
{
    return 31 - __clz((int)word);
}

/* Returns the 32 bits from `bit` on. It touches up to 3 bytes before and 7 after that bit's
 * byte. */
DEVICE uint32_t load_bits(const uint8_t *bytes, uint32_t bit = 0)
{
    const uint8_t *at = bytes + bit / 8;
    uint32_t skew = (uintptr_t)at % 4;
    const uint32_t *words = (const uint32_t *)(at - skew);
    return __funnelshift_r(__ldg(words), __ldg(words + 1), skew * 8 + bit % 8);
}

DEVICE uint32_t plus(uint32_t a, uint32_t b)
{
    return a + b;
}

DEVICE uint32_t last_lane_of(uint32_t value)
{
    return __shfl_sync(WHOLE_WARP, value, WARP - 1);
}

DEVICE uint32_t earlier_lanes()
{
    return low_bits(WHOLE_WARP, lane_number());
}

} // namespace zstd

#endif
