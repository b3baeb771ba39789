/* Finds the state at the start of every piece of a tile, given the state at the tile's start.
 *
 * A Huffman decoder that starts in a wrong state soon falls into step (Weissenberger and Schmidt,
 * arXiv 2111.09219). So all pieces start on a guess, and in each later round those whose
 * predecessor ended elsewhere run again, until none is left.
 *
 * Flat or periodic areas never fall into step: the truth then advances by one piece a round. For
 * these a survey follows 32 seeds through each stretch of 32 pieces. Where the true state is one
 * that a seed passed through, that seed's later states become the guesses. A survey only makes
 * guesses, which the next round checks like any other, so no result depends on it. */
#ifndef WPX_GPU_JPEG_CONVERGE_CUH
#define WPX_GPU_JPEG_CONVERGE_CUH

#include "gpu/jpeg/skip.cuh"

/* A survey takes as long as 33 rounds. It is made after that many, or early where most pieces are
 * still moving. */
enum { ROUNDS_PER_SURVEY = 40, EARLY_SURVEY_ROUND = 6 };

struct survey {
    uint16_t (*states)[WARP + 1][WARP]; /* [stretch][piece boundary][seed]; NULL for small tiles */
    uint32_t count;
};

/* The first seeds put an MCU's start on each of 32 bits, which finds the true state in any flat
 * area whose MCUs are no longer than that. Later ones are scattered. */
DEVICE uint32_t seed_state(const jpeg_tile *tile, uint32_t survey_number)
{
    if (survey_number == 0)
        return make_state(lane_number(), 0, 0);
    uint32_t period = (31 - (uint32_t)__clz((int)tile->pattern)) / 2;
    uint32_t hash = (survey_number * INDEX_THREADS + threadIdx.x) * 2654435761U;
    return make_state(hash >> 27, hash >> 16 & 63, lane_number() % period);
}

/* A warp for each stretch. The seeds start a piece early, where there is one. */
DEVICE void make_survey(const jpeg_tile *tile, survey *found)
{
    uint32_t first = warp_number() * WARP, state = seed_state(tile, found->count++);
    uint32_t end = min(first + WARP, tile->piece_count);
    if (first == 0)
        found->states[0][0][lane_number()] = (uint16_t)state;
    for (uint32_t piece = max(first, 1U) - 1; piece < end && first < end; piece++) {
        skipper at = enter_piece(tile, piece, state);
        skip_piece<false>(tile, piece, &at, NULL);
        state = exit_state(tile, piece, &at);
        found->states[warp_number()][piece + 1 - first][lane_number()] = (uint16_t)state;
    }
}

/* The state in which a piece should be entered, as far as is known. */
DEVICE uint32_t wanted_entry(const jpeg_tile *tile, uint32_t piece, uint32_t tile_entry)
{
    return piece == 0 ? tile_entry : tile->shared->exits[piece - 1];
}

DEVICE bool must_rerun(const jpeg_tile *tile, uint32_t piece, uint32_t tile_entry)
{
    return piece < tile->piece_count &&
           wanted_entry(tile, piece, tile_entry) != tile->shared->entries[piece];
}

/* One warp follows the survey from the first piece that must run again, for as long as it can. */
DEVICE void follow_survey(const jpeg_tile *tile, const survey *found, uint32_t tile_entry)
{
    uint32_t piece = 0, moving = 0;
    for (; piece < tile->piece_count && !moving; piece += WARP)
        moving = __ballot_sync(WHOLE_WARP, must_rerun(tile, piece + lane_number(), tile_entry));
    if (!moving)
        return;
    piece += (uint32_t)__ffs((int)moving) - 1 - WARP;
    while (piece < tile->piece_count) {
        const uint16_t (*states)[WARP] = found->states[piece / WARP];
        uint32_t entry = wanted_entry(tile, piece, tile_entry);
        uint32_t seeds = __ballot_sync(WHOLE_WARP, states[piece % WARP][lane_number()] == entry);
        if (!seeds)
            return;
        __syncwarp(); /* all lanes have read the exits that change here */
        uint32_t mine = piece / WARP * WARP + lane_number();
        if (mine >= piece && mine < tile->piece_count) {
            uint16_t guess = states[lane_number() + 1][__ffs((int)seeds) - 1];
            if (tile->shared->exits[mine] != guess) {
                tile->shared->exits[mine] = guess;
                tile->shared->entries[mine] = NO_STATE;
            }
        }
        __syncwarp(); /* the stretch's last exit */
        piece = (piece / WARP + 1) * WARP;
    }
}

/* The whole block calls this, with both `queued` at 0, as it leaves them. It ends, because each
 * round settles the first piece that is not settled. */
DEVICE void converge(const jpeg_tile *tile, survey *found, uint32_t tile_entry)
{
    index_shared *shared = tile->shared;
    for (uint32_t round = 1;; round++) {
        if (found->count > 0) {
            if (warp_number() == 0)
                follow_survey(tile, found, tile_entry);
            __syncthreads(); /* its guesses */
        }
        if (must_rerun(tile, threadIdx.x, tile_entry)) {
            shared->entries[threadIdx.x] = (uint16_t)wanted_entry(tile, threadIdx.x, tile_entry);
            shared->queue[atomicAdd(&shared->queued[round % 2], 1U)] = (uint16_t)threadIdx.x;
        }
        if (threadIdx.x == 0)
            shared->queued[(round + 1) % 2] = 0;
        __syncthreads(); /* the queue; and all have read the exits that change below */

        uint32_t queued = shared->queued[round % 2];
        if (queued == 0)
            return;
        if (threadIdx.x < queued) {
            uint32_t piece = shared->queue[threadIdx.x];
            skipper at = enter_piece(tile, piece, shared->entries[piece]);
            skip_piece<false>(tile, piece, &at, NULL);
            shared->exits[piece] = (uint16_t)exit_state(tile, piece, &at);
            shared->tallies[piece] = at.sum.markers << TALLY_UNIT_BITS | at.sum.units;
        }
        bool stubborn =
            round % ROUNDS_PER_SURVEY == 0 || (round == EARLY_SURVEY_ROUND && found->count == 0 &&
                                               queued > tile->piece_count / 4 * 3);
        if (stubborn && found->states)
            make_survey(tile, found);
        __syncthreads(); /* the exits, and the survey */
    }
}

#endif
