/* Finite State Entropy tables for encoding (RFC 8878, 4.1). One warp makes each. */
#ifndef WPX_GPU_ZSTD_ENCODE_TABLES_CUH
#define WPX_GPU_ZSTD_ENCODE_TABLES_CUH

#include "gpu/zstd/encode/part.cuh"
#include "gpu/zstd/fse.cuh"

namespace zstd_writing
{

using zstd::FSE_SYMBOLS;

/* With this accuracy, a state fits a byte. */
constexpr uint32_t LEAST_ACCURACY = 5, MOST_ACCURACY = 8;
/* A description has at most 9 bits for each symbol. Huffman weights follow theirs in this room. */
constexpr uint32_t DESCRIPTION_WORDS = 64;

struct fse_encoder {
    uint32_t counts[FSE_SYMBOLS];
    zstd::distribution shares;
    uint32_t accuracy;
    uint32_t description[DESCRIPTION_WORDS], description_bytes;

    uint32_t symbols[1 << MOST_ACCURACY]; /* of each state */
    uint8_t states[1 << MOST_ACCURACY];   /* sorted by their symbols */
    /* For each symbol: what gives a state's number of bits in the upper half of their sum, and
     * what turns the state's remaining bits into an index of `states`. */
    uint2 steps[FSE_SYMBOLS];

    /* Returns how many low bits of `state` are written before `symbol` is encoded. */
    __device__ uint32_t bits(uint32_t state, uint32_t symbol) const
    {
        return (state + steps[symbol].x) >> 16;
    }
    __device__ uint32_t next(uint32_t state, uint32_t symbol) const
    {
        return states[((state | 1U << accuracy) >> bits(state, symbol)) + steps[symbol].y];
    }
    __device__ void put(bit_writer &to, uint32_t state, uint32_t symbol) const
    {
        uint32_t count = bits(state, symbol);
        to.put(zstd::low_bits(state, count), count);
    }
};

DEVICE uint32_t warp_max(uint32_t value)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

DEVICE uint32_t symbols_in_use(const fse_encoder &table)
{
    return warp_sum((table.counts[lane_number()] != 0) + (table.counts[lane_number() + WARP] != 0));
}

/* Returns a key that is greatest for the symbol that should first gain a state, or lose one. */
DEVICE uint32_t urgency(uint32_t count, uint32_t share, uint32_t symbol, bool gains)
{
    if (share <= (gains ? 0U : 1U))
        return 0;
    uint32_t worth = (count << 9) / (gains ? 2 * share + 1 : 2 * share - 1);
    return (gains ? worth + 1 : (1U << 25) - worth) * FSE_SYMBOLS + symbol;
}

/* Chooses the accuracy, and shares out the states by the counts, which add up to 2^15 at most. */
DEVICE void share_states(fse_encoder &table, uint32_t most_accuracy)
{
    uint32_t lane = lane_number(), counts[] = {table.counts[lane], table.counts[lane + WARP]};
    uint32_t total = warp_sum(counts[0] + counts[1]), shares[2];
    uint32_t accuracy = max(top_bit(total / 4 | 1), top_bit(symbols_in_use(table)) + 1);
    accuracy = min(max(accuracy, LEAST_ACCURACY), most_accuracy);
#pragma unroll
    for (uint32_t i = 0; i < 2; i++)
        shares[i] = counts[i] ? max(((counts[i] << accuracy) + total / 2) / total, 1U) : 0;
    for (uint32_t sum = warp_sum(shares[0] + shares[1]); sum != 1U << accuracy;) {
        bool gains = sum < 1U << accuracy;
        uint32_t change = gains ? 1 : ~0U;
        uint32_t chosen = warp_max(max(urgency(counts[0], shares[0], lane, gains),
                                       urgency(counts[1], shares[1], lane + WARP, gains))) %
                          FSE_SYMBOLS;
        shares[0] += chosen == lane ? change : 0;
        shares[1] += chosen == lane + WARP ? change : 0;
        sum += change;
    }
    table.shares.counts[lane] = (int16_t)shares[0];
    table.shares.counts[lane + WARP] = (int16_t)shares[1];
    if (lane == 0)
        table.accuracy = accuracy;
    __syncwarp();
}

DEVICE void put_shares(const int16_t *shares, uint32_t accuracy, bit_writer &to)
{
    to.put(accuracy - LEAST_ACCURACY, 4);
    for (uint32_t left = 1U << accuracy, symbol = 0; left > 0;) {
        /* The values are 0 to left + 1, and the first `spare` of them take one bit less. */
        uint32_t share = (uint32_t)shares[symbol++], value = share + 1, width = top_bit(left + 1);
        uint32_t spare = (2U << width) - 2 - left;
        to.put(value >> width ? value + spare : value, width + (value >= spare));
        left -= share;
        for (uint32_t zeros = 3; share == 0 && zeros == 3; symbol += zeros) {
            for (zeros = 0; zeros < 3 && shares[symbol + zeros] == 0;)
                zeros++;
            to.put(zeros, 2);
        }
    }
}

/* Writes the description of the shares (4.1.1). */
DEVICE void describe(fse_encoder &table)
{
    for (uint32_t i = lane_number(); i < DESCRIPTION_WORDS; i += WARP)
        table.description[i] = 0;
    __syncwarp();
    if (lane_number() == 0) {
        bit_writer to = {table.description, 0, 0};
        put_shares(table.shares.counts, table.accuracy, to);
        to.finish();
        table.description_bytes = bytes_for(to.at);
    }
    __syncwarp();
}

DEVICE uint32_t states_of(int16_t share)
{
    return share < 0 ? 1 : (uint32_t)share;
}

/* Returns about how many bits the counted symbols take with these shares. */
DEVICE uint32_t estimate_bits(const uint32_t *counts, const int16_t *shares, uint32_t accuracy)
{
    uint32_t sum = 0;
    for (uint32_t symbol = lane_number(); symbol < FSE_SYMBOLS; symbol += WARP) {
        uint32_t states = max(states_of(shares[symbol]), 1U), whole = top_bit(states);
        uint32_t logarithm = 256 * whole + (states << 8 >> whole) - 256;
        sum += counts[symbol] * (256 * accuracy - logarithm);
    }
    return warp_sum(sum) / 256;
}

/* Makes `steps` and `states`, and uses up the shares. An accuracy of 0 is for a lone symbol. */
DEVICE void build_encoder(fse_encoder &table)
{
    uint32_t accuracy = table.accuracy, size = 1U << accuracy, placed = 0;
    for (uint32_t symbol = lane_number(); symbol < FSE_SYMBOLS; symbol += WARP) {
        uint32_t states = states_of(table.shares.counts[symbol]);
        uint32_t end = placed + warp_scan<join_by_adding>(states);
        uint32_t most_bits = accuracy - top_bit(states | 1);
        table.steps[symbol] =
            make_uint2((most_bits << 16) + size - (states << most_bits), end - 2 * states);
        placed = zstd::last_lane_of(end);
    }
    if (accuracy > 0) {
        zstd::spread_symbols(table.shares, size, table.symbols);
        for (uint32_t state = lane_number(); state < size; state += WARP) {
            uint32_t symbol = table.symbols[state];
            uint32_t number = zstd::draw_number(table.shares.counts, symbol);
            table.states[number + table.steps[symbol].y] = (uint8_t)state;
        }
    } else if (lane_number() == 0) {
        table.states[0] = 0;
    }
    __syncwarp();
}

} // namespace zstd_writing

#endif
