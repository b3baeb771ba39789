/* Finite State Entropy tables (RFC 8878, 4.1), which one warp reads and builds. */
#ifndef WPX_GPU_ZSTD_FSE_CUH
#define WPX_GPU_ZSTD_FSE_CUH

#include "gpu/zstd/chunk.cuh"

namespace zstd
{

/* A table's entry, from its lowest bit up:
 *   8 bits   how many bits the next state takes from the stream
 *   8 bits   how many extra bits the symbol takes
 *   7 bits   the symbol
 *   9 bits   the next state's upper bits
 * So the sum of three entries still holds both sums of bits, and a shift that wraps can take the
 * entry itself as its distance. */
DEVICE uint32_t state_bits(uint32_t entry)
{
    return byte_of(entry, 0);
}

DEVICE uint32_t extra_bits(uint32_t entry)
{
    return byte_of(entry, 1);
}

DEVICE uint32_t symbol_of(uint32_t entry)
{
    return entry >> 16 & 127;
}

/* Returns the state after `entry`. `bits` are the stream's next ones, from the top down. */
DEVICE uint32_t next_state(uint32_t entry, uint32_t bits)
{
    return __funnelshift_l(bits, entry >> 23, entry);
}

constexpr uint32_t FSE_SYMBOLS = 2 * WARP;

struct distribution {
    int16_t counts[FSE_SYMBOLS]; /* -1 is "less than 1" */
    uint16_t ends[FSE_SYMBOLS];  /* running sums of the positive counts */
};

struct description {
    uint32_t accuracy; /* the table has 2^accuracy entries */
    uint32_t bytes;    /* the description's size; 0 if it is invalid */
};

/* Parses a table's description into `counts`, which start as 0, on one lane (4.1.1). Each step
 * passes a symbol, so it reads under 200 bytes. */
DEVICE description parse_counts(const uint8_t *from, uint32_t symbols, uint32_t most_accuracy,
                                int16_t *counts)
{
    uint32_t accuracy = (from[0] & 15) + 5, bit = 4, symbol = 0;
    if (accuracy > most_accuracy)
        return {0, 0};
    for (uint32_t left = 1U << accuracy; left > 0;) {
        if (symbol >= symbols)
            return {0, 0};
        /* The values are 0 to left + 1, and the first `spare` of them take one bit less. */
        uint32_t bits = load_bits(from, bit), width = highest_bit(left + 1);
        uint32_t spare = (2U << width) - 2 - left, value = low_bits(bits, width);
        if (value >= spare) {
            if (bits >> width & 1)
                value += (1U << width) - spare;
            width++;
        }
        bit += width;
        counts[symbol++] = (int16_t)(value - 1);
        left -= value ? value - 1 : 1;
        for (uint32_t zeros = 3; value == 1 && zeros == 3 && symbol < symbols; bit += 2) {
            zeros = load_bits(from, bit) & 3;
            symbol += zeros;
        }
    }
    return {accuracy, (bit + 7) / 8};
}

DEVICE description read_counts(const uint8_t *from, uint32_t symbols, uint32_t most_accuracy,
                               distribution &into)
{
    __syncwarp(); /* the previous counts have been used */
    into.counts[lane_number()] = into.counts[lane_number() + WARP] = 0;
    __syncwarp();
    description found = {0, 0};
    if (lane_number() == 0)
        found = parse_counts(from, symbols, most_accuracy, into.counts);
    __syncwarp();
    return {__shfl_sync(WHOLE_WARP, found.accuracy, 0), __shfl_sync(WHOLE_WARP, found.bytes, 0)};
}

/* Each lane draws the next number from the counter of its key, in the lanes' order. */
DEVICE uint32_t draw_number(int16_t *counters, uint32_t key)
{
    uint32_t peers = __match_any_sync(WHOLE_WARP, key);
    uint32_t number = counters[key] + __popc(peers & earlier_lanes());
    __syncwarp();
    if (peers >> lane_number() == 1)
        counters[key] = (int16_t)(number + 1);
    __syncwarp();
    return number;
}

/* Gives each state its symbol, and leaves each count as the symbol's number of states. */
DEVICE void spread_symbols(distribution &from, uint32_t size, uint32_t *table)
{
    uint32_t common = 0, rare_start = size;
    for (uint32_t symbol = lane_number(); symbol < FSE_SYMBOLS; symbol += WARP) {
        int count = from.counts[symbol];
        uint32_t rare = __ballot_sync(WHOLE_WARP, count < 0);
        if (count < 0) {
            table[rare_start - 1 - __popc(rare & earlier_lanes())] = symbol;
            from.counts[symbol] = 1;
        }
        rare_start -= __popc(rare);
        uint32_t end = common + warp_scan<plus>(max(count, 0));
        from.ends[symbol] = (uint16_t)end;
        common = last_lane_of(end);
    }
    __syncwarp();
    uint32_t placed = 0, stride = size / 2 + size / 8 + 3;
    for (uint32_t step = lane_number(); step < size; step += WARP) {
        uint32_t state = step * stride & (size - 1);
        uint32_t open = __ballot_sync(WHOLE_WARP, state < rare_start);
        uint32_t rank = placed + __popc(open & earlier_lanes()), symbol = 0;
#pragma unroll
        for (uint32_t half = FSE_SYMBOLS / 2; half > 0; half /= 2)
            symbol += from.ends[symbol + half - 1] <= rank ? half : 0;
        if (state < rare_start)
            table[state] = symbol;
        placed += __popc(open);
    }
    __syncwarp();
}

/* Builds a table from its counts. They add up to its size, at least 32, so every next state lies
 * inside it. The entries have no extra bits yet. Lane n writes entries n, n + 32 and so on. */
DEVICE void build_table(distribution &from, uint32_t accuracy, uint32_t *table)
{
    uint32_t size = 1U << accuracy;
    spread_symbols(from, size, table);
    for (uint32_t state = lane_number(); state < size; state += WARP) {
        uint32_t symbol = table[state], number = draw_number(from.counts, symbol);
        uint32_t bits = accuracy - highest_bit(number);
        table[state] = bits | symbol << 16 | (number - (size >> bits)) << 23;
    }
    __syncwarp();
}

} // namespace zstd

#endif
