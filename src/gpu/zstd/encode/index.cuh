/* An index finds matches that the matcher's window and tables miss. It is a hash table of where
 * strings first occur, and there is one for each 2 MiB of a chunk.
 *
 * An entry is a place above more bits of the hash, which spare most looks at a wrong place. A slot
 * keeps its least entry, so it is the same in whatever order threads come. */
#ifndef WPX_GPU_ZSTD_ENCODE_INDEX_CUH
#define WPX_GPU_ZSTD_ENCODE_INDEX_CUH

#include "gpu/deflate/matcher.cuh"
#include "gpu/zstd/encode/part.cuh"

namespace zstd_writing
{

constexpr uint32_t INDEXED_BYTES = 1U << FRAME_WINDOW_BITS, TAG_BITS = 32 - FRAME_WINDOW_BITS;
constexpr uint32_t BYTES_PER_SLOT = 2, EMPTY_SLOT = ~0U;

static_assert(INDEXED_BYTES / BYTES_PER_SLOT * sizeof(uint32_t) <=
                  INDEXED_BYTES / PART_SHORTEST_MATCH * sizeof(uint64_t),
              "an index fits its parts' lists");

struct far_index {
    const uint8_t *input; /* places count from here */
    uint32_t *slots;
    uint32_t start, bytes; /* within the chunk */
    bool dense;

    /* Calls `visit` with each hash that a place has. A quarter of all strings of 8 bytes have one.
     * A dense portion adds those at every fourth place, and those of 4 bytes at even places. */
    template <typename function>
    __device__ void visit_hashes(uint32_t place, uint2 ahead, function visit) const
    {
        if (ahead.x == ahead.y || place + 8 > bytes)
            return;
        if (place % 2 == 0 && dense)
            visit(deflating::hash_of(ahead, deflating::key_factors(4)));
        uint32_t hash = deflating::hash_of(ahead, deflating::key_factors(8));
        if (hash >> 30 == 0 || (place % 4 == 0 && dense))
            visit(hash << 2);
    }
    __device__ uint32_t *slot(uint32_t hash) const
    {
        return slots + __umulhi(hash, bytes / BYTES_PER_SLOT);
    }
    DEVICE uint32_t entry(uint32_t place, uint32_t hash)
    {
        return place << TAG_BITS | (hash >> 4 & ((1U << TAG_BITS) - 1));
    }
    __device__ deflating::match look_up(uint32_t place, uint2 ahead) const
    {
        uint32_t first = place;
        visit_hashes(place, ahead, [&](uint32_t hash) {
            uint32_t found = __ldg(slot(hash)), other = found >> TAG_BITS;
            if (other < place && found == entry(other, hash))
                first = other;
        });
        if (first == place)
            return {0, 0};
        return {deflating::common_bytes(ahead, eight_bytes(input, first)), place - first};
    }
};

DEVICE far_index index_of(const compress_args &args, const compress_job &job, uint32_t portion)
{
    uint32_t start = portion * PORTION_BYTES / INDEXED_BYTES * INDEXED_BYTES;
    uint32_t bytes = min(job.input_bytes - start, INDEXED_BYTES);
    part first = part_of(args, job, start / ZSTD_LARGEST_PART);
    return {first.input, (uint32_t *)first.list, start, bytes, false};
}

DEVICE uint8_t &dense_flag(const compress_args &args, const compress_job &job, uint32_t portion)
{
    return part_of(args, job, portion / PART_PORTIONS).record->dense[portion % PART_PORTIONS];
}

} // namespace zstd_writing

#endif
