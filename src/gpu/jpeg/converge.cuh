/* Finds the state at the start of every piece of a tile, from a guess at the tile's start.
 *
 * A Huffman decoder that starts in a wrong state soon falls into step (Weissenberger and Schmidt,
 * arXiv 2111.09219). So a track, which is one such decoder, starts on a guess in every piece, and
 * moves on by one piece a round. Its pass through one piece is a run. Each piece remembers the
 * entry and exit states of its last few runs, and a track ends where it meets one of those entries.
 * The true path is then pieced together from the runs.
 *
 * Example. The 18-bit unit in huffman.cuh is repeated, and cut into pieces of 12 bits (real ones
 * have 160 or more). A state is (bits into the piece, coefficients done), and * marks true runs:
 *
 *   round  piece 0           piece 1           piece 2           piece 3
 *     1    (0,0) -> (6,0) *  (0,0) -> (3,6)    (0,0) -> (5,2)    (0,0) -> (6,0) *
 *     2                      (6,0) -> (3,2) *  (3,6) -> (0,0)    (5,2) -> (2,5)
 *     3                                        (3,2) -> (0,0) *
 *
 * The track from piece 1 starts wrong, and leaves piece 2 in the true state (0,0): it has fallen
 * into step. Piece 3 has a run from (0,0) already, so that track ends, and the true one after it.
 * trace_path then links each exit to the next piece's run with that entry, in one scan.
 *
 * Remembering matters: the path is whole once any earlier track has fallen into step at each piece,
 * not only once all have. On photographs that is 8,000 bits at worst, against 47,000.
 *
 * Flat or periodic areas never fall into step; periods.cuh makes better guesses for them. Like any
 * guess, those are then checked, so no result depends on them. */
#ifndef WPX_GPU_JPEG_CONVERGE_CUH
#define WPX_GPU_JPEG_CONVERGE_CUH

#include "gpu/jpeg/periods.cuh"
#include "gpu/jpeg/seams.cuh"

/* Tracing the path takes about as long as half a round of the smallest pieces. */
#define ROUNDS_PER_TRACE 4
/* For this many rounds, tracks go on from one tile into the next, and no path is traced. */
#define ROUNDS_OF_HINTS 8

/* A piece remembers runs 0 to 6, and this number stands for none. */
#define NO_RUN 7U

DEVICE uint32_t half_of(uint4 halves, uint32_t index)
{
    uint32_t words[4] = {halves.x, halves.y, halves.z, halves.w};
    return words[index / 2] >> 16 * (index % 2) & 0xffff;
}

/* Returns the run of a piece that was entered in `state`, or NO_RUN. */
DEVICE uint32_t find_run(uint4 entries, uint32_t state)
{
    uint32_t found = NO_RUN;
#pragma unroll
    for (uint32_t run = 0; run < NO_RUN; run++)
        found = half_of(entries, run) == state ? run : found;
    return found;
}

/* Links say for each run of one piece, a nibble each, which run of a later piece it leads to. They
 * are stored XORed with these, so that 0 is the links that change nothing. */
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

/* Returns the links from the runs of the previous piece to those of this thread's. For the first
 * piece, they all lead to the run from `tile_entry`. */
DEVICE uint32_t links_into_piece(const jpeg_tile *tile, uint32_t tile_entry)
{
    uint32_t piece = threadIdx.x;
    if (piece >= tile->piece_count)
        return 0;
    uint4 entries = *(const uint4 *)tile->shared->entries[piece];
    uint4 exits = *(const uint4 *)tile->shared->exits[max(piece, 1U) - 1];
    uint32_t links = NO_RUN << 4 * NO_RUN;
#pragma unroll
    for (uint32_t run = 0; run < NO_RUN; run++)
        links |= find_run(entries, piece == 0 ? tile_entry : half_of(exits, run)) << 4 * run;
    return links ^ SAME_LINKS;
}

/* Follows the true path as far as the runs reach, and leaves its states in `path`, up to and
 * including the piece `gap`, which has no run for its state (or is piece_count). Returns this
 * thread's run on the path. */
DEVICE uint32_t trace_path(const jpeg_tile *tile, uint32_t tile_entry)
{
    index_shared *shared = tile->shared;
    uint32_t piece = threadIdx.x, links = links_into_piece(tile, tile_entry);
    uint32_t before = block_scan<join_links, INDEX_WARPS>(links, shared->totals[1]).before % 8;
    uint32_t run = (links ^ SAME_LINKS) >> 4 * before & 7;
    if (piece < tile->piece_count && before != NO_RUN) {
        shared->path[piece] = piece == 0 ? (uint16_t)tile_entry : shared->exits[piece - 1][before];
        if (run == NO_RUN || piece + 1 == tile->piece_count)
            shared->gap = run == NO_RUN ? piece : piece + 1;
    }
    if (piece == 0)
        shared->period = NO_PERIOD;
    __syncthreads(); /* waits for the path and the gap */
    return run;
}

/* Runs the queued pieces, side by side in the first threads, and offers their exits on. */
DEVICE void run_queue(const jpeg_tile *tile, uint32_t queued, seam_records seams, bool hinting)
{
    if (threadIdx.x >= queued)
        return;
    index_shared *shared = tile->shared;
    uint32_t piece = shared->queue[threadIdx.x] / 8, run = shared->queue[threadIdx.x] % 8;
    skipper at = enter_piece(tile, piece, shared->entries[piece][run]);
    skip_piece<false>(tile, piece, &at, NULL);
    shared->offers[piece + 1] = shared->exits[piece][run] = (uint16_t)exit_state(tile, piece, &at);
    shared->tallies[piece][run] = (uint16_t)(at.sum.markers << PIECE_UNIT_BITS | at.sum.units);
    if (hinting && piece + 1 == tile->piece_count)
        give_hint(seams, tile->number, exit_state(tile, piece, &at));
}

/* What a thread keeps between calls of converge. */
struct piece_owner {
    uint32_t oldest_run; /* the run to replace next: a later track is likelier to be right */
    uint32_t round;
    uint32_t tile_entry; /* the first thread's best guess */
};

/* Runs rounds until the path through the tile is whole, and returns this thread's run on it. The
 * path starts from the tile_entry that is left in the first thread's `owner`. The whole block calls
 * this. */
DEVICE uint32_t converge(const jpeg_tile *tile, piece_owner *owner, seam_records seams)
{
    index_shared *shared = tile->shared;
    uint32_t piece = threadIdx.x;
    bool is_first = owner->round == 0;
    uint32_t next_trace = is_first ? ROUNDS_OF_HINTS + ROUNDS_PER_TRACE : ROUNDS_PER_TRACE;
    uint32_t offer = piece == 0 ? owner->tile_entry : is_first ? 0 : NO_STATE;
    for (uint32_t rounds = 1;; rounds++) {
        uint32_t *queued = &shared->queued[++owner->round % 2];
        if (offer != NO_STATE && piece < tile->piece_count &&
            find_run(*(const uint4 *)shared->entries[piece], offer) == NO_RUN) {
            shared->entries[piece][owner->oldest_run] = (uint16_t)offer;
            shared->queue[atomicAdd(queued, 1U)] = (uint16_t)(piece * 8 + owner->oldest_run);
            owner->oldest_run = owner->oldest_run + 1 < NO_RUN ? owner->oldest_run + 1 : 0;
        }
        shared->offers[piece] = NO_STATE;
        if (piece == 0)
            shared->queued[(owner->round + 1) % 2] = 0;
        __syncthreads(); /* waits for the queue */

        uint32_t count = *queued;
        bool hinting = is_first && rounds <= ROUNDS_OF_HINTS, listens = hinting && piece == 0;
        /* The hint is loaded here, so that it arrives during the runs. */
        uint64_t hint = listens ? load_hint(seams, tile->number) : 0;
        run_queue(tile, count, seams, hinting);
        __syncthreads(); /* waits for the runs and the offers */

        offer = shared->offers[piece];
        if (listens && record_exit(hint) != owner->tile_entry)
            offer = owner->tile_entry = record_exit(hint);
        if (count > 0 && rounds < next_trace)
            continue;
        next_trace = rounds + ROUNDS_PER_TRACE;
        uint32_t run = trace_path(tile, owner->tile_entry);
        if (shared->gap == tile->piece_count)
            return run;
        offer = guess_by_period(tile, offer);
        /* Nothing before the gap changes any more, so each trace gets further than the last. */
        if (piece <= shared->gap)
            offer = piece == shared->gap ? shared->path[piece] : NO_STATE;
    }
}

#endif
