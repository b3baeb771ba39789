/* Turns a part's tokens into a list of sequences. Matches that follow each other at one distance
 * become one, also across portions. */
#ifndef WPX_GPU_ZSTD_ENCODE_LIST_CUH
#define WPX_GPU_ZSTD_ENCODE_LIST_CUH

#include "gpu/zstd/encode/part.cuh"

namespace zstd_writing
{

/* An entry of the list has, from its lowest bit: where its match starts, how many literals the part
 * has before that, and the distance. One more entry stands for the part's end. */
constexpr uint32_t PLACE_BITS = 18, PLACE_MASK = (1U << PLACE_BITS) - 1;
/* A token is known by its distance, or by one of these. */
constexpr uint32_t NO_TOKEN = 0, LITERAL_TOKEN = ~0U;
/* How many sequences back a repeat offset is looked for. */
constexpr uint32_t REPEAT_REACH = 32;

DEVICE uint64_t list_entry(uint32_t start, uint32_t literals, uint32_t distance)
{
    return ((uint64_t)distance << PLACE_BITS | literals) << PLACE_BITS | start;
}

DEVICE uint32_t start_of(uint64_t entry)
{
    return (uint32_t)entry & PLACE_MASK;
}

DEVICE uint32_t literals_before(uint64_t entry)
{
    return (uint32_t)(entry >> PLACE_BITS) & PLACE_MASK;
}

DEVICE uint32_t distance_of(uint64_t entry)
{
    return (uint32_t)(entry >> 2 * PLACE_BITS);
}

DEVICE uint32_t join_by_latest(uint32_t earlier, uint32_t later)
{
    return later != NO_TOKEN ? later : earlier;
}

/* Calls `visit` with the entry of each sequence that begins in a stretch. `token` comes in as the
 * one before the stretch, and the result is the last one. */
template <typename function>
DEVICE uint32_t visit_sequences(const part &own, const stretch &mine, uint32_t token,
                                function visit)
{
    uint32_t literals = mine.literals_before;
    for (uint32_t group = mine.first; group < mine.end; group++) {
        portion_marks marks = own.marks()[group];
        uint32_t pending = marks.tokens & ~marks.matches;
        const uint32_t *column = own.distances() + group;
        for (uint32_t left = marks.matches; left; left &= left - 1, column += own.groups()) {
            uint32_t passed = pending & (left ^ (left - 1)), distance = *column;
            pending ^= passed;
            literals += (uint32_t)__popc(passed);
            if (passed || distance != token)
                visit(list_entry(group * WARP + trailing_zeros(left), literals, distance));
            token = distance;
        }
        literals += (uint32_t)__popc(pending);
        if (pending)
            token = LITERAL_TOKEN;
    }
    return token;
}

struct part_counts {
    uint32_t literals, sequences;
};

/* Gives each thread its stretch, and writes the list. Ends with a barrier. */
DEVICE part_counts list_sequences(const part &own, stretch &mine, uint32_t *totals)
{
    uint32_t each = (own.groups() + PART_THREADS - 1) / PART_THREADS;
    mine = {min(threadIdx.x * each, own.groups()), min((threadIdx.x + 1) * each, own.groups()), 0,
            0};
    for (uint32_t group = mine.first; group < mine.end; group++)
        mine.literals += (uint32_t)__popc(own.marks()[group].tokens & ~own.marks()[group].matches);

    uint32_t count = 0, opening = LITERAL_TOKEN; /* the stretch's first token */
    uint32_t last = visit_sequences(own, mine, NO_TOKEN, [&](uint64_t entry) {
        if (count++ == 0 && literals_before(entry) == 0)
            opening = distance_of(entry);
    });
    uint32_t previous = part_scan<join_by_latest>(last, totals).before;
    count -= opening != LITERAL_TOKEN && opening == previous;
    scan_result literals = part_scan(mine.literals, totals), sequences = part_scan(count, totals);

    mine.literals_before = literals.before;
    uint64_t *next = own.list + sequences.before;
    visit_sequences(own, mine, previous, [&](uint64_t entry) { *next++ = entry; });
    if (threadIdx.x == 0)
        own.list[sequences.total] = list_entry(own.bytes, literals.total, 0);
    __syncthreads();
    return {literals.total, sequences.total};
}

/* Returns a sequence's offset value (RFC 8878, 3.1.1.5). A reader's repeat offsets are the latest
 * three different distances, so no sequence needs another's value. One that is out of reach, or in
 * an earlier part, is written in full. That disturbs only older ones, which are out of reach too.
 */
DEVICE uint32_t offset_value(const uint64_t *list, uint32_t index, bool has_literals)
{
    uint32_t distance = distance_of(list[index]), latest = 0, second = 0, rank = 0;
    for (uint32_t back = 1; back <= min(index, REPEAT_REACH) && rank < 3; back++) {
        uint32_t other = distance_of(list[index - back]);
        if (other == distance)
            return rank + has_literals; /* without literals, the list has no rank 0 */
        if (other == latest || other == second)
            continue;
        if (rank++ == 0)
            latest = other;
        else
            second = other;
    }
    return distance + 3;
}

} // namespace zstd_writing

#endif
