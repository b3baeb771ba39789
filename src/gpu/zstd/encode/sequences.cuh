/* Writes a part's sequences (RFC 8878, 3.1.1.3.2), a batch at a time and the last one first. */
#ifndef WPX_GPU_ZSTD_ENCODE_SEQUENCES_CUH
#define WPX_GPU_ZSTD_ENCODE_SEQUENCES_CUH

#include "gpu/zstd/codes.cuh"
#include "gpu/zstd/encode/list.cuh"
#include "gpu/zstd/encode/tables.cuh"

namespace zstd_writing
{

using zstd::LITERAL_LENGTHS;
using zstd::MATCH_LENGTHS;
using zstd::OFFSETS;

constexpr uint32_t KINDS = 3, THREAD_SEQUENCES = 4, BATCH = THREAD_SEQUENCES * PART_THREADS;
constexpr uint32_t MOST_SEQUENCE_BYTES = 10;
/* From these values on, each symbol of a length has one more extra bit than the one before. */
constexpr uint32_t LISTED_LITERAL_LENGTHS = 64, LISTED_MATCH_LENGTHS = 128;

struct sequence_memory {
    fse_encoder tables[KINDS];
    uint32_t modes[KINDS], states[KINDS];
    /* For each short length, its symbol and, in the upper byte, its number of extra bits. */
    uint16_t listed[LISTED_LITERAL_LENGTHS + LISTED_MATCH_LENGTHS];
    /* For each sequence of a batch, its symbols and the states from which they are encoded. */
    uint8_t symbols[KINDS][BATCH], before[KINDS][BATCH];
};

/* A sequence's literal length, its offset value, and its match length less 3. Each symbol's range
 * of these is aligned, so the extra bits are their low bits. */
struct sequence {
    uint32_t values[KINDS];
};

DEVICE sequence sequence_at(const uint64_t *list, uint32_t index)
{
    uint64_t entry = list[index], next = list[index + 1];
    uint32_t literals = literals_before(entry) - (index ? literals_before(list[index - 1]) : 0);
    uint32_t length =
        start_of(next) - start_of(entry) - (literals_before(next) - literals_before(entry));
    return {{literals, offset_value(list, index, literals > 0), length - 3}};
}

DEVICE void list_lengths(sequence_memory &shared)
{
    if (threadIdx.x >= LISTED_LITERAL_LENGTHS + LISTED_MATCH_LENGTHS)
        return;
    bool is_match = threadIdx.x >= LISTED_LITERAL_LENGTHS;
    const uint8_t *bits = zstd::rules_of[is_match ? MATCH_LENGTHS : LITERAL_LENGTHS].extra_bits;
    uint32_t rest = threadIdx.x - (is_match ? LISTED_LITERAL_LENGTHS : 0), symbol = 0;
    while (rest >> bits[symbol])
        rest -= 1U << bits[symbol++];
    shared.listed[threadIdx.x] = (uint16_t)(bits[symbol] << 8 | symbol);
}

/* Returns a value's symbol, with its number of extra bits in the second byte. */
DEVICE uint32_t classify(const sequence_memory &shared, uint32_t kind, uint32_t value)
{
    if (kind == LITERAL_LENGTHS && value < LISTED_LITERAL_LENGTHS)
        return shared.listed[value];
    if (kind == MATCH_LENGTHS && value < LISTED_MATCH_LENGTHS)
        return shared.listed[LISTED_LITERAL_LENGTHS + value];
    return top_bit(value) * 0x101 + (kind == LITERAL_LENGTHS ? 19 : kind == OFFSETS ? 0 : 36);
}

/* Makes the cheapest table for the counted symbols, with one warp, and returns its mode. */
DEVICE uint32_t choose_table(fse_encoder &table, uint32_t kind)
{
    const zstd::code_rules &rules = zstd::rules_of[kind];
    uint32_t lane = lane_number(), mode = zstd::ONE_SYMBOL, bits = 8;
    if (symbols_in_use(table) > 1) {
        mode = zstd::DESCRIBED;
        share_states(table, MOST_ACCURACY);
        describe(table);
        bits = 8 * table.description_bytes +
               estimate_bits(table.counts, table.shares.counts, table.accuracy);
    }
    if (estimate_bits(table.counts, rules.predefined, rules.predefined_accuracy) <= bits)
        mode = zstd::PREDEFINED;
    __syncwarp();
    if (mode != zstd::DESCRIBED) {
        bool lone = mode == zstd::ONE_SYMBOL;
        for (uint32_t symbol = lane; symbol < FSE_SYMBOLS; symbol += WARP) {
            bool used = table.counts[symbol] != 0;
            table.shares.counts[symbol] = lone ? (int16_t)used : rules.predefined[symbol];
            if (lone && used)
                table.description[0] = symbol;
        }
        if (lane == 0) {
            table.accuracy = lone ? 0 : rules.predefined_accuracy;
            table.description_bytes = lone;
        }
        __syncwarp();
    }
    build_encoder(table);
    return mode;
}

DEVICE void design_tables(sequence_memory &shared, const uint64_t *list, uint32_t count)
{
    list_lengths(shared);
    if (threadIdx.x < KINDS * FSE_SYMBOLS)
        shared.tables[threadIdx.x / FSE_SYMBOLS].counts[threadIdx.x % FSE_SYMBOLS] = 0;
    __syncthreads();
    for (uint32_t index = threadIdx.x; index < count; index += PART_THREADS) {
        sequence own = sequence_at(list, index);
#pragma unroll
        for (uint32_t kind = 0; kind < KINDS; kind++)
            atomicAdd(&shared.tables[kind].counts[classify(shared, kind, own.values[kind]) & 255],
                      1U);
    }
    __syncthreads();
    if (uint32_t kind = warp_number(); kind < KINDS) {
        uint32_t mode = choose_table(shared.tables[kind], kind);
        if (lane_number() == 0) {
            shared.modes[kind] = mode;
            shared.states[kind] = 0;
        }
    }
    __syncthreads();
}

/* Finds the state before each of `count` symbols, with one warp, and returns the state after them.
 * Each lane starts its share from a guess. It starts again whenever the lane before it ends in
 * another state, but only until it falls into step with its earlier run. */
DEVICE uint32_t follow_states(const fse_encoder &table, const uint8_t *symbols, uint32_t count,
                              uint32_t first_state, uint8_t *before)
{
    /* An odd number of words keeps the lanes in different banks. */
    uint32_t each = (count + 4 * WARP - 1) / (4 * WARP) * 4 | 4;
    uint32_t first = lane_number() * each, end = min(first + each, count), after = first_state;
    for (uint32_t i = first; i < end; i++) {
        before[i] = (uint8_t)after;
        after = table.next(after, symbols[i]);
    }
    for (bool changed = true; __ballot_sync(WHOLE_WARP, changed);) {
        uint32_t state = __shfl_up_sync(WHOLE_WARP, after, 1), i = first;
        for (; lane_number() > 0 && i < end && before[i] != state; i++) {
            before[i] = (uint8_t)state;
            state = table.next(state, symbols[i]);
        }
        changed = i > first && i == end && state != after;
        if (changed)
            after = state;
    }
    return __shfl_sync(WHOLE_WARP, after, (count - 1) / each);
}

struct bit_counter {
    uint32_t bits;

    __device__ void put(uint32_t /*value*/, uint32_t count)
    {
        bits += count;
    }
};

/* Writes a batch's sequence in `slot`. The first of all starts the states, and so has no bits of
 * theirs. */
template <typename writer>
DEVICE void put_sequence(const sequence_memory &shared, const sequence &own, uint32_t slot,
                         bool is_first, writer &to)
{
    constexpr uint32_t state_order[] = {OFFSETS, MATCH_LENGTHS, LITERAL_LENGTHS};
    uint32_t word = 0, bits = 0;
#pragma unroll
    for (uint32_t kind : state_order) {
        uint32_t state = shared.before[kind][slot];
        uint32_t count = is_first ? 0 : shared.tables[kind].bits(state, shared.symbols[kind][slot]);
        word |= zstd::low_bits(state, count) << bits;
        bits += count;
    }
    to.put(word, bits);
#pragma unroll
    for (uint32_t i = KINDS; i-- > 0;) {
        uint32_t kind = state_order[i], count = classify(shared, kind, own.values[kind]) >> 8;
        to.put(zstd::low_bits(own.values[kind], count), count);
    }
}

/* Writes the batch that ends before sequence `end`, from bit `at` on, and returns the bit after it.
 * It writes nothing if that lies beyond the size of the part's input. */
DEVICE uint32_t put_batch(sequence_memory &shared, const part &own, uint32_t end, bool is_first,
                          uint32_t at, uint32_t *totals)
{
    uint32_t count = min(end, BATCH), first = THREAD_SEQUENCES * threadIdx.x;
    sequence mine[THREAD_SEQUENCES] = {};
#pragma unroll
    for (uint32_t i = 0; i < THREAD_SEQUENCES; i++) {
        if (first + i >= count)
            break;
        mine[i] = sequence_at(own.list, end - 1 - first - i);
#pragma unroll
        for (uint32_t kind = 0; kind < KINDS; kind++)
            shared.symbols[kind][first + i] = (uint8_t)classify(shared, kind, mine[i].values[kind]);
    }
    __syncthreads();
    if (uint32_t kind = warp_number(); kind < KINDS) {
        uint32_t state = follow_states(shared.tables[kind], shared.symbols[kind], count,
                                       shared.states[kind], shared.before[kind]);
        __syncwarp();
        if (lane_number() == 0)
            shared.states[kind] = state;
    }
    __syncthreads();

    auto put_all = [&](auto &to) {
#pragma unroll
        for (uint32_t i = 0; i < THREAD_SEQUENCES; i++)
            if (first + i < count)
                put_sequence(shared, mine[i], first + i, is_first && first + i == 0, to);
    };
    bit_counter counter = {0};
    put_all(counter);
    scan_result place = part_scan(counter.bits, totals);
    if (at + place.total < 8 * own.bytes) {
        bit_writer to = {own.coded(), at + place.before, 0};
        put_all(to);
        to.finish();
    }
    return at + place.total;
}

/* Writes the number of sequences at byte `at`, and returns the byte after it. */
DEVICE uint32_t put_sequence_count(const part &own, uint32_t count, uint32_t at)
{
    uint32_t bytes = count < 128 ? 1 : count < 0x7f00 ? 2 : 3;
    uint32_t word = bytes == 1   ? count
                    : bytes == 2 ? (count & 255) << 8 | (128 + (count >> 8))
                                 : (count - 0x7f00) << 8 | 255;
    if (threadIdx.x == 0)
        put_at(own.coded(), 8 * at, word, 8 * bytes);
    return at + bytes;
}

/* Writes the section from byte `at` on, with the whole block, and returns the byte after it. If
 * that is not below the size of the part's input, the section may be incomplete. */
DEVICE uint32_t put_sequences(sequence_memory &shared, const part &own, uint32_t count, uint32_t at,
                              uint32_t *totals)
{
    at = put_sequence_count(own, count, at);
    if (count == 0)
        return at;
    design_tables(shared, own.list, count);
    if (threadIdx.x == 0)
        put_at(own.coded(), 8 * at,
               shared.modes[0] << 6 | shared.modes[1] << 4 | shared.modes[2] << 2, 8);
    at++;
    for (const fse_encoder &table : shared.tables) {
        put_bytes(own.coded(), at, table.description, table.description_bytes);
        at += table.description_bytes;
    }

    uint32_t bit = 8 * at;
    for (uint32_t done = 0; done < count; done += BATCH)
        bit = put_batch(shared, own, count - done, done == 0, bit, totals);
    if (bit >= 8 * own.bytes)
        return own.bytes;
    constexpr uint32_t closing_order[] = {MATCH_LENGTHS, OFFSETS, LITERAL_LENGTHS};
    uint32_t word = 0, bits = 0;
#pragma unroll
    for (uint32_t kind : closing_order) {
        word |= shared.states[kind] << bits;
        bits += shared.tables[kind].accuracy;
    }
    if (threadIdx.x == 0)
        put_at(own.coded(), bit, word | 1U << bits, bits + 1);
    return bytes_for(bit + bits + 1);
}

} // namespace zstd_writing

#endif
