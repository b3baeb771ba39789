/* Turns a portion into literals and matches for Zstandard. */
#include "gpu/zstd/encode/index.cuh"

namespace zstd_writing
{

constexpr uint32_t CHEAP_LITERAL = 32; /* eighths of a bit */

struct zstd_matches {
    static constexpr uint32_t SHORTEST = PART_SHORTEST_MATCH, LONGEST = PORTION_BYTES,
                              FARTHEST = 1U << FRAME_WINDOW_BITS;

    static constexpr int HASHED_COST = 32, FIXED_COST = 32;

    far_index index;
    deflating::token_store tokens;

    /* Where literals are cheap, short strings recur by chance, and only longer ones pay. */
    DEVICE deflating::hash_keys keys(uint32_t literal_cost)
    {
        if (literal_cost < CHEAP_LITERAL)
            return {deflating::key_factors(6), LONG_HASH_STRIDE / 2};
        return {deflating::key_factors(SHORTEST), LONG_HASH_STRIDE};
    }
    __device__ deflating::match look_far(const deflating::portion &own, uint32_t at,
                                         uint2 ahead) const
    {
        return at < own.bytes() ? index.look_up(own.offset() + at - index.start, ahead)
                                : deflating::match{0, 0};
    }
    __device__ deflating::token_store store(const deflating::portion & /*own*/) const
    {
        return tokens;
    }
    /* The marks tell the length. */
    DEVICE uint32_t word(uint32_t /*length*/, uint32_t distance)
    {
        return distance;
    }
};

} // namespace zstd_writing

KERNEL(PORTION_THREADS, PORTION_BLOCKS) zstd_match(compress_args args)
{
    using namespace zstd_writing;
    const compress_job &job = args.jobs[args.job_of_portion[blockIdx.x]];
    match_memory *shared = (match_memory *)shared_memory();
    uint32_t index = blockIdx.x - job.first_portion;
    part own = part_of(args, job, index / PART_PORTIONS);
    uint32_t group = index % PART_PORTIONS * PORTION_THREADS;
    zstd_matches rules = {index_of(args, job, index),
                          {own.marks() + group, own.distances() + group, own.groups()}};
    rules.index.dense = dense_flag(args, job, index);
    deflating::find_tokens(shared, rules, deflating::portion_of(args, job, index), job.row_bytes);
    if (threadIdx.x < 256)
        own.counts(index % PART_PORTIONS)[threadIdx.x] = (uint16_t)shared->counts[threadIdx.x];
}
