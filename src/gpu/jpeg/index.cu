/* Unstuffs the entropy-coded data and finds the bit at which each unit starts.
 * Grid:   a block for each tile of each scan, in ticket order.
 * Block:  keeps its tile and the scan's skip tables in shared memory. Sole writer of the tile's
 *         slot, and of the starts of the units whose predecessors end in it.
 * Thread: a piece of the tile; while converging, whichever piece the queue hands it.
 * Trusts: the jobs. The data may be anything: a start is written only for a unit that is due, and
 *         always lies within the tile's slot. */
#include "gpu/jpeg/converge.cuh"
#include "gpu/jpeg/seams.cuh"

/* Pieces are an odd number of words, so that the threads of a warp start in different banks. */
#define SMALLEST_PIECE_WORDS 5U

static_assert(INDEX_THREADS * sizeof(uint4) == DC_TABLE_BYTES, "a thread copies one vector of it");

/* Sets up shared memory, unstuffs the tile into it and into its slot, and cuts it into pieces. */
DEVICE void load_tile(const jpeg_wave *wave, jpeg_tile *tile)
{
    index_shared *shared = tile->shared;
    const scan_job *scan = tile->scan;
    tile->skip = (uint8_t *)shared + INDEX_FIXED_SHARED_BYTES;
    tile->low_byte = min(scan->period, 1U); /* always 1 */
    tile->high_byte = opaque(tile->low_byte << 24);
    tile->first_index = opaque(shared_address(tile->skip) / 4);
    tile->first_top = opaque(tile->first_index + (uint32_t)(TOP_ENTRY - TOP_WINDOW));
    tile->ac_tables = scan->lookup_count * DC_TABLE_BYTES;
    tile->words = (uint32_t *)(tile->skip + (size_t)3 * tile->ac_tables);
    tile->marks = tile->words + (scan->tile_bytes + STUFFED_OVERLAP) / 4;

    for (size_t i = 0; i < scan->lookup_count; i++) {
        const huffman_lookup *lookup = &wave->lookups[scan->lookups[i]];
        uint4 dc = ((const uint4 *)lookup->skip_dc)[threadIdx.x];
        uint4 ac = ((const uint4 *)lookup->skip_ac)[threadIdx.x];
        uint4 top = ((const uint4 *)lookup->skip_ac)[INDEX_THREADS + threadIdx.x];
        uint4 *ac_table = (uint4 *)(tile->skip + tile->ac_tables + 2 * i * DC_TABLE_BYTES);
        ((uint4 *)(tile->skip + i * DC_TABLE_BYTES))[threadIdx.x] = dc;
        ac_table[threadIdx.x] = ac;
        ac_table[INDEX_THREADS + threadIdx.x] = top;
    }
    for (uint32_t i = threadIdx.x; scan->interval_count > 1 && i * 32 < scan->tile_bytes;
         i += INDEX_THREADS)
        tile->marks[i] = 0;
    /* Unused runs get an entry and an exit that are no state and differ, so they lead nowhere. */
    *(uint4 *)shared->entries[threadIdx.x] = make_uint4(~0U, ~0U, ~0U, ~0U);
    *(uint4 *)shared->exits[threadIdx.x] =
        make_uint4(0x80008000, 0x80008000, 0x80008000, 0x80008000);
    if (threadIdx.x == 0) {
        shared->end = NO_END;
        shared->has_restarts = shared->queued[0] = shared->queued[1] = 0;
    }
    /* unstuff has a barrier before it first uses what was cleared above. */
    uint32_t filled = unstuff(tile, wave->memory + scan->data);
    __syncthreads(); /* waits for the bytes, their length and the marks */

    uint32_t length = min(shared->length, shared->end);
    uint32_t kept = length / 16 * 16 + UNSTUFFED_OVERLAP + (length % 16 ? 16 : 0);
    for (uint32_t i = filled + threadIdx.x; i < kept; i += INDEX_THREADS)
        *tile_byte(tile, i) = 0;
    __syncthreads(); /* waits for the zeros */
    size_t slot = (size_t)tile->number * (scan->tile_bytes + UNSTUFFED_OVERLAP);
    block_copy(wave->memory + scan->slots + slot, tile->words, kept, INDEX_THREADS);

    uint32_t piece_words = (length + 4 * INDEX_THREADS - 1) / (4 * INDEX_THREADS);
    tile->bit_count = length * 8;
    tile->piece_bits = max(piece_words | 1, SMALLEST_PIECE_WORDS) * 32;
    tile->piece_count = max((tile->bit_count + tile->piece_bits - 1) / tile->piece_bits, 1U);
    tile->has_restarts = shared->has_restarts;
    tile->is_last = shared->end != NO_END;
}

/* Skips through this thread's piece from its true state, writes its units' starts, and reports
 * damage. `before` is the sum from the scan's start up to the piece. */
DEVICE void record_starts(const jpeg_wave *wave, const jpeg_tile *tile, tile_sum before)
{
    const scan_job *scan = tile->scan;
    uint32_t *starts = (uint32_t *)(wave->memory + scan->starts), piece = threadIdx.x;
    skipper at = enter_piece(tile, piece, tile->shared->path[piece]);
    at.sum = before;
    at.origin = 1 + tile->number * (scan->tile_bytes + UNSTUFFED_OVERLAP) * 8;
    open_interval(scan, &at);
    if (tile->number == 0 && piece == 0)
        starts[0] = at.origin;
    skip_piece<true>(tile, piece, &at, starts);
    if (tile->is_last && piece == tile->piece_count - 1) {
        close_interval(&at, tile->bit_count);
        if (at.sum.markers + 1 < scan->interval_count)
            at.damage |= DAMAGE_SHORT;
    }
    if (at.damage)
        atomicOr(&wave->damage[scan->image], at.damage);
}

KERNEL(INDEX_THREADS, 4) jpeg_index(jpeg_wave wave)
{
    jpeg_tile tile;
    index_shared *shared = tile.shared = (index_shared *)shared_memory();
    uint32_t ticket = take_ticket(&wave.tickets[0], &shared->ticket);
    const scan_job *scan = tile.scan = &wave.scans[wave.scan_of_tile[ticket]];
    tile.lookups = wave.lookups;
    tile.number = ticket - scan->first_tile;
    tile.period = scan->period;
    tile.turn = 32 % (2 * tile.period);
    tile.pattern = advance_pattern(scan->pattern, tile.turn,
                                   (tile.period - 1) * (DC_TABLE_SHIFT / 2) % tile.period);
    tile.per_period = (1U << 31) / tile.period + 1;
    load_tile(&wave, &tile);

    piece_owner owner = {0, 0, 0};
    seam_records seams = {wave.tile_records + scan->first_tile, wave.tile_sums + scan->first_tile};
    bool has_piece = threadIdx.x < tile.piece_count;
    for (;; owner.tile_entry = shared->tile_entry) {
        uint32_t run = converge(&tile, &owner, seams);
        if (threadIdx.x == tile.piece_count - 1)
            shared->tile_exit = shared->exits[threadIdx.x][run];
        scan_result tallies = block_scan<join_tallies, INDEX_WARPS>(
            has_piece ? widen_tally(shared->tallies[threadIdx.x][run]) : 0, shared->totals[0]);
        if (warp_number() == 0)
            join_seam(&tile, seams, __shfl_sync(WHOLE_WARP, owner.tile_entry, 0), tallies.total);
        __syncthreads(); /* waits for the verdict */
        if (shared->verdict == SEAM_SETTLED && has_piece)
            record_starts(&wave, &tile, add_tally(shared->before, tallies.before));
        if (shared->verdict != SEAM_MOVED)
            return;
    }
}
