/* Finds where each unit of a group starts in an AC scan. This is the only part that cannot be done
 * side by side, so it does as little as it can for each symbol: the lanes look up the code at each
 * of the next 512 bits, which fills the step table. The walk then takes one look-up for a symbol,
 * and one for its corrections.
 *
 * Runs count only a band's zeros. In a refining scan, each other coefficient has a correction bit
 * behind the symbol that passes it (G.1.2.3).
 *
 * Example. A scan refines coefficients 1 to 6, and a unit's 2, 3 and 6 are nonzero already. So it
 * has 3 zeros (1, 4 and 5), `open` is 3, and `others` holds 0, 2 and 2 for the first, second and
 * third zero. Let the code 0 mean a new coefficient, 10 a zero and then a new one, and 110 the end
 * of the band. With s for a sign and c for a correction, the unit is 10 s cc, 0 s, 110 c:
 *
 *   at  symbol  advance  length  target  plain  others[target]  next `at`
 *    0  10 s        2       3       2      3          2         3 + 2 = 5
 *    5  0 s         1       2       3      5          2         5 + 2 = 7
 *    7  110        64       3      67      8                    none: 67 is above `open`
 *
 * The walk reads no sign and no correction. The symbols take 8 bits, and a unit has a correction
 * for each nonzero coefficient wherever they fall, so the next unit starts at bit 8 + 3 = 11. */
#ifndef WPX_GPU_JPEG_PROGRESSIVE_WALK_CUH
#define WPX_GPU_JPEG_PROGRESSIVE_WALK_CUH

#include "gpu/jpeg/progressive/stream.cuh"

/* The advance of a step that ends any unit. With a length of 0, it marks a step that the step table
 * cannot give: a long code, a run of ended bands, or a bit past the step table's end. */
#define PAST_BAND 64

struct band_walk {
    uint32_t ended;       /* this many more units have no symbol */
    uint32_t table_start; /* the position of the step table's first bit */
};

/* What the walk needs of a lane's unit. */
struct unit_outline {
    uint32_t corrections, earlier; /* correction bits: the unit's, and the group's before it */
    uint32_t open;                 /* the unit ends once more zeros than this are passed */
};

struct unit_start {
    uint32_t position;
    bool has_symbols;
};

DEVICE bool ends_band(coded_symbol code)
{
    return code.size == 0 && code.run < 15;
}

/* Marks the steps past the step table's end as missing. A barrier must follow. */
DEVICE void close_step_table(scan_shared *shared)
{
    for (uint32_t i = STEP_TABLE_BITS + lane_number(); i < STEP_TABLE_BITS + LONGEST_STEP;
         i += WARP) {
        shared->advances[i] = PAST_BAND;
        shared->lengths[i] = 0;
    }
}

/* Looks up the step at each of the STEP_TABLE_BITS bits from `position` on. */
DEVICE void fill_step_table(scan_shared *shared, uint32_t position)
{
    __syncwarp(); /* all lanes have finished with the old steps */
    uint32_t entries[STEP_TABLE_BITS / WARP];
#pragma unroll
    for (uint32_t i = 0; i < STEP_TABLE_BITS / WARP; i++)
        entries[i] = shared->quick[bits_at(shared, position + i * WARP + lane_number()) >>
                                   (32 - AC_LOOKUP_BITS)];
#pragma unroll
    for (uint32_t i = 0; i < STEP_TABLE_BITS / WARP; i++) {
        coded_symbol code = symbol_of(entries[i], 0);
        bool ends = ends_band(code);
        shared->advances[i * WARP + lane_number()] = (uint8_t)(ends ? PAST_BAND : code.run + 1);
        shared->lengths[i * WARP + lane_number()] =
            (uint8_t)(ends && code.run > 0 ? 0 : code.length + code.size);
    }
    __syncwarp(); /* waits for the steps */
}

/* Returns how many bits a unit's symbols take, without its corrections. Faults are left to the lane
 * that decodes the unit. */
template <bool REFINES>
DEVICE uint32_t walk_unit(scan_shared *shared, band_walk *walk, uint32_t unit, uint32_t start,
                          uint32_t open)
{
    const uint8_t *passed_others = shared->others[unit];
    /* `plain` and `at` count from the step table's start; `plain` leaves the unit's corrections
     * out. */
    uint32_t plain = start - walk->table_start, at = plain, passed = 0;
    for (;;) {
        if (at >= STEP_TABLE_BITS) {
            fill_step_table(shared, walk->table_start += at);
            plain -= at;
            at = 0;
        }
        uint32_t length;
#pragma unroll 4
        for (;;) {
            uint32_t target = passed + shared->advances[at];
            length = shared->lengths[at];
            /* The load is volatile, so that it is issued before the branch. */
            uint32_t others = REFINES ? ((const volatile uint8_t *)passed_others)[target] : 0;
            plain += length;
            if (target > open)
                break;
            passed = target;
            at = plain + others;
        }
        if (LIKELY(length > 0))
            break;
        if (at >= STEP_TABLE_BITS)
            continue;
        coded_symbol code = code_at<AC_LOOKUP_BITS>(shared, walk->table_start + at, 0);
        plain += code.length + (ends_band(code) ? code.run : code.size);
        if (ends_band(code))
            walk->ended = (1U << code.run) + __funnelshift_l(code.after, 0, code.run) - 1;
        passed += code.run + 1;
        if (ends_band(code) || passed > open)
            break;
        at = plain + (REFINES ? passed_others[passed] : 0);
    }
    return walk->table_start + plain - start;
}

/* Walks up to `count` units, as far as the ring reaches, and returns how many. Each lane gets its
 * unit's `start`. */
template <bool REFINES>
DEVICE uint32_t walk_group(scan_stream *stream, band_walk *walk, unit_outline own, uint32_t count,
                           unit_start *start)
{
    uint32_t plain = stream->position, unit = 0, packed = own.earlier << 8 | own.open;
    *start = {plain + own.earlier, false};
    for (;; unit++) {
        uint32_t skipped = min(walk->ended, count - unit);
        walk->ended -= skipped;
        unit += skipped;
        uint32_t outline = REFINES ? __shfl_sync(WHOLE_WARP, packed, unit) : packed;
        uint32_t position = plain + (outline >> 8);
        if (unit == count || (!stream->stopped && stream->filled - position < WALK_MARGIN_BITS))
            break;
        plain += walk_unit<REFINES>(stream->shared, walk, unit, position, outline & 255);
        start->has_symbols |= lane_number() == unit;
        start->position = lane_number() > unit ? plain + own.earlier : start->position;
    }
    stream->position = plain + __shfl_sync(WHOLE_WARP, own.earlier + own.corrections, unit - 1);
    return unit;
}

#endif
