/* Skips through one subsequence of a sector, from a given state to the state at its end. Skipping
 * counts bits, coefficients and units, and decodes no value.
 *
 * A state is all that a decoder knows at the start of a subsequence, in 15 bits, from the lowest:
 *   5: how far the last step ran into it | 6: coefficients done | 4: phase in the pattern
 * State 0 is thus the start of an MCU.
 *
 * A tally counts a stretch of data. Its high bits hold the restart markers, and its low bits the
 * units completed since the last marker. */
#ifndef WPX_GPU_JPEG_SKIP_CUH
#define WPX_GPU_JPEG_SKIP_CUH

#include "gpu/jpeg/huffman.cuh"
#include "gpu/jpeg/sector.cuh"

#define NO_STATE 0xffffU
#define SUBSEQUENCE_UNIT_BITS 9 /* a subsequence keeps its tallies in 16 bits */
#define TALLY_UNIT_BITS 17
#define TALLY_UNITS ((1U << TALLY_UNIT_BITS) - 1)
static_assert((LARGEST_SECTOR / INDEX_THREADS + 8) * 8 / 2 < 1 << SUBSEQUENCE_UNIT_BITS,
              "a unit takes two bits or more");
static_assert(LARGEST_SECTOR * 8 / 2 < TALLY_UNITS, "likewise");
static_assert(LARGEST_SECTOR / 2 < 1 << (31 - TALLY_UNIT_BITS), "a marker takes two bytes");

DEVICE uint32_t make_state(uint32_t overrun, uint32_t coefficient, uint32_t phase)
{
    return overrun | coefficient << 5 | phase << 11;
}

DEVICE uint32_t widen_tally(uint32_t of_subsequence)
{
    return of_subsequence >> SUBSEQUENCE_UNIT_BITS << TALLY_UNIT_BITS |
           of_subsequence % (1U << SUBSEQUENCE_UNIT_BITS);
}

DEVICE uint32_t join_tallies(uint32_t earlier, uint32_t later)
{
    return (later > TALLY_UNITS ? earlier & ~TALLY_UNITS : earlier) + later;
}

/* A decoder's place in a sector, between calls of skip_until. */
struct skipper {
    uint32_t position; /* in bits */
    int left;          /* coefficients to go in this unit */
    uint32_t phase;
    sector_sum sum;

    /* These three are used only while starts are recorded. sum.units then counts from the scan's
     * start. */
    uint32_t due;    /* the unit at which this restart interval ends */
    uint32_t origin; /* what `starts` holds for the sector's first bit */
    uint32_t damage;
};

DEVICE skipper enter_subsequence(const jpeg_sector *sector, uint32_t subsequence, uint32_t state)
{
    skipper at = {};
    at.position = subsequence * sector->subsequence_bits + state % 32;
    at.left = 64 - (int)(state >> 5 & 63);
    at.phase = state >> 11;
    return at;
}

DEVICE uint32_t subsequence_end(const jpeg_sector *sector, uint32_t subsequence)
{
    return min((subsequence + 1) * sector->subsequence_bits, sector->bit_count);
}

DEVICE uint32_t exit_state(const jpeg_sector *sector, uint32_t subsequence, const skipper *at)
{

    return make_state(at->position - subsequence_end(sector, subsequence),
                      (uint32_t)(64 - at->left), at->phase);
}

/* A sector's pattern starts this many bits up, so that a mask turns it into a table's offset. */
#define DC_TABLE_SHIFT 12
#define DC_TABLE_BYTES (1U << DC_TABLE_SHIFT)

/* Rotates the pattern by `units`: either one, or fewer than the period. The bits that come in at
 * the top are copied from bit `turn` on, where the pattern has the same phase. For 4:2:0, the units
 * use the tables 0 0 0 0 1 1, the period is 6, and `turn` is 32 % 12 = 8. */
DEVICE uint32_t advance_pattern(uint32_t pattern, uint32_t turn, uint32_t units)
{
    return __funnelshift_r(pattern, pattern >> turn, 2 * units);
}

/* The state of skip_until's loop. Each look-up needs the result of the one before, and a warp waits
 * for that chain. So the chain has no branch, and no work that could be done beside it. Shifts,
 * logic and comparisons share a pipe that takes a warp only in every other cycle, so the loop
 * multiplies where it can. */
struct stepper {
    uint32_t position, bits; /* `bits` are the 32 from `position` on */
    uint32_t second, third;  /* the words after the one that `position` is in */
    uint32_t third_address;
    int last; /* the last coefficient that is done, or -1 */
    uint32_t units;
    uint32_t pattern, next_dc; /* the next unit's phase of the pattern, and its DC table */
    uint32_t ac;               /* this unit's AC table; it and next_dc are offsets */
};

/* Selects the AC table of the unit that begins, and the DC table of the one after it. */
DEVICE void begin_unit(const jpeg_sector *sector, stepper *at)
{
    at->ac = sector->ac_tables + 2 * at->next_dc;
    at->pattern = advance_pattern(at->pattern, sector->turn, 1);
    at->next_dc = at->pattern & 3 * DC_TABLE_BYTES;
}

/* Returns the shared address of the skip entry for `bits`. The entry is 0 for a long DC code. */
DEVICE uint32_t dc_address(const jpeg_sector *sector, uint32_t table, uint32_t bits)
{
    return opaque(table + 4 * opaque(sector->first_index + (bits >> (32 - LOOKUP_BITS))));
}

/* Returns the shared address of the skip entry for `bits`. The table is indexed by the first 10
 * bits below TOP_ENTRY (1,008), and by all 16 from there on. The larger index is always the right
 * one, so no branch is needed: for 0xff82, they are 1,022 and 1,008 + 898 = 1,906. The entry is 0
 * for the rare long code below the highest prefixes. */
DEVICE uint32_t ac_address(const jpeg_sector *sector, uint32_t table, uint32_t bits)
{
    int index = (int)opaque(sector->first_index + (bits >> (32 - LOOKUP_BITS)));
    return opaque(table + 4 * (uint32_t)max(index, (int)opaque(sector->first_top + (bits >> 16))));
}

/* Returns the skip entry with which the inner loop starts. With `rare`, the table has given 0, and
 * the long code is looked up in global memory. */
DEVICE uint32_t first_entry(const jpeg_sector *sector, const stepper *at, bool rare)
{
    uint32_t dc = (at->ac - sector->ac_tables) / 2;
    bool is_dc = at->last < 0;
    if (!rare)
        return shared_word(is_dc ? dc_address(sector, dc, at->bits)
                                 : ac_address(sector, at->ac, at->bits));
    const huffman_lookup *lookup = &sector->lookups[sector->scan->lookups[dc / DC_TABLE_BYTES]];
    return skip_of_code(long_code(lookup, is_dc ? HUFFMAN_DC : HUFFMAN_AC, at->bits));
}

/* Takes the entry's long step, or its short one if the long one would overrun the unit. Tells
 * whether the unit has ended. The entry 0 changes nothing.
 *
 * The long step is wrong if the unit is full before its last symbol. `last` plus the advance is
 * then 64 to 127 without an end of block, and 192 to 255 with one. A right step gives at most 63,
 * or 128 to 191. So the bit of 64 tells them apart. */
DEVICE bool take_step(const jpeg_sector *sector, stepper *at, uint32_t entry)
{
    uint32_t after = __funnelshift_l(at->third, at->second, at->position), before = at->position;
    if (__dp4a(entry, sector->high_byte, (uint32_t)at->last) & 64)
        entry = __byte_perm(entry, 0, 0x2211);
    at->bits = __funnelshift_l(after, at->bits, entry);
    at->position = __dp4a(entry, sector->low_byte, before);
    at->last = (int)__dp4a(entry, sector->high_byte, (uint32_t)at->last);
    if ((at->position ^ before) & 32) {
        at->second = shared_word(at->third_address);
        at->third = shared_word(at->third_address + 4);
        at->third_address = opaque(at->third_address) + 4;
    }
    return at->last >= 63;
}

/* Steps on until the position is `limit` or more. Every step takes at least one bit, so the loop
 * ends. With RECORD, it writes each new unit's position into `starts`.
 *
 * Example. The unit in huffman.cuh, 01111 0101 11001 1010, has four symbols and takes two look-ups.
 * A step is written as (bits, advance):
 *
 *   position  last  table  next 10 bits  long step  short step  last + long advance
 *       0      -1    DC    0111101011    (9, 2)     (5, 1)        1
 *       9       1    AC    110011010x    (9, 131)   (5, 2)      132: 63 or more, so the unit ends
 *      18      -1    the next unit's DC table
 *
 * Had `last` been 61 at position 9, then 11001 would fill the unit, and 1010 would be no end of
 * block but the next unit's first bits. The sum 61 + 131 = 192 has the bit of 64, so take_step
 * takes the short step, to position 14 and `last` 63.
 *
 * Each pass computes both the AC address and the next unit's DC address, and selects one, so lanes
 * at different places in their units run the same instructions. An entry of 0 makes `bound` 0: the
 * one test for the limit also leaves the inner loop for a rare code. */
template <bool RECORD>
DEVICE void skip_until(const jpeg_sector *sector, skipper *from, uint32_t limit, uint32_t *starts)
{
    const uint32_t *word = &sector->words[from->position / 32];
    stepper at = {from->position,
                  __funnelshift_l(word[1], word[0], from->position),
                  word[1],
                  word[2],
                  shared_address(&word[2]),
                  63 - from->left,
                  from->sum.units,
                  advance_pattern(sector->pattern, sector->turn, from->phase)};
    at.next_dc = at.pattern & 3 * DC_TABLE_BYTES;
    begin_unit(sector, &at);
    for (bool rare = false; opaque(at.position) < limit; rare = true) {
        uint32_t entry = first_entry(sector, &at, rare), bound;
        do {
            bool ended = take_step(sector, &at, entry);
            bound = opaque(min(limit, entry)); /* every entry but 0 is above the limit */
            uint32_t ac = ac_address(sector, at.ac, at.bits);
            uint32_t dc = dc_address(sector, at.next_dc, at.bits);
            entry = shared_word(ended ? dc : ac);
            if (ended) {
                at.last = -1;
                at.units++;
                begin_unit(sector, &at);
            }
            if (RECORD && ended && at.units < from->due)
                starts[at.units] = from->origin + at.position;
        } while (at.position < bound);
    }
    uint32_t phase = from->phase + at.units - from->sum.units;
    from->phase = phase - __umulhi(2 * phase, sector->per_period) * sector->period;
    from->position = at.position;
    from->left = 63 - at.last;
    from->sum.units = at.units;
}

/* Begins a restart interval: sets `due`, and makes sum.units count from the scan's start. Units
 * beyond those that are due come from padding or junk, and are not recorded. */
DEVICE void open_interval(const scan_job *scan, skipper *at)
{
    bool real = at->sum.markers < scan->interval_count;
    uint32_t first = real ? at->sum.markers * scan->interval_units : 0;
    at->sum.units += first;
    at->due = real ? min(first + scan->interval_units, scan->unit_count) : 0;
}

/* Notes damage if the interval that ends at bit `marker` has too few units. A unit that ran into
 * the marker is not complete. */
DEVICE void close_interval(skipper *at, uint32_t marker)
{
    uint32_t cut = at->position > marker && at->left == 64;
    if (at->due > 0 && at->sum.units < at->due + cut)
        at->damage |= DAMAGE_SHORT;
}

/* Skips to the end of a subsequence, through its restart markers. With RECORD, it writes each
 * unit's position into `starts`, and notes damage. */
template <bool RECORD>
DEVICE void skip_subsequence(const jpeg_sector *sector, uint32_t subsequence, skipper *at,
                             uint32_t *starts)
{
    uint32_t end = subsequence_end(sector, subsequence);
    for (uint32_t from = subsequence * sector->subsequence_bits;;) {
        uint32_t marker = next_restart(sector, from, end);
        skip_until<RECORD>(sector, at, marker, starts);
        if (marker == end)
            return;
        if (RECORD) {
            close_interval(at, marker);
            if (at->sum.markers + 1 < sector->scan->interval_count &&
                *sector_byte(sector, marker / 8) % 8 != at->sum.markers % 8)
                at->damage |= DAMAGE_RESTART;
        }
        from = at->position = marker + 8;
        at->left = 64;
        at->phase = 0;
        at->sum = {at->sum.markers + 1, 0};
        if (RECORD) {
            open_interval(sector->scan, at);
            if (at->due > 0)
                starts[at->sum.units] = at->origin + from;
        }
    }
}

#endif
