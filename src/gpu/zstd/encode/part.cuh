/* A part as the Zstandard encoder's kernels see it. */
#ifndef WPX_GPU_ZSTD_ENCODE_PART_CUH
#define WPX_GPU_ZSTD_ENCODE_PART_CUH

#include "gpu/deflate/portion.cuh"
#include "gpu/zstd/encode/layout.h"

namespace zstd_writing
{

using deflating::bit_writer;
using deflating::top_bit;
using deflating::trailing_zeros;

constexpr uint32_t PART_WARPS = PART_THREADS / WARP;

/* The types of a part, and also those of its literals (RFC 8878, 3.1.1.2.2 and 3.1.1.3.1.1). */
enum form_type : uint32_t { RAW, ONE_BYTE, CODED };

struct part {
    const uint8_t *input;
    part_record *record;
    uint64_t *list;
    uint32_t bytes;

    __device__ uint32_t groups() const
    {
        return (bytes + WARP - 1) / WARP;
    }
    __device__ uint16_t *counts(uint32_t portion) const
    {
        return (uint16_t *)(record + 1) + 256 * (size_t)portion;
    }
    __device__ portion_marks *marks() const
    {
        return (portion_marks *)counts(PORTIONS_OF(bytes));
    }
    __device__ uint32_t *distances() const
    {
        return (uint32_t *)(marks() + groups());
    }
    __device__ uint32_t *coded() const
    {
        return distances();
    }
};

DEVICE part part_of(const compress_args &args, const compress_job &job, uint32_t index)
{
    uint32_t offset = index * ZSTD_LARGEST_PART;
    uint8_t *scratch = args.memory + job.scratch,
            *lists = scratch + OVER_PARTS(PART_SCRATCH, job.input_bytes);
    return {args.memory + job.input + offset,
            (part_record *)(scratch + index * PART_SCRATCH(ZSTD_LARGEST_PART)),
            (uint64_t *)(lists + index * LIST_BYTES(ZSTD_LARGEST_PART)),
            min(job.input_bytes - offset, ZSTD_LARGEST_PART)};
}

/* The neighbouring groups of a part that one thread takes. */
struct stretch {
    uint32_t first, end;
    uint32_t literals_before, literals;
};

/* A block_scan that may follow another at once. */
template <uint32_t join(uint32_t, uint32_t) = join_by_adding>
DEVICE scan_result part_scan(uint32_t value, uint32_t *totals)
{
    __syncthreads();
    return block_scan<join, PART_WARPS>(value, totals);
}

DEVICE uint32_t bytes_for(uint32_t bits)
{
    return (bits + 7) / 8;
}

DEVICE void put_at(uint32_t *words, uint32_t bit, uint32_t value, uint32_t bits)
{
    bit_writer to = {words, bit, 0};
    to.put(value, bits);
    to.finish();
}

/* Copies bytes into the zeroed words of a coded part, with the whole block. */
DEVICE void put_bytes(uint32_t *words, uint32_t at, const uint32_t *from, uint32_t bytes)
{
    for (uint32_t i = threadIdx.x; i < bytes; i += PART_THREADS)
        put_at(words, 8 * (at + i), byte_of(from[i / 4], i % 4), 8);
}

} // namespace zstd_writing

#endif
