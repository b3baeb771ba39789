/* Turns a portion into Deflate's tokens, and counts their symbols. */
#include "gpu/deflate/matcher.cuh"

namespace deflating
{

struct deflate_matches {
    static constexpr uint32_t SHORTEST = deflating::SHORTEST, LONGEST = deflating::LONGEST,
                              FARTHEST = deflating::FARTHEST;

    static constexpr int HASHED_COST = HASHED_MATCH_COST, FIXED_COST = FIXED_MATCH_COST;

    DEVICE hash_keys keys(uint32_t /*literal_cost*/)
    {
        return {key_factors(SHORTEST), LONG_HASH_STRIDE};
    }
    DEVICE token_store store(const portion &own)
    {
        return {own.marks(), own.matches(), own.groups()};
    }
    /* A match has this form until count_matches packs it. */
    DEVICE uint32_t word(uint32_t length, uint32_t distance)
    {
        return length << 16 | distance;
    }
};

/* Packs the portion's matches and counts their symbols, with a thread for each group. */
DEVICE void count_matches(match_memory *shared, const portion &own)
{
    portion_marks marks =
        threadIdx.x < own.groups() ? own.marks()[threadIdx.x] : portion_marks{0, 0};
    uint32_t *column = own.matches() + threadIdx.x, count = (uint32_t)__popc(marks.matches);
    uint32_t kept[GROUP_MATCHES];
#pragma unroll
    for (uint32_t i = 0; i < GROUP_MATCHES; i++)
        kept[i] = i < count ? column[(size_t)i * own.groups()] : 0;
#pragma unroll
    for (uint32_t i = 0; i < GROUP_MATCHES; i++) {
        if (i >= count)
            break;
        uint32_t match = pack_match(kept[i] >> 16, kept[i] & 0xffff);
        column[(size_t)i * own.groups()] = match;
        atomicAdd(&shared->counts[length_symbol(match)], 1U);
        atomicAdd(&shared->counts[distance_symbol(match)], 1U);
    }
    add_warp_sum(&shared->tokens, (uint32_t)__popc(marks.tokens));
}

DEVICE void match_portion(match_memory *shared, const portion &own, uint32_t row_bytes)
{
    find_tokens(shared, deflate_matches{}, own, row_bytes);
    count_matches(shared, own);
    __syncthreads();

    portion_record *record = own.record();
    if (threadIdx.x < ALL_SYMBOLS)
        record->counts[threadIdx.x] = shared->counts[threadIdx.x];
    if (threadIdx.x == 0) {
        record->tokens = shared->tokens;
        record->sum = shared->sum % ADLER_PRIME;
        record->weighted_sum = shared->weighted_sum % ADLER_PRIME;
    }
}

} // namespace deflating

KERNEL(PORTION_THREADS, PORTION_BLOCKS) deflate_match(compress_args args)
{
    const compress_job &job = args.jobs[args.job_of_portion[blockIdx.x]];
    deflating::match_portion((match_memory *)shared_memory(),
                             deflating::portion_of(args, job, blockIdx.x - job.first_portion),
                             job.row_bytes);
}
