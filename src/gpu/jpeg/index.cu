/* Unstuffs the entropy-coded data and finds the bit at which each unit starts.
 * Grid:   a block for each sector of each scan, in ticket order.
 * Block:  keeps its sector and the scan's skip tables in shared memory. Sole writer of the sector's
 *         slot, and of the starts of the units whose predecessors end in it.
 * Thread: a subsequence of the sector; while converging, whichever subsequence the queue hands it.
 * Trusts: the jobs. The data may be anything: a start is written only for a unit that is due, and
 *         always lies within the sector's slot. */
#include "gpu/jpeg/converge.cuh"
#include "gpu/jpeg/seams.cuh"

/* Subsequences are an odd number of words, so that the threads of a warp start in different
 * banks. */
#define SMALLEST_SUBSEQUENCE_WORDS 5U

static_assert(INDEX_THREADS * sizeof(uint4) == DC_TABLE_BYTES, "a thread copies one vector of it");

/* Sets up shared memory, unstuffs the sector into it and into its slot, and cuts it into
 * subsequences. */
DEVICE void load_sector(const jpeg_args *args, jpeg_sector *sector)
{
    index_shared *shared = sector->shared;
    const scan_job *scan = sector->scan;
    sector->skip = (uint8_t *)shared + INDEX_FIXED_SHARED_BYTES;
    sector->low_byte = min(scan->period, 1U); /* always 1 */
    sector->high_byte = opaque(sector->low_byte << 24);
    sector->first_index = opaque(shared_address(sector->skip) / 4);
    sector->first_top = opaque(sector->first_index + (uint32_t)(TOP_ENTRY - TOP_PREFIX));
    sector->ac_tables = scan->lookup_count * DC_TABLE_BYTES;
    sector->words = (uint32_t *)(sector->skip + (size_t)3 * sector->ac_tables);
    sector->marks = sector->words + (scan->sector_bytes + STUFFED_OVERLAP) / 4;

    for (size_t i = 0; i < scan->lookup_count; i++) {
        const huffman_lookup *lookup = &args->lookups[scan->lookups[i]];
        uint4 dc = ((const uint4 *)lookup->skip_dc)[threadIdx.x];
        uint4 ac = ((const uint4 *)lookup->skip_ac)[threadIdx.x];
        uint4 top = ((const uint4 *)lookup->skip_ac)[INDEX_THREADS + threadIdx.x];
        uint4 *ac_table = (uint4 *)(sector->skip + sector->ac_tables + 2 * i * DC_TABLE_BYTES);
        ((uint4 *)(sector->skip + i * DC_TABLE_BYTES))[threadIdx.x] = dc;
        ac_table[threadIdx.x] = ac;
        ac_table[INDEX_THREADS + threadIdx.x] = top;
    }
    for (uint32_t i = threadIdx.x; scan->interval_count > 1 && i * 32 < scan->sector_bytes;
         i += INDEX_THREADS)
        sector->marks[i] = 0;
    /* Unused runs get an entry and an exit that are no state and differ, so they lead nowhere. */
    *(uint4 *)shared->entries[threadIdx.x] = make_uint4(~0U, ~0U, ~0U, ~0U);
    *(uint4 *)shared->exits[threadIdx.x] =
        make_uint4(0x80008000, 0x80008000, 0x80008000, 0x80008000);
    if (threadIdx.x == 0) {
        shared->end = NO_END;
        shared->has_restarts = shared->queued[0] = shared->queued[1] = 0;
    }
    /* unstuff has a barrier before it first uses what was cleared above. */
    uint32_t filled = unstuff(sector, args->memory + scan->data);
    __syncthreads(); /* waits for the bytes, their length and the marks */

    uint32_t length = min(shared->length, shared->end);
    uint32_t kept = length / 16 * 16 + UNSTUFFED_OVERLAP + (length % 16 ? 16 : 0);
    for (uint32_t i = filled + threadIdx.x; i < kept; i += INDEX_THREADS)
        *sector_byte(sector, i) = 0;
    __syncthreads(); /* waits for the zeros */
    size_t slot = (size_t)sector->number * (scan->sector_bytes + UNSTUFFED_OVERLAP);
    block_copy(args->memory + scan->slots + slot, sector->words, kept, INDEX_THREADS);

    uint32_t subsequence_words = (length + 4 * INDEX_THREADS - 1) / (4 * INDEX_THREADS);
    sector->bit_count = length * 8;
    sector->subsequence_bits = max(subsequence_words | 1, SMALLEST_SUBSEQUENCE_WORDS) * 32;
    sector->subsequence_count =
        max((sector->bit_count + sector->subsequence_bits - 1) / sector->subsequence_bits, 1U);
    sector->has_restarts = shared->has_restarts;
    sector->is_last = shared->end != NO_END;
}

/* Skips through this thread's subsequence from its true state, writes its units' starts, and
 * reports damage. `before` is the sum from the scan's start up to the subsequence. */
DEVICE void record_starts(const jpeg_args *args, const jpeg_sector *sector, sector_sum before)
{
    const scan_job *scan = sector->scan;
    uint32_t *starts = (uint32_t *)(args->memory + scan->starts), subsequence = threadIdx.x;
    skipper at = enter_subsequence(sector, subsequence, sector->shared->path[subsequence]);
    at.sum = before;
    at.origin = 1 + sector->number * (scan->sector_bytes + UNSTUFFED_OVERLAP) * 8;
    open_interval(scan, &at);
    if (sector->number == 0 && subsequence == 0)
        starts[0] = at.origin;
    skip_subsequence<true>(sector, subsequence, &at, starts);
    if (sector->is_last && subsequence == sector->subsequence_count - 1) {
        close_interval(&at, sector->bit_count);
        if (at.sum.markers + 1 < scan->interval_count)
            at.damage |= DAMAGE_SHORT;
    }
    if (at.damage)
        atomicOr(&args->damage[scan->image], at.damage);
}

KERNEL(INDEX_THREADS, 4) jpeg_index(jpeg_args args)
{
    jpeg_sector sector;
    index_shared *shared = sector.shared = (index_shared *)shared_memory();
    uint32_t ticket = take_ticket(&args.tickets[0], &shared->ticket);
    const scan_job *scan = sector.scan = &args.scans[args.scan_of_sector[ticket]];
    sector.lookups = args.lookups;
    sector.number = ticket - scan->first_sector;
    sector.period = scan->period;
    sector.turn = 32 % (2 * sector.period);
    sector.pattern = advance_pattern(scan->pattern, sector.turn,
                                     (sector.period - 1) * (DC_TABLE_SHIFT / 2) % sector.period);
    sector.per_period = (1U << 31) / sector.period + 1;
    load_sector(&args, &sector);

    subsequence_owner owner = {0, 0, 0};
    seam_records seams = {args.sector_records + scan->first_sector,
                          args.sector_sums + scan->first_sector};
    bool has_subsequence = threadIdx.x < sector.subsequence_count;
    for (;; owner.sector_entry = shared->sector_entry) {
        uint32_t run = converge(&sector, &owner, seams);
        if (threadIdx.x == sector.subsequence_count - 1)
            shared->sector_exit = shared->exits[threadIdx.x][run];
        scan_result tallies = block_scan<join_tallies, INDEX_WARPS>(
            has_subsequence ? widen_tally(shared->tallies[threadIdx.x][run]) : 0,
            shared->totals[0]);
        if (warp_number() == 0)
            join_seam(&sector, seams, __shfl_sync(WHOLE_WARP, owner.sector_entry, 0),
                      tallies.total);
        __syncthreads(); /* waits for the verdict */
        if (shared->verdict == SEAM_SETTLED && has_subsequence)
            record_starts(&args, &sector, add_tally(shared->before, tallies.before));
        if (shared->verdict != SEAM_MOVED)
            return;
    }
}
