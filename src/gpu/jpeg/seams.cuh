/* Joins the sectors of a scan by looking back.
 *
 * Each sector publishes a record: entered in this state, it leaves in that one, with this tally.
 * That is true whether or not the entry was right, so a record can be read at any time. Once the
 * records fit each other all the way back to a settled sector, the reader is settled too.
 *
 * Before that, a sector leaves hints in its record's place: the exits of the tracks that reach its
 * end. With them, the next sector has usually followed its true entry by the time that it is known.
 *
 * A record's bits, from the lowest: 31 tally | 15 entry | 15 exit | the three flags. */
#ifndef WPX_GPU_JPEG_SEAMS_CUH
#define WPX_GPU_JPEG_SEAMS_CUH

#include "gpu/jpeg/skip.cuh"

#define RECORD_PRESENT ((uint64_t)1 << 61)
#define RECORD_SETTLED ((uint64_t)1 << 62) /* the sector's sector_sum is written */
#define RECORD_LAST ((uint64_t)1 << 63)    /* the scan ends in this sector, or before it */

enum seam_verdict { SEAM_UNKNOWN, SEAM_SETTLED, SEAM_MOVED, SEAM_PAST_END };

/* What the sectors of one scan have published, by sector. */
struct seam_records {
    volatile uint64_t *records;
    volatile sector_sum *sums; /* from the scan's start through each sector */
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

/* Returns the previous sector's record, whose exit is the latest guess at this sector's first
 * state. */
DEVICE uint64_t load_hint(seam_records seams, uint32_t sector)
{
    return sector > 0 ? seams.records[sector - 1] : 0;
}

DEVICE void give_hint(seam_records seams, uint32_t sector, uint32_t exit)
{
    seams.records[sector] = make_record(0, 0, exit, false) & ~RECORD_PRESENT;
}

DEVICE sector_sum add_tally(sector_sum sum, uint32_t tally)
{
    uint32_t markers = tally >> TALLY_UNIT_BITS;
    return {sum.markers + markers, (markers ? 0 : sum.units) + (tally & TALLY_UNITS)};
}

/* Reads the records of the earlier sectors once, with one warp, and returns a verdict on `entry`.
 * SEAM_MOVED means that the previous sector's exit differs, and changes `entry` to it. SEAM_SETTLED
 * sets `before` to the sum of the earlier sectors. Lane 0 reads the nearest record. */
DEVICE seam_verdict look_back(seam_records seams, uint32_t sector, uint32_t *entry,
                              sector_sum *before)
{
    *before = {0, 0};
    uint32_t expected = *entry;
    for (int nearest = (int)sector - 1; nearest >= 0; nearest -= WARP) {
        int other = nearest - (int)lane_number();
        uint64_t record = other >= 0 ? seams.records[other] : 0;
        if (__ballot_sync(WHOLE_WARP, (record & RECORD_LAST) != 0))
            return SEAM_PAST_END;
        uint32_t present = __ballot_sync(WHOLE_WARP, (record & RECORD_PRESENT) != 0);
        uint32_t nearest_exit = __shfl_sync(WHOLE_WARP, record_exit(record), 0);
        if (nearest == (int)sector - 1 && present & 1 && nearest_exit != *entry) {
            *entry = nearest_exit;
            return SEAM_MOVED;
        }

        uint32_t settled = __ballot_sync(WHOLE_WARP, (record & RECORD_SETTLED) != 0);
        uint32_t needed = lanes_through_first(settled);
        uint32_t next_entry = __shfl_up_sync(WHOLE_WARP, record_entry(record), 1);
        bool fits = record_exit(record) == (lane_number() == 0 ? expected : next_entry);
        if (needed & ~(present & __ballot_sync(WHOLE_WARP, fits)))
            return SEAM_UNKNOWN;

        sector_sum sum = {0, 0};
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
    return sector == 0 ? SEAM_SETTLED : SEAM_UNKNOWN;
}

/* One warp publishes the sector's record and waits for a verdict, which it leaves in shared memory.
 * It waits only for sectors with earlier tickets. */
DEVICE void join_seam(const jpeg_sector *sector, seam_records seams, uint32_t entry, uint32_t tally)
{
    index_shared *shared = sector->shared;
    uint64_t record = make_record(tally, entry, shared->sector_exit, sector->is_last);
    if (lane_number() == 0)
        seams.records[sector->number] = record;
    sector_sum before;
    seam_verdict verdict;
    while ((verdict = look_back(seams, sector->number, &entry, &before)) == SEAM_UNKNOWN)
        __nanosleep(100);
    if (lane_number() > 0)
        return;
    if (verdict == SEAM_SETTLED) {
        sector_sum through = add_tally(before, tally);
        seams.sums[sector->number].markers = through.markers;
        seams.sums[sector->number].units = through.units;
        __threadfence();
        seams.records[sector->number] = record | RECORD_SETTLED;
    } else if (verdict == SEAM_PAST_END) {
        seams.records[sector->number] = record | RECORD_LAST;
    }
    shared->verdict = verdict;
    shared->sector_entry = entry;
    shared->before = before;
}

#endif
