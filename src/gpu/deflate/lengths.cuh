/* Builds Huffman codes of limited length. The whole block calls each function but join_leaves, and
 * each of those ends with a barrier. */
#ifndef WPX_GPU_DEFLATE_LENGTHS_CUH
#define WPX_GPU_DEFLATE_LENGTHS_CUH

#include "gpu/deflate/portion.cuh"

namespace deflating
{

/* A sort key has a symbol in its low SYMBOL_BITS, and the symbol's count above them. */
constexpr uint32_t SYMBOL_BITS = 9;
static_assert(SPAN_PORTIONS * PORTION_BYTES < 1U << (32 - SYMBOL_BITS), "a count fits its key");

/* Sorts the symbols that occur, rarest first, and returns their number. Readers want a complete
 * code, so there are at least two. */
template <uint32_t THREADS>
DEVICE uint32_t sort_symbols(tree_memory *shared, const uint32_t *counts, uint32_t symbols)
{
    if (threadIdx.x == 0)
        shared->used = 0;
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < symbols; i += THREADS)
        if (counts[i])
            shared->keys[atomicAdd(&shared->used, 1U)] = counts[i] << SYMBOL_BITS | i;
    __syncthreads();
    uint32_t used = shared->used;
    if (threadIdx.x == 0)
        for (uint32_t i = 0, added = used; added < 2; i++)
            if (!counts[i])
                shared->keys[added++] = i;
    used = max(used, 2U);
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < used; i += THREADS) {
        uint32_t key = shared->keys[i], rank = 0;
        for (uint32_t other = 0; other < used; other++)
            rank += shared->keys[other] < key;
        shared->sorted[rank] = key;
    }
    __syncthreads();
    return used;
}

/* Builds a Huffman tree in `parents`, on one thread. Nodes are numbered after the leaves, and arise
 * in the order of their weights. The loop has no branch, since ptxas 13.0 compiled the usual form
 * to read the weight of the wrong node. */
DEVICE void join_leaves(tree_memory *shared, uint32_t leaves, uint32_t least_weight)
{
    uint32_t leaf = 0, node = 0, weight = 0;
#pragma unroll 1
    for (uint32_t child = 0; child < 2 * leaves - 2; child++) {
        uint32_t made = child / 2, key = shared->sorted[min(leaf, leaves - 1)];
        uint32_t leaf_weight = leaf < leaves ? max(key >> SYMBOL_BITS, least_weight) : ~0U;
        uint32_t node_weight = node < made ? shared->weights[node] : ~0U;
        uint32_t is_leaf = leaf_weight <= node_weight;
        shared->parents[is_leaf ? leaf : leaves + node] = (uint16_t)(leaves + made);
        weight = weight * (child % 2) + min(leaf_weight, node_weight);
        shared->weights[made] = weight;
        leaf += is_leaf;
        node += 1 - is_leaf;
    }
}

/* Finds code lengths of at most `limit` bits. While the tree is too deep, it is built again with
 * more weight for its rarest symbols. */
template <uint32_t THREADS>
DEVICE void find_lengths(tree_memory *shared, const uint32_t *counts, uint32_t symbols,
                         uint32_t limit, uint8_t *lengths, uint32_t least_weight = 1)
{
    for (uint32_t i = threadIdx.x; i < symbols; i += THREADS)
        lengths[i] = 0;
    uint32_t leaves = sort_symbols<THREADS>(shared, counts, symbols);
    for (;; least_weight *= 2) {
        if (threadIdx.x == 0)
            join_leaves(shared, leaves, least_weight);
        __syncthreads();
        bool too_deep = false;
        for (uint32_t leaf = threadIdx.x; leaf < leaves; leaf += THREADS) {
            uint32_t depth = 0;
            for (uint32_t at = leaf; at != 2 * leaves - 2; at = shared->parents[at])
                depth++;
            lengths[shared->sorted[leaf] % (1U << SYMBOL_BITS)] = (uint8_t)depth;
            too_deep |= depth > limit;
        }
        if (!__syncthreads_or(too_deep))
            return;
    }
}

/* Writes the canonical codes for `lengths`, in pack_code's form. Lane n of the first warp counts
 * the codes of n bits. */
template <typename extra_function>
DEVICE void assign_codes(const uint8_t *lengths, uint32_t symbols, uint32_t *codes,
                         extra_function extra_bits)
{
    if (warp_number() == 0) {
        uint32_t lane = lane_number(), next = 0;
        for (uint32_t i = 0; i < symbols; i++)
            next += lengths[i] && lengths[i] < lane ? 1U << (lane - lengths[i]) : 0;
        for (uint32_t i = 0; i < symbols; i++)
            if (lengths[i] == lane)
                codes[i] = next++;
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < symbols; i += PLAN_THREADS)
        codes[i] = lengths[i]
                       ? pack_code(__brev(codes[i]) >> (32 - lengths[i]), lengths[i], extra_bits(i))
                       : 0;
    __syncthreads();
}

} // namespace deflating

#endif
