/* Finds the state at the start of every subsequence of a sector, from a guess at the sector's
 * start.
 *
 * A Huffman decoder that starts in a wrong state soon falls into step (Weissenberger and Schmidt,
 * arXiv 2111.09219). So a track, which is one such decoder, starts on a guess in every subsequence,
 * and moves on by one subsequence a round. Its pass through one subsequence is a run. Each
 * subsequence remembers the entry and exit states of its last few runs, and a track ends where it
 * meets one of those entries. The true path is then put together from the runs.
 *
 * Example. The 18-bit unit in huffman.cuh is repeated, and cut into subsequences of 12 bits (real
 * ones have 160 or more). A state is (bits into the subsequence, coefficients done), and * marks
 * true runs:
 *
 *   round  subsequence 0     subsequence 1     subsequence 2     subsequence 3
 *     1    (0,0) -> (6,0) *  (0,0) -> (3,6)    (0,0) -> (5,2)    (0,0) -> (6,0) *
 *     2                      (6,0) -> (3,2) *  (3,6) -> (0,0)    (5,2) -> (2,5)
 *     3                                        (3,2) -> (0,0) *
 *
 * The track from subsequence 1 starts wrong, and leaves subsequence 2 in the true state (0,0): it
 * has fallen into step. Subsequence 3 has a run from (0,0) already, so that track ends, and the
 * true one after it. trace_path then links each exit to the next subsequence's run with that entry,
 * in one scan.
 *
 * Remembering matters: the path is whole once any earlier track has fallen into step at each
 * subsequence, not only once all have. On photographs that is 8,000 bits at worst, against 47,000.
 *
 * Flat or periodic areas never fall into step; periods.cuh makes better guesses for them. Like any
 * guess, those are then checked, so no result depends on them. */
#ifndef WPX_GPU_JPEG_CONVERGE_CUH
#define WPX_GPU_JPEG_CONVERGE_CUH

#include "gpu/jpeg/periods.cuh"
#include "gpu/jpeg/seams.cuh"

/* Tracing the path takes about as long as half a round of the smallest subsequences. */
#define ROUNDS_PER_TRACE 4
/* For this many rounds, tracks go on from one sector into the next, and no path is traced. */
#define ROUNDS_OF_HINTS 8

/* A subsequence remembers runs 0 to 6, and this number stands for none. */
#define NO_RUN 7U

DEVICE uint32_t half_of(uint4 halves, uint32_t index)
{
    uint32_t words[4] = {halves.x, halves.y, halves.z, halves.w};
    return words[index / 2] >> 16 * (index % 2) & 0xffff;
}

/* Returns the run of a subsequence that was entered in `state`, or NO_RUN. */
DEVICE uint32_t find_run(uint4 entries, uint32_t state)
{
    uint32_t found = NO_RUN;
#pragma unroll
    for (uint32_t run = 0; run < NO_RUN; run++)
        found = half_of(entries, run) == state ? run : found;
    return found;
}

/* Links say for each run of one subsequence, a nibble each, which run of a later subsequence it
 * leads to. They are stored XORed with these, so that 0 is the links that change nothing. */
#define SAME_LINKS 0x76543210U

DEVICE uint32_t join_links(uint32_t earlier, uint32_t later)
{
    earlier ^= SAME_LINKS;
    later ^= SAME_LINKS;
    /* Spread to a byte each, `later` is a table that the nibbles of `earlier` select from. */
    uint32_t even = later & 0x07070707, odd = later >> 4 & 0x07070707;
    uint32_t low = __byte_perm(even, odd, 0x5140), high = __byte_perm(even, odd, 0x7362);
    uint32_t first = __byte_perm(low, high, earlier), last = __byte_perm(low, high, earlier >> 16);
    return __byte_perm(first | first >> 4, last | last >> 4, 0x6420) ^ SAME_LINKS;
}

/* Returns the links from the runs of the previous subsequence to those of this thread's. For the
 * first subsequence, they all lead to the run from `sector_entry`. */
DEVICE uint32_t links_into_subsequence(const jpeg_sector *sector, uint32_t sector_entry)
{
    uint32_t subsequence = threadIdx.x;
    if (subsequence >= sector->subsequence_count)
        return 0;
    uint4 entries = *(const uint4 *)sector->shared->entries[subsequence];
    uint4 exits = *(const uint4 *)sector->shared->exits[max(subsequence, 1U) - 1];
    uint32_t links = NO_RUN << 4 * NO_RUN;
#pragma unroll
    for (uint32_t run = 0; run < NO_RUN; run++)
        links |= find_run(entries, subsequence == 0 ? sector_entry : half_of(exits, run))
                 << 4 * run;
    return links ^ SAME_LINKS;
}

/* Follows the true path as far as the runs reach, and leaves its states in `path`, up to and
 * including the subsequence `gap`, which has no run for its state (or is subsequence_count).
 * Returns this thread's run on the path. */
DEVICE uint32_t trace_path(const jpeg_sector *sector, uint32_t sector_entry)
{
    index_shared *shared = sector->shared;
    uint32_t subsequence = threadIdx.x, links = links_into_subsequence(sector, sector_entry);
    uint32_t before = block_scan<join_links, INDEX_WARPS>(links, shared->totals[1]).before % 8;
    uint32_t run = (links ^ SAME_LINKS) >> 4 * before & 7;
    if (subsequence < sector->subsequence_count && before != NO_RUN) {
        shared->path[subsequence] =
            subsequence == 0 ? (uint16_t)sector_entry : shared->exits[subsequence - 1][before];
        if (run == NO_RUN || subsequence + 1 == sector->subsequence_count)
            shared->gap = run == NO_RUN ? subsequence : subsequence + 1;
    }
    if (subsequence == 0)
        shared->period = NO_PERIOD;
    __syncthreads(); /* waits for the path and the gap */
    return run;
}

/* Runs the queued subsequences, side by side in the first threads, and offers their exits on. */
DEVICE void run_queue(const jpeg_sector *sector, uint32_t queued, seam_records seams, bool hinting)
{
    if (threadIdx.x >= queued)
        return;
    index_shared *shared = sector->shared;
    uint32_t subsequence = shared->queue[threadIdx.x] / 8, run = shared->queue[threadIdx.x] % 8;
    skipper at = enter_subsequence(sector, subsequence, shared->entries[subsequence][run]);
    skip_subsequence<false>(sector, subsequence, &at, NULL);
    shared->offers[subsequence + 1] = shared->exits[subsequence][run] =
        (uint16_t)exit_state(sector, subsequence, &at);
    shared->tallies[subsequence][run] =
        (uint16_t)(at.sum.markers << SUBSEQUENCE_UNIT_BITS | at.sum.units);
    if (hinting && subsequence + 1 == sector->subsequence_count)
        give_hint(seams, sector->number, exit_state(sector, subsequence, &at));
}

/* What a thread keeps between calls of converge. */
struct subsequence_owner {
    uint32_t oldest_run; /* the run to replace next: a later track is likelier to be right */
    uint32_t round;
    uint32_t sector_entry; /* the first thread's best guess */
};

/* Runs rounds until the path through the sector is whole, and returns this thread's run on it. The
 * path starts from the sector_entry that is left in the first thread's `owner`. The whole block
 * calls this. */
DEVICE uint32_t converge(const jpeg_sector *sector, subsequence_owner *owner, seam_records seams)
{
    index_shared *shared = sector->shared;
    uint32_t subsequence = threadIdx.x;
    bool is_first = owner->round == 0;
    uint32_t next_trace = is_first ? ROUNDS_OF_HINTS + ROUNDS_PER_TRACE : ROUNDS_PER_TRACE;
    uint32_t offer = subsequence == 0 ? owner->sector_entry : is_first ? 0 : NO_STATE;
    for (uint32_t rounds = 1;; rounds++) {
        uint32_t *queued = &shared->queued[++owner->round % 2];
        if (offer != NO_STATE && subsequence < sector->subsequence_count &&
            find_run(*(const uint4 *)shared->entries[subsequence], offer) == NO_RUN) {
            shared->entries[subsequence][owner->oldest_run] = (uint16_t)offer;
            shared->queue[atomicAdd(queued, 1U)] = (uint16_t)(subsequence * 8 + owner->oldest_run);
            owner->oldest_run = owner->oldest_run + 1 < NO_RUN ? owner->oldest_run + 1 : 0;
        }
        shared->offers[subsequence] = NO_STATE;
        if (subsequence == 0)
            shared->queued[(owner->round + 1) % 2] = 0;
        __syncthreads(); /* waits for the queue */

        uint32_t count = *queued;
        bool hinting = is_first && rounds <= ROUNDS_OF_HINTS, listens = hinting && subsequence == 0;
        /* The hint is loaded here, so that it arrives during the runs. */
        uint64_t hint = listens ? load_hint(seams, sector->number) : 0;
        run_queue(sector, count, seams, hinting);
        __syncthreads(); /* waits for the runs and the offers */

        offer = shared->offers[subsequence];
        if (listens && record_exit(hint) != owner->sector_entry)
            offer = owner->sector_entry = record_exit(hint);
        if (count > 0 && rounds < next_trace)
            continue;
        next_trace = rounds + ROUNDS_PER_TRACE;
        uint32_t run = trace_path(sector, owner->sector_entry);
        if (shared->gap == sector->subsequence_count)
            return run;
        offer = guess_by_period(sector, offer);
        /* Nothing before the gap changes any more, so each trace gets further than the last. */
        if (subsequence <= shared->gap)
            offer = subsequence == shared->gap ? shared->path[subsequence] : NO_STATE;
    }
}

#endif
