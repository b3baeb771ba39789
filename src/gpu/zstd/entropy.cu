/* Decodes the sequences and the Huffman-coded literals of all parts into their chunks' pools.
 * Grid:   first the blocks for sequences, which take longest; then those for literals.
 * Block:  four shares of sequences, a warp for each; or one of literals, a warp for each stream.
 * Trusts: the places and counts that zstd_survey listed. */
#include "gpu/zstd/literals.cuh"
#include "gpu/zstd/sequences.cuh"

namespace zstd
{

struct sequence_block_memory {
    sequence_memory of_warp[ZSTD_ENTROPY_WARPS];
    baselines least;
};

static_assert(sizeof(sequence_block_memory) <= ZSTD_ENTROPY_SHARED_BYTES);
static_assert(sizeof(literal_memory) <= ZSTD_ENTROPY_SHARED_BYTES);

/* Decodes the sequences of a share, which is every `args.shares`th part of one chunk. All chunks'
 * first shares are numbered first, so that shares with nothing to do lie together. */
DEVICE void share_of_sequences(const zstd_args &args, uint32_t share)
{
    sequence_block_memory &shared = *(sequence_block_memory *)shared_memory();
    if (warp_number() == 0)
        find_baselines(LITERAL_LENGTHS, 0, shared.least.literal);
    if (warp_number() == 1)
        find_baselines(MATCH_LENGTHS, 3, shared.least.match);
    sequence_memory &own = shared.of_warp[warp_number()];
    chunk from = chunk_of(args, share % args.chunks.count);
    uint32_t next = share / args.chunks.count, parts = next < args.shares ? from.list->count : 0;
    sequence_reader reader = {};
    for (uint32_t warpful = 0;; warpful++) {
        for (; reader.done >= reader.count && next < parts; next += args.shares)
            if (from.parts[next].sequence_count &&
                !open_sequences(own, from, from.parts[next], reader))
                from.job->fault = CHUNK_CORRUPT;
        bool active = prepare_warpful(own, reader);
        if (!__syncthreads_or(active))
            return;
        /* Four lanes of one warp walk the states of all four warps, in the time of one walk. The
         * warps take turns at that, since each runs on a warp scheduler of its own. */
        if (warp_number() == warpful % ZSTD_ENTROPY_WARPS && lane_number() < ZSTD_ENTROPY_WARPS) {
            sequence_memory &walked = shared.of_warp[lane_number()];
            if (walked.cursor.position)
                walked.cursor = walk_states<true>(walked, walked.cursor);
        }
        __syncthreads(); /* waits for the trails */
        if (active && !finish_warpful(own, shared.least, reader)) {
            from.job->fault = CHUNK_CORRUPT;
            reader.count = parts = 0;
        }
    }
}

DEVICE void share_of_literals(const zstd_args &args, uint32_t share)
{
    literal_memory &shared = *(literal_memory *)shared_memory();
    chunk from = chunk_of(args, share % args.chunks.count);
    for (uint32_t i = share / args.chunks.count; i < from.list->count; i += args.shares)
        if (from.parts[i].flags & HUFFMAN && !decode_literals(shared, from, from.parts[i]))
            from.job->fault = CHUNK_CORRUPT;
}

} // namespace zstd

KERNEL(ZSTD_ENTROPY_WARPS *WARP, 6) zstd_entropy(zstd_args args)
{
    if (blockIdx.x < args.sequence_blocks)
        zstd::share_of_sequences(args, blockIdx.x * ZSTD_ENTROPY_WARPS + warp_number());
    else
        zstd::share_of_literals(args, blockIdx.x - args.sequence_blocks);
}
