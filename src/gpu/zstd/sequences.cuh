/* A warp decodes a part's sequences into the pool (RFC 8878, 3.1.1.3.2), 32 at a time.
 *
 * The three states never fall into step from a guess, so one lane has to walk them. It does nothing
 * else, and leaves a trail of entries and positions. From that the lanes take a sequence each: they
 * read its extra bits, and find its place and its repeat offset by scans. */
#ifndef WPX_GPU_ZSTD_SEQUENCES_CUH
#define WPX_GPU_ZSTD_SEQUENCES_CUH

#include "gpu/zstd/bits.cuh"
#include "gpu/zstd/codes.cuh"
#include "gpu/zstd/sequence.cuh"

namespace zstd
{

constexpr int SEQUENCE_WORDS = 256;
/* A warpful is 32 sequences, one for each lane. A sequence has up to 63 extra bits and 26 for its
 * states, and the walk looks 64 bits ahead. */
constexpr uint32_t WARPFUL_BITS = WARP * (63 + 26) + 64;

struct alignas(16) step {
    uint32_t literal, offset, match; /* the table entries of the three states */
    uint32_t position;               /* among the staged bits */
};

struct sequence_memory {
    uint32_t entries[CODE_ENTRIES];
    uint32_t staged[SEQUENCE_WORDS];
    union {
        step trail[WARP];
        distribution shares;
    };
    step cursor; /* where a walk starts, and then where it ended; position 0 for none */
};

struct baselines {
    uint32_t literal[FSE_SYMBOLS], match[FSE_SYMBOLS];
};

/* Walks 32 steps from `at`, leaves them in `trail`, and returns the step after them.
 *
 * Example. With the predefined tables, the states 24, 14 and 0 have these entries, and the stream
 * goes on with 01 00010 000001 01110:
 *
 *   table           state  symbol  extra bits  state bits  upper bits  next state
 *   literal length    24      2         0           5           0      0 << 5 | 00010  =  2
 *   match length       0      0         0           6           0      0 << 6 | 000001 =  1
 *   offset            14      2         2           5           0      0 << 5 | 01110  = 14
 *   `sum`                               2          16
 *
 * One sum of the entries says that 2 extra bits come before the states' bits, and that the next
 * step is 2 + 16 bits on. The walk skips the 01. In finish_warpful, a lane reads it and makes the
 * sequence: 2 literals, a match of 3 + 0, and the offset value 4 + 1, which is the offset 2.
 *
 * The QUICK walk loads its bits beside the entries, not after them, so a step waits for shared
 * memory only once. It goes astray, within bounds, at a sequence with 32 extra bits or more. */
template <bool QUICK> DEVICE step walk_states(sequence_memory &shared, step at)
{
    const uint32_t *entries = shared.entries, *word = shared.staged + at.position / 32;
    uint32_t high = word[0], middle = word[-1], low = word[-2];
#pragma unroll(QUICK ? 8 : 1)
    for (uint32_t i = 0; i < WARP; i++) {
        uint32_t sum = at.literal + at.offset + at.match;
        uint32_t upper = __funnelshift_r(middle, high, at.position);
        uint32_t lower = __funnelshift_r(low, middle, at.position);
        uint32_t bits = QUICK ? __funnelshift_l(lower, upper, sum >> 8)
                              : peek(shared.staged, at.position - extra_bits(sum));
        uint32_t match_bits = __funnelshift_l(0, bits, at.literal);
        uint32_t offset_bits = __funnelshift_l(0, bits, at.literal + at.match);
        step next = {entries[table_start(LITERAL_LENGTHS) + next_state(at.literal, bits)],
                     entries[table_start(OFFSETS) + next_state(at.offset, offset_bits)],
                     entries[table_start(MATCH_LENGTHS) + next_state(at.match, match_bits)],
                     at.position - __dp4a(sum, 0x0101U, 0U)};
        word = shared.staged + next.position / 32;
        high = word[0];
        middle = word[-1];
        low = word[-2];
        /* This store comes last, because the compiler moves no load ahead of it. */
        shared.trail[i] = at;
        at = next;
    }
    return at;
}

/* Gives each lane its step of the quick walk, or of the careful one if that went astray. */
DEVICE step own_step(sequence_memory &shared)
{
    step own = shared.trail[lane_number()];
    if (!__ballot_sync(WHOLE_WARP, extra_bits(own.literal + own.offset + own.match) >= 32))
        return own;
    __syncwarp();
    if (lane_number() == 0)
        shared.cursor = walk_states<false>(shared, own);
    __syncwarp();
    return shared.trail[lane_number()];
}

/* Turns each lane's offset value into its offset, and moves `recent` past the warpful. A value is
 * 0 to 3 for a repeat (3 is the first offset less 1), or else 3 more than a new offset.
 *
 * Each lane writes the three recent offsets after its sequence in terms of those before it, here A,
 * B and C, and a scan substitutes one lane's into the next. With `recent` at 1, 4, 8:
 *
 *   lane  value            alone    after the scan  with `recent`  offset
 *    0    5: new offset 2  2, A, B  2, A, B         2, 1, 4          2
 *    1    2: the third     C, A, B  B, 2, A         4, 2, 1          4
 *    2    0: the first     A, B, C  B, 2, A         4, 2, 1          4 */
DEVICE uint32_t find_offset(uint32_t value, recent_offsets &recent)
{
    if (!__ballot_sync(WHOLE_WARP, value <= 3)) {
        recent = {last_lane_of(value - 3), __shfl_sync(WHOLE_WARP, value - 3, WARP - 2),
                  __shfl_sync(WHOLE_WARP, value - 3, WARP - 3)};
        return value - 3;
    }
    recent_offsets after = {value > 3    ? value - 3
                            : value == 3 ? inherited(0) - 1
                                         : inherited(value),
                            inherited(value == 0 ? 1 : 0), inherited(value <= 1 ? 2 : 1)};
    /* Three new offsets in a row hide all before them, so the scan mostly ends early. */
    for (uint32_t distance = 1; distance < WARP; distance *= 2) {
        bool joins = lane_number() >= distance;
        if (!__ballot_sync(WHOLE_WARP,
                           joins && max(after.first, max(after.second, after.third)) >= INHERITED))
            break;
        recent_offsets before = {__shfl_up_sync(WHOLE_WARP, after.first, distance),
                                 __shfl_up_sync(WHOLE_WARP, after.second, distance),
                                 __shfl_up_sync(WHOLE_WARP, after.third, distance)};
        if (joins)
            after = resolve(after, before);
    }
    after = resolve(after, recent);
    recent = {last_lane_of(after.first), last_lane_of(after.second), last_lane_of(after.third)};
    return after.first;
}

/* A warp's progress through a part. While done >= count, the warp has no part. */
struct sequence_reader {
    zstd_part *part;
    uint2 *pool;
    bit_stream stream;
    int origin; /* the stream's position of the first staged bit */
    step at;
    uint32_t done, count, literal_count;
    uint32_t literals, matched; /* bytes so far */
    recent_offsets recent;
};

/* Builds a part's tables and reads its first states. Returns false if the part is invalid. */
DEVICE bool open_sequences(sequence_memory &shared, const chunk &from, zstd_part &part,
                           sequence_reader &reader)
{
    uint32_t at = part.sequences + 1, accuracies = 0;
#pragma unroll 1
    for (uint32_t kind = 0; kind < 3; kind++) {
        uint32_t accuracy = 0, *table = shared.entries + table_start(kind);
        if (!load_table(from, part, kind, at, shared.shares, table, accuracy))
            return false;
        accuracies |= accuracy << 8 * kind;
    }
    bit_stream stream = open_stream(from.input, at, part.end);
    if (stream.top < stream.bottom)
        return false;
    int origin = stage_bits<SEQUENCE_WORDS>(shared.staged, stream);
    uint32_t position = stream.top - origin, entries[3];
#pragma unroll
    for (uint32_t kind = 0; kind < 3; kind++) {
        uint32_t state = take(shared.staged, position, byte_of(accuracies, kind));
        entries[kind] = shared.entries[table_start(kind) + state];
    }
    reader = {&part,
              (uint2 *)(from.scratch + part.pool),
              stream,
              origin,
              {entries[LITERAL_LENGTHS], entries[OFFSETS], entries[MATCH_LENGTHS], position},
              0,
              part.sequence_count,
              part.literal_count,
              0,
              0,
              {inherited(0), inherited(1), inherited(2)}};
    return true;
}

/* Sets the cursor for the next walk. Returns false if there is nothing to walk. */
DEVICE bool prepare_warpful(sequence_memory &shared, sequence_reader &reader)
{
    bool active = reader.done < reader.count;
    if (!active) {
        reader.at.position = 0;
    } else if (reader.at.position < WARPFUL_BITS) {
        reader.stream.top = reader.origin + (int)reader.at.position;
        reader.origin = stage_bits<SEQUENCE_WORDS>(shared.staged, reader.stream);
        reader.at.position = reader.stream.top - reader.origin;
    }
    __syncwarp(); /* the cursor has been read */
    if (lane_number() == 0)
        shared.cursor = reader.at;
    return active;
}

DEVICE void close_sequences(const sequence_reader &reader)
{
    uint32_t output_bytes = reader.literal_count + reader.matched;
    reader.pool[reader.count] = pack({output_bytes, reader.literal_count, 1});
    reader.part->output_bytes = output_bytes;
    reader.part->recent[0] = reader.recent.first;
    reader.part->recent[1] = reader.recent.second;
    reader.part->recent[2] = reader.recent.third;
}

/* Turns the walk's trail into up to 32 sequences in the pool, and tells whether they are valid. If
 * so, their ends rise, and stay within the literals and the largest part. Offsets are left for
 * zstd_execute to check. */
DEVICE bool finish_warpful(sequence_memory &shared, const baselines &least, sequence_reader &reader)
{
    step own = own_step(shared);
    reader.at = shared.cursor;
    uint32_t index = reader.done + lane_number(), position = own.position;
    uint32_t value = take(shared.staged, position, extra_bits(own.offset));
    uint32_t match = take(shared.staged, position, extra_bits(own.match));
    uint32_t literal = take(shared.staged, position, extra_bits(own.literal));
    value += 1U << extra_bits(own.offset);
    match += least.match[symbol_of(own.match)];
    literal += least.literal[symbol_of(own.literal)];
    if (value <= 3 && literal > 0)
        value--;
    if (index >= reader.count)
        value = match = literal = 0;

    /* The last sequence takes no bits for its states, and uses the stream up. */
    bool wrong = value >= INHERITED || (index == reader.count - 1 &&
                                        reader.origin + (int)position != reader.stream.bottom);
    uint32_t literals = reader.literals + warp_scan<plus>(literal);
    uint32_t matched = reader.matched + warp_scan<plus>(match);
    uint32_t offset = find_offset(value, reader.recent);
    reader.literals = last_lane_of(literals);
    reader.matched = last_lane_of(matched);
    if (__ballot_sync(WHOLE_WARP, wrong || offset == 0) || reader.literals > reader.literal_count ||
        reader.literal_count + reader.matched > ZSTD_LARGEST_PART)
        return false;
    if (index < reader.count)
        reader.pool[index] = pack({literals + matched, literals, offset});
    if (index == reader.count - 1)
        close_sequences(reader);
    reader.done += WARP;
    return true;
}

} // namespace zstd

#endif
