/* Makes the Huffman code of a part's literals, and its description (RFC 8878, 4.2.1). */
#ifndef WPX_GPU_ZSTD_ENCODE_TREE_CUH
#define WPX_GPU_ZSTD_ENCODE_TREE_CUH

#include "gpu/deflate/lengths.cuh"
#include "gpu/zstd/encode/tables.cuh"
#include "gpu/zstd/tree.cuh"

namespace zstd_writing
{

constexpr uint32_t MOST_PLAIN_WEIGHTS = 128, MOST_CODED_WEIGHT_BYTES = 127;

struct literal_code {
    uint32_t counts[256];
    uint32_t codes[256]; /* a code above its length, which takes a byte */
    uint8_t lengths[256], weights[256];
    tree_memory tree;
    /* The description is `header`, and then the bytes of coder.description. */
    uint32_t header;
    fse_encoder coder;
};

/* Appends the weights to their table's description, on one lane. Two states take turns. A reader
 * stops when a state lacks bits, so each begins as its symbol's first, which reads at least one. */
DEVICE void put_coded_weights(fse_encoder &coder, const uint8_t *weights, uint32_t count,
                              uint2 first_states)
{
    bit_writer to = {coder.description, 8 * coder.description_bytes, 0};
    uint32_t state = first_states.x, other = first_states.y;
    for (uint32_t i = count - 2; i-- > 0;) {
        coder.put(to, state, weights[i]);
        uint32_t next = coder.next(state, weights[i]);
        state = other;
        other = next;
    }
    to.put(state, coder.accuracy);
    to.put(other, coder.accuracy);
    to.put(1, 1);
    to.finish();
    coder.description_bytes = bytes_for(to.at);
}

/* Codes two or more weights, which coder.counts has counted, with one warp. */
DEVICE void code_weights(fse_encoder &coder, const uint8_t *weights, uint32_t count)
{
    /* A symbol that had all states would read no bits. */
    if (symbols_in_use(coder) == 1 && lane_number() == 0)
        coder.counts[weights[0] == 0] = 1;
    __syncwarp();
    share_states(coder, zstd::WEIGHT_ACCURACY);
    describe(coder);
    uint32_t last = weights[count - 1], previous = weights[count - 2];
    uint32_t last_share = states_of(coder.shares.counts[last]);
    uint32_t previous_share = states_of(coder.shares.counts[previous]);
    __syncwarp();
    build_encoder(coder);
    if (lane_number() == 0)
        put_coded_weights(coder, weights, count,
                          make_uint2(coder.states[last_share + coder.steps[last].y],
                                     coder.states[previous_share + coder.steps[previous].y]));
    __syncwarp();
}

/* Describes the first `count` weights in the shorter way, with one warp. The header is 0 if there
 * is no way. */
DEVICE void describe_weights(literal_code &code, uint32_t count)
{
    fse_encoder &coder = code.coder;
    uint32_t lane = lane_number(), header = 0, plain_bytes = (count + 1) / 2;
    if (count >= 2) {
        code_weights(coder, code.weights, count);
        header = coder.description_bytes <= MOST_CODED_WEIGHT_BYTES ? coder.description_bytes : 0;
        __syncwarp();
    }
    if (count <= MOST_PLAIN_WEIGHTS && (header == 0 || plain_bytes <= header)) {
        header = MOST_CODED_WEIGHT_BYTES + count;
        for (uint32_t i = 2 * lane; i < count; i += 2 * WARP)
            ((uint8_t *)coder.description)[i / 2] =
                (uint8_t)(code.weights[i] << 4 | (i + 1 < count ? code.weights[i + 1] : 0));
        if (lane == 0)
            coder.description_bytes = plain_bytes;
    }
    if (lane == 0)
        code.header = header;
}

DEVICE uint32_t join_by_greater(uint32_t earlier, uint32_t later)
{
    return max(earlier, later);
}

/* Makes the code from its counts, with the whole block. Ends with a barrier. */
DEVICE void design_code(literal_code &code, uint32_t literals, uint32_t *totals)
{
    uint32_t symbol = threadIdx.x;
    if (symbol < FSE_SYMBOLS)
        code.coder.counts[symbol] = 0;
    deflating::find_lengths<PART_THREADS>(&code.tree, code.counts, 256, zstd::LONGEST_CODE,
                                          code.lengths, max(literals >> zstd::LONGEST_CODE, 1U));
    uint32_t length = code.lengths[symbol];
    uint32_t longest = part_scan<join_by_greater>(length, totals).total;
    uint32_t last = part_scan<join_by_greater>(length ? symbol : 0, totals).total;
    uint32_t weight = length ? longest + 1 - length : 0;
    code.weights[symbol] = (uint8_t)weight;
    if (symbol < last)
        atomicAdd(&code.coder.counts[weight], 1U);
    __syncthreads();

    /* Codes count upwards in the order of weights, and then of symbols. */
    uint32_t below = 0;
    for (uint32_t other = 0; other <= last && length; other++)
        if (code.weights[other] < weight + (other < symbol))
            below += (1U << code.weights[other]) / 2;
    code.codes[symbol] = 2 * below >> weight << 8 | length;
    if (warp_number() == 0)
        describe_weights(code, last);
    __syncthreads();
}

} // namespace zstd_writing

#endif
