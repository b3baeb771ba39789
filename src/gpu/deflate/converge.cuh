/* Finds where the first token of each subsequence of the staged input starts.
 *
 * Every subsequence is run from a guess. A wrong decoder soon falls into step, so most runs end at
 * the right bit all the same. Each round then reruns the subsequences whose predecessor ended
 * elsewhere than they began, packed into the first warps. A round settles at least one more
 * subsequence, so no result depends on a guess.
 *
 * Example. Let a be 0, b 10 and c 110, and let subsequences have 8 bits (real ones have 96 to 288).
 * The bits 10101101 10011011 01101010 are b b c c a c c c b b. Each run is shown as the bits at
 * which its tokens start, and then its exit:
 *
 *   round  subsequence 0   subsequence 1      subsequence 2
 *     0    0 2 4 7 -> 10   8 10 11 14 -> 17   16 17 20 22 -> 24
 *     1                    10 11 14 -> 17     17 20 22 -> 24
 *
 * Subsequence 1 starts inside a token, misreads its end as b, and is in step from bit 10. So its
 * exit is right in round 0, and subsequence 2 need not wait for it. After round 1, each subsequence
 * begins where the one before ended, and the counts of 4, 3 and 3 bytes say where each
 * subsequence's output goes. */
#ifndef WPX_GPU_DEFLATE_CONVERGE_CUH
#define WPX_GPU_DEFLATE_CONVERGE_CUH

#include "gpu/deflate/codes.cuh"

namespace deflate
{

/* How the staged input is cut into subsequences, in bits from its start. A subsequence has the
 * tokens that start in it. */
struct input_cut {
    uint32_t start, end, subsequence_bits, subsequences;
};

DEVICE uint32_t subsequence_start(const input_cut *cut, uint32_t subsequence)
{
    return cut->start + subsequence * cut->subsequence_bits;
}

/* A run is one pass through a subsequence. Its result is a word, from the lowest bit: 10 bits for
 * where it ended, counted from the subsequence's start; 2 for its outcome; and the bytes that its
 * tokens give, at most 258 for every 2 bits. */
DEVICE uint32_t run_exit(uint32_t run)
{
    return run & 1023;
}

DEVICE outcome run_outcome(uint32_t run)
{
    return (outcome)(run >> 10 & 3);
}

DEVICE uint32_t run_bytes(uint32_t run)
{
    return run >> 12;
}

/* Reads a subsequence's tokens from `entry` bits into it, without writing them, and returns the
 * run. */
DEVICE uint32_t run_subsequence(const input_cut *cut, uint32_t subsequence, uint32_t entry)
{
    uint32_t start = subsequence_start(cut, subsequence),
             end = min(start + cut->subsequence_bits, cut->end);
    uint32_t bit = start + entry, bytes = 0;
    while (bit < end) {
        token found = read_token(bit);
        bit += found.bits;
        bytes += found.bytes;
    }
    uint32_t next = (bit - start) >> OUTCOME_SHIFT;
    return run_exit(bit - start) | next << 10 | (bytes - (next == SECTION_ENDS)) << 12;
}

/* Finds the subsequences' entries in a stream that does not fall into step, such as noise whose
 * codes nearly all have one length. Each subsequence is run from each of its first 15 bits, and
 * notes in 4 bits where that enters the next subsequence. One thread then follows the notes, and
 * decodes only where they fail. Ends with a barrier. */
DEVICE void try_all_entries(const input_cut *cut)
{
    constexpr uint32_t UNKNOWN = 15;
    uint64_t phases = UNKNOWN;
#pragma unroll 1
    for (uint32_t entry = UNKNOWN; threadIdx.x + 1 < cut->subsequences && entry-- > 0;) {
        uint32_t run = run_subsequence(cut, threadIdx.x, entry);
        uint32_t next_entry = min(run_exit(run) - cut->subsequence_bits, UNKNOWN);
        phases = phases << 4 | (run_outcome(run) == GOES_ON ? next_entry : UNKNOWN);
    }
    shared()->phases[threadIdx.x] = phases;
    __syncthreads();
#pragma unroll 1
    for (uint32_t subsequence = 0, entry = 0;
         threadIdx.x == 0 && subsequence + 1 < cut->subsequences; subsequence++) {
        uint32_t noted = (uint32_t)(shared()->phases[subsequence] >> 4 * min(entry, UNKNOWN)) & 15;
        if (noted == UNKNOWN) {
            uint32_t run = run_subsequence(cut, subsequence, entry);
            if (run_outcome(run) != GOES_ON)
                break;
            noted = run_exit(run) - cut->subsequence_bits;
        }
        entry = noted;
        shared()->entries[subsequence + 1] = (uint8_t)entry;
    }
    __syncthreads();
}

/* Queues the thread's subsequence if it began at the wrong bit. first_open becomes twice the number
 * of the first subsequence that did, or that stops; plus one if it only stops. */
DEVICE void check_subsequence(const input_cut *cut, uint32_t parity)
{
    deflate_shared *all = shared();
    uint32_t subsequence = threadIdx.x;
    bool stale = false, stops = false;
    if (subsequence < cut->subsequences) {
        uint32_t before = all->runs[max(subsequence, 1U) - 1];
        uint32_t entry = run_exit(before) - cut->subsequence_bits;
        stale =
            subsequence > 0 && run_outcome(before) == GOES_ON && entry != all->entries[subsequence];
        stops =
            subsequence + 1 == cut->subsequences || run_outcome(all->runs[subsequence]) != GOES_ON;
        if (stale) {
            all->entries[subsequence] = (uint8_t)entry;
            all->queue[atomicAdd(&all->queued[parity], 1U)] = (uint8_t)subsequence;
        }
    }
    uint32_t open = __ballot_sync(WHOLE_WARP, stale || stops);
    if (lane_number() + 1 == (uint32_t)__ffs((int)open))
        atomicMin(&all->first_open[parity], 2 * subsequence + !stale);
}

/* Runs the subsequences until they fit together, and returns the last one that belongs to the
 * section. Up to that subsequence, `entries` and `runs` are true. Begins with a barrier, for the
 * staged input and the tables. */
DEVICE uint32_t converge(const input_cut *cut)
{
    deflate_shared *all = shared();
    /* Trying all entries takes as long as some 17 rounds; ordinary data needs under 1,200 bits. */
    uint32_t patience = 6 + 1200 / cut->subsequence_bits;
    uint32_t subsequence = threadIdx.x, count = cut->subsequences;
    all->entries[subsequence] = 0;
    __syncthreads();
    for (uint32_t round = 0;; round++) {
        uint32_t parity = round % 2;
        if (threadIdx.x == 0) {
            all->queued[parity] = 0;
            all->first_open[parity] = ~0U;
        }
        if (threadIdx.x < count)
            all->runs[subsequence] = run_subsequence(cut, subsequence, all->entries[subsequence]);
        __syncthreads(); /* waits for the runs */
        check_subsequence(cut, parity);
        __syncthreads(); /* waits for the queue */
        if (all->first_open[parity] % 2)
            return all->first_open[parity] / 2;
        count = all->queued[parity];
        if (round == patience) {
            try_all_entries(cut);
            subsequence = threadIdx.x;
            count = cut->subsequences;
        } else if (threadIdx.x < count) {
            subsequence = all->queue[threadIdx.x];
        }
    }
}

} // namespace deflate

#endif
