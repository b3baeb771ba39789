/* Skips through one piece of a tile, from a given state to the state at its end.
 *
 * A state is all that a decoder knows at the start of a piece, in 15 bits, from the lowest:
 *   5: how far the last step ran into the piece | 6: coefficients done | 4: phase in the pattern
 * State 0 is thus the start of an MCU.
 *
 * A tally counts a stretch's restart markers, above the units completed since the last of them. */
#ifndef WPX_GPU_JPEG_SKIP_CUH
#define WPX_GPU_JPEG_SKIP_CUH

#include "gpu/jpeg/huffman.cuh"
#include "gpu/jpeg/tile.cuh"

#define NO_STATE 0xffffU
#define PIECE_UNIT_BITS 9 /* a piece keeps its tallies in 16 bits */
#define TALLY_UNIT_BITS 17
#define TALLY_UNITS ((1U << TALLY_UNIT_BITS) - 1)
static_assert((LARGEST_TILE / INDEX_THREADS + 8) * 8 / 2 < 1 << PIECE_UNIT_BITS,
              "a unit takes two bits or more");
static_assert(LARGEST_TILE * 8 / 2 < TALLY_UNITS, "likewise");
static_assert(LARGEST_TILE / 2 < 1 << (31 - TALLY_UNIT_BITS), "a marker takes two bytes");

DEVICE uint32_t make_state(uint32_t overrun, uint32_t coefficient, uint32_t phase)
{
    return overrun | coefficient << 5 | phase << 11;
}

DEVICE uint32_t widen_tally(uint32_t of_piece)
{
    return of_piece >> PIECE_UNIT_BITS << TALLY_UNIT_BITS | of_piece % (1U << PIECE_UNIT_BITS);
}

DEVICE uint32_t join_tallies(uint32_t earlier, uint32_t later)
{
    return (later > TALLY_UNITS ? earlier & ~TALLY_UNITS : earlier) + later;
}

struct skipper {
    uint32_t position; /* in bits */
    int left;          /* coefficients to go in this unit */
    uint32_t phase;
    tile_sum sum;

    /* Only while recording. Then sum.units counts from the scan's start. */
    uint32_t due;    /* the unit at which this restart interval ends */
    uint32_t origin; /* what `starts` holds for the tile's first bit */
    uint32_t damage;
};

DEVICE skipper enter_piece(const jpeg_tile *tile, uint32_t piece, uint32_t state)
{
    skipper at = {};
    at.position = piece * tile->piece_bits + state % 32;
    at.left = 64 - (int)(state >> 5 & 63);
    at.phase = state >> 11;
    return at;
}

DEVICE uint32_t piece_end(const jpeg_tile *tile, uint32_t piece)
{
    return min((piece + 1) * tile->piece_bits, tile->bit_count);
}

DEVICE uint32_t exit_state(const jpeg_tile *tile, uint32_t piece, const skipper *at)
{

    return make_state(at->position - piece_end(tile, piece), (uint32_t)(64 - at->left), at->phase);
}

/* A table is named by its byte offset: its pair's number above this bit, which is set for AC. */
#define AC_TABLE (LOOKUP_SIZE * 4U)

/* The skip entry for a code longer than LOOKUP_BITS. */
DEVICE uint32_t long_skip(const jpeg_tile *tile, uint32_t table, uint32_t bits)
{
    uint32_t pair = table / (2 * AC_TABLE), kind = table / AC_TABLE % 2;
    if (LIKELY(kind == HUFFMAN_AC && bits >> 16 >= 0x10000 - LOOKUP_SIZE))
        return tile->top[pair * LOOKUP_SIZE + (bits >> 16) % LOOKUP_SIZE] * 0x10001U;
    return __byte_perm(long_code(&tile->lookups[tile->scan->lookups[pair]], kind, bits), 0, 0x3232);
}

/* Moves the pattern on by `units`, fewer than its period or just one. What leaves at the bottom
 * comes in at the top, `turn` bits up being where the period has it. */
DEVICE uint32_t advance_pattern(uint32_t pattern, uint32_t turn, uint32_t units)
{
    return __funnelshift_r(pattern, pattern >> turn, 2 * units);
}

DEVICE uint32_t dc_table(uint32_t pattern)
{
    return pattern % 4 * 2 * AC_TABLE;
}

/* The hot loop. Every step takes at least one bit, so it ends. */
template <bool RECORD>
DEVICE void skip_until(const jpeg_tile *tile, skipper *at, uint32_t limit, uint32_t *starts)
{
    bit_reader reader = start_reading(tile->words, at->position);
    uint32_t turn = 32 % (2 * tile->period), units = at->sum.units;
    uint32_t pattern = advance_pattern(tile->pattern, turn, at->phase);
    uint32_t table = dc_table(pattern) | (at->left < 64 ? AC_TABLE : 0);
    while (reader.position < limit) {
        uint32_t bits = peek_bits(&reader, tile->words);
        uint32_t place = table | (bits >> (30 - LOOKUP_BITS) & (AC_TABLE - 4));
        uint32_t entry = *(const uint32_t *)((const uint8_t *)tile->skip + place);
        if (!LIKELY(entry != 0))
            entry = long_skip(tile, table, bits);
        uint32_t step = overruns_unit(at->left, entry >> 16) ? entry : entry >> 16;
        drop_bits(&reader, byte_of(step, 1));
        at->left -= (int)byte_of(step, 0);
        table |= AC_TABLE;
        bool ended = at->left <= 0;
        if (ended) {
            at->left = 64;
            pattern = advance_pattern(pattern, turn, 1);
            table = dc_table(pattern);
            units++;
        }
        if (RECORD && ended && units < at->due)
            starts[units] = at->origin + reader.position;
    }
    at->position = reader.position;
    at->phase = (at->phase + units - at->sum.units) % tile->period;
    at->sum.units = units;
}

/* Makes sum.units count from the scan's start. Units beyond those that are due come from padding or
 * junk, and are not recorded. */
DEVICE void open_interval(const scan_job *scan, skipper *at)
{
    bool real = at->sum.markers < scan->interval_count;
    uint32_t first = real ? at->sum.markers * scan->interval_units : 0;
    at->sum.units += first;
    at->due = real ? min(first + scan->interval_units, scan->unit_count) : 0;
}

/* At the marker that ends an interval. A unit that ran into the marker is not complete. */
DEVICE void close_interval(skipper *at, uint32_t marker)
{
    uint32_t cut = at->position > marker && at->left == 64;
    if (at->due > 0 && at->sum.units < at->due + cut)
        at->damage |= DAMAGE_SHORT;
}

/* With RECORD, it writes each unit's position into `starts`, and notes damage. */
template <bool RECORD>
DEVICE void skip_piece(const jpeg_tile *tile, uint32_t piece, skipper *at, uint32_t *starts)
{
    uint32_t end = piece_end(tile, piece);
    for (uint32_t from = piece * tile->piece_bits;;) {
        uint32_t marker = next_restart(tile, from, end);
        skip_until<RECORD>(tile, at, marker, starts);
        if (marker == end)
            return;
        if (RECORD) {
            close_interval(at, marker);
            if (at->sum.markers + 1 < tile->scan->interval_count &&
                *tile_byte(tile, marker / 8) % 8 != at->sum.markers % 8)
                at->damage |= DAMAGE_RESTART;
        }
        from = at->position = marker + 8;
        at->left = 64;
        at->phase = 0;
        at->sum = {at->sum.markers + 1, 0};
        if (RECORD) {
            open_interval(tile->scan, at);
            if (at->due > 0)
                starts[at->sum.units] = at->origin + from;
        }
    }
}

#endif
