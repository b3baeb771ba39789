/* Turns a Huffman tree's description into a look-up table (RFC 8878, 4.2.1). */
#ifndef WPX_GPU_ZSTD_TREE_CUH
#define WPX_GPU_ZSTD_TREE_CUH

#include "gpu/zstd/bits.cuh"
#include "gpu/zstd/fse.cuh"

namespace zstd
{

constexpr uint32_t LONGEST_CODE = 11, WEIGHT_ACCURACY = 6;
/* The words staged for coded weights: under 128 bytes, and a reader looks up to 44 bits below
 * them. */
constexpr int WEIGHT_WORDS = 36;

struct tree {
    uint32_t longest; /* the longest code's length; 0 if the description is invalid */
    uint32_t staged[WEIGHT_WORDS], states[1 << WEIGHT_ACCURACY];
    distribution shares;
    uint8_t weights[256], sorted[256];
    /* These three are indexed by weight. */
    int16_t counts[WARP];
    uint16_t first_symbol[WARP], first_entry[WARP];
};

DEVICE uint32_t tree_bytes(const uint8_t *from)
{
    return 1 + (from[0] < 128 ? from[0] : (from[0] - 126) / 2);
}

/* Decodes FSE-coded weights on one lane (4.2.1.2), and returns how many, or 0 if they are invalid.
 * Two states take turns until one runs out of bits. */
DEVICE uint32_t decode_weights(tree &work, uint32_t accuracy, uint32_t position, uint32_t bottom)
{
    if (position < bottom + 2 * accuracy)
        return 0;
    uint32_t entry = work.states[take(work.staged, position, accuracy)];
    uint32_t other = work.states[take(work.staged, position, accuracy)];
    for (uint32_t count = 0; count < 254; count++) {
        work.weights[count] = (uint8_t)symbol_of(entry);
        uint32_t next = work.states[next_state(entry, peek(work.staged, position))];
        position -= state_bits(entry);
        if (position < bottom) {
            work.weights[count + 1] = (uint8_t)symbol_of(other);
            return count + 2;
        }
        entry = other;
        other = next;
    }
    return 0;
}

/* Reads a tree's weights, each below 16, and returns how many, or 0 if they are invalid. */
DEVICE uint32_t read_weights(tree &work, const uint8_t *from)
{
    uint32_t header = from[0], count = 0;
    if (header >= 128) {
        for (uint32_t i = lane_number(); i < header - 127; i += WARP)
            work.weights[i] = from[1 + i / 2] >> (i % 2 ? 0 : 4) & 15;
        return header - 127;
    }
    description found = read_counts(from + 1, LONGEST_CODE + 1, WEIGHT_ACCURACY, work.shares);
    bit_stream stream = open_stream(from + 1, found.bytes, header);
    if (!found.bytes || stream.top < stream.bottom)
        return 0;
    build_table(work.shares, found.accuracy, work.states);
    int origin = stage_bits<WEIGHT_WORDS>(work.staged, stream);
    if (lane_number() == 0)
        count = decode_weights(work, found.accuracy, stream.top - origin, stream.bottom - origin);
    return __shfl_sync(WHOLE_WARP, count, 0);
}

/* Reads a tree and sorts its symbols by weight, with one warp. Returns the longest code's length,
 * or 0 if the tree is invalid. */
DEVICE uint32_t read_tree(tree &work, const uint8_t *from)
{
    uint32_t count = read_weights(work, from), lane = lane_number(), sum = 0;
    work.counts[lane] = 0;
    __syncwarp();
    for (uint32_t symbol = lane; symbol < count; symbol += WARP)
        sum += (1U << work.weights[symbol]) / 2;
    sum = warp_sum(sum);
    if (sum == 0 || sum >= 1U << LONGEST_CODE)
        return 0;
    /* The last symbol fills the code up. */
    uint32_t longest = highest_bit(sum) + 1, rest = (1U << longest) - sum;
    if (rest & (rest - 1))
        return 0;

    uint32_t weights[256 / WARP], ranks[256 / WARP];
#pragma unroll
    for (uint32_t row = 0; row < 256 / WARP; row++) {
        uint32_t symbol = row * WARP + lane;
        weights[row] = symbol < count    ? work.weights[symbol]
                       : symbol == count ? highest_bit(rest) + 1
                                         : 0;
        ranks[row] = draw_number(work.counts, weights[row]);
    }
    uint32_t symbols = work.counts[lane], entries = symbols * ((1U << lane) / 2);
    work.first_symbol[lane] = (uint16_t)(warp_scan<plus>(symbols) - symbols);
    work.first_entry[lane] = (uint16_t)(warp_scan<plus>(entries) - entries);
    __syncwarp();
#pragma unroll
    for (uint32_t row = 0; row < 256 / WARP; row++)
        work.sorted[work.first_symbol[weights[row]] + ranks[row]] = (uint8_t)(row * WARP + lane);
    return longest;
}

/* Fills the look-up table with the whole block. The stream's next `longest` bits pick an entry,
 * which has the code's length in its low byte and the symbol above. */
DEVICE void fill_lookup(const tree &work, uint16_t *lookup, uint32_t threads)
{
    uint32_t longest = work.longest, weight = 1;
    for (uint32_t entry = threadIdx.x; entry < 1U << longest; entry += threads) {
        while (weight < longest && work.first_entry[weight + 1] <= entry)
            weight++;
        uint32_t rank = (entry - work.first_entry[weight]) >> (weight - 1);
        uint32_t symbol = work.sorted[work.first_symbol[weight] + rank];
        lookup[entry] = (uint16_t)(symbol << 8 | (longest + 1 - weight));
    }
}

} // namespace zstd

#endif
