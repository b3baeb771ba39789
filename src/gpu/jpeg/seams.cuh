/* Joins the tiles of a scan by looking back.
 *
 * Each tile publishes a record: entered in this state, it leaves in that one, with this tally.
 * That is true whether or not the entry was right, so a record can be read at any time. Once the
 * records fit each other all the way back to a settled tile, the reader is settled too.
 *
 * Before that, a tile leaves hints in its record's place: the exits of the tracks that reach its
 * end. With them, the next tile has usually followed its true entry by the time that it is known.
 *
 * A record's bits, from the lowest: 31 tally | 15 entry | 15 exit | the three flags. */
#ifndef WPX_GPU_JPEG_SEAMS_CUH
#define WPX_GPU_JPEG_SEAMS_CUH

#include "gpu/jpeg/skip.cuh"

#define RECORD_PRESENT ((uint64_t)1 << 61)
#define RECORD_SETTLED ((uint64_t)1 << 62) /* the tile's tile_sum is written */
#define RECORD_LAST ((uint64_t)1 << 63)    /* the scan ends in this tile, or before it */

enum seam_verdict { SEAM_UNKNOWN, SEAM_SETTLED, SEAM_MOVED, SEAM_PAST_END };

/* What the tiles of one scan have published, by tile. */
struct seam_records {
    volatile uint64_t *records;
    volatile tile_sum *sums; /* from the scan's start through each tile */
};

DEVICE uint64_t make_record(uint32_t tally, uint32_t entry, uint32_t exit, bool last)
{
    return tally | (uint64_t)entry << 31 | (uint64_t)exit << 46 | RECORD_PRESENT |
           (last ? RECORD_LAST : 0);
}

DEVICE uint32_t record_entry(uint64_t record)
{
    return (uint32_t)(record >> 31) & 0x7fff;
}

DEVICE uint32_t record_exit(uint64_t record)
{
    return (uint32_t)(record >> 46) & 0x7fff;
}

/* Returns the previous tile's record, whose exit is the latest guess at this tile's first state. */
DEVICE uint64_t load_hint(seam_records seams, uint32_t tile)
{
    return tile > 0 ? seams.records[tile - 1] : 0;
}

DEVICE void give_hint(seam_records seams, uint32_t tile, uint32_t exit)
{
    seams.records[tile] = make_record(0, 0, exit, false) & ~RECORD_PRESENT;
}

DEVICE tile_sum add_tally(tile_sum sum, uint32_t tally)
{
    uint32_t markers = tally >> TALLY_UNIT_BITS;
    return {sum.markers + markers, (markers ? 0 : sum.units) + (tally & TALLY_UNITS)};
}

/* Reads the records of the earlier tiles once, with one warp, and returns a verdict on `entry`.
 * SEAM_MOVED means that the previous tile's exit differs, and changes `entry` to it. SEAM_SETTLED
 * sets `before` to the sum of the earlier tiles. Lane 0 reads the nearest record. */
DEVICE seam_verdict look_back(seam_records seams, uint32_t tile, uint32_t *entry, tile_sum *before)
{
    *before = {0, 0};
    uint32_t expected = *entry;
    for (int nearest = (int)tile - 1; nearest >= 0; nearest -= WARP) {
        int other = nearest - (int)lane_number();
        uint64_t record = other >= 0 ? seams.records[other] : 0;
        if (__ballot_sync(WHOLE_WARP, (record & RECORD_LAST) != 0))
            return SEAM_PAST_END;
        uint32_t present = __ballot_sync(WHOLE_WARP, (record & RECORD_PRESENT) != 0);
        uint32_t nearest_exit = __shfl_sync(WHOLE_WARP, record_exit(record), 0);
        if (nearest == (int)tile - 1 && present & 1 && nearest_exit != *entry) {
            *entry = nearest_exit;
            return SEAM_MOVED;
        }

        uint32_t settled = __ballot_sync(WHOLE_WARP, (record & RECORD_SETTLED) != 0);
        uint32_t needed = lanes_through_first(settled);
        uint32_t next_entry = __shfl_up_sync(WHOLE_WARP, record_entry(record), 1);
        bool fits = record_exit(record) == (lane_number() == 0 ? expected : next_entry);
        if (needed & ~(present & __ballot_sync(WHOLE_WARP, fits)))
            return SEAM_UNKNOWN;

        tile_sum sum = {0, 0};
        if (needed >> lane_number() & 1) {
            sum = add_tally(sum, (uint32_t)record & 0x7fffffff);
            if (record & RECORD_SETTLED) {
                __threadfence();
                sum = {seams.sums[other].markers, seams.sums[other].units};
            }
        }
        uint32_t counted = lanes_through_first(__ballot_sync(WHOLE_WARP, sum.markers > 0));
        uint32_t units = warp_sum(counted >> lane_number() & 1 ? sum.units : 0);
        if (before->markers == 0)
            before->units += units;
        before->markers += warp_sum(sum.markers);
        if (settled)
            return SEAM_SETTLED;
        expected = __shfl_sync(WHOLE_WARP, record_entry(record), WARP - 1);
    }
    return tile == 0 ? SEAM_SETTLED : SEAM_UNKNOWN;
}

/* One warp publishes the tile's record and waits for a verdict, which it leaves in shared memory.
 * It waits only for tiles with earlier tickets. */
DEVICE void join_seam(const jpeg_tile *tile, seam_records seams, uint32_t entry, uint32_t tally)
{
    index_shared *shared = tile->shared;
    uint64_t record = make_record(tally, entry, shared->tile_exit, tile->is_last);
    if (lane_number() == 0)
        seams.records[tile->number] = record;
    tile_sum before;
    seam_verdict verdict;
    while ((verdict = look_back(seams, tile->number, &entry, &before)) == SEAM_UNKNOWN)
        __nanosleep(100);
    if (lane_number() > 0)
        return;
    if (verdict == SEAM_SETTLED) {
        tile_sum through = add_tally(before, tally);
        seams.sums[tile->number].markers = through.markers;
        seams.sums[tile->number].units = through.units;
        __threadfence();
        seams.records[tile->number] = record | RECORD_SETTLED;
    } else if (verdict == SEAM_PAST_END) {
        seams.records[tile->number] = record | RECORD_LAST;
    }
    shared->verdict = verdict;
    shared->tile_entry = entry;
    shared->before = before;
}

#endif
