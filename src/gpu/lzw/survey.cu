/* Measures the sectors of large chunks, so that lzw_decode can give each a block.
 * Grid:   a block for each seam of the wave. It takes the sector before that seam.
 * Block:  guesses where the sector's first segment starts, and takes segments without writing them.
 *         A wrong guess soon meets a code without an entry, and the next one is tried.
 * Trusts: the jobs. A wrong guess that survives costs only time, as lzw_decode checks the seams. */
#include "gpu/lzw/segments.cuh"

namespace lzw
{

/* A guess is tried on TRIAL_CODES codes. Random bits pass that once in 10^8 times. */
constexpr uint32_t TRIAL_CODES = 32, MOST_GUESSES = 8;
constexpr uint32_t SECTOR_WORDS = LZW_SECTOR_BYTES / 4;
/* The words that are searched for a clear: more than the longest segment has. */
constexpr uint32_t SEARCH_WORDS = 2048;
static_assert(SEARCH_WORDS < SECTOR_WORDS);

/* Marks the bits of `word` that may be a clear's: at any width, a clear ends in a 1 and eight
 * 0s. */
DEVICE uint32_t possible_clears(const bit_stream &in, uint32_t word)
{
    uint64_t bits = (uint64_t)__byte_perm(__ldg(in.words + word), 0, 0x0123) << 32 |
                    __byte_perm(__ldg(in.words + word + 1), 0, 0x0123);
    uint64_t zeros = ~bits << 1;
    for (int length = 1; length < 8; length *= 2)
        zeros &= zeros << length;
    return (uint32_t)((bits & zeros) >> 32);
}

DEVICE bool may_start_segment(const bit_stream &in, uint32_t bit)
{
    for (uint32_t i = 0; i < TRIAL_CODES; i++)
        if (ends_segment(code_at(in, bit + 9 * i, 9), FIRST_ENTRY + i))
            return false;
    return true;
}

/* Returns the sector's first likely start of a segment after bit `rejected`, or NO_LIMIT. */
DEVICE uint32_t guess_start(lzw_shared *shared, const bit_stream &in, uint32_t sector,
                            uint32_t rejected)
{
    if (threadIdx.x == 0)
        shared->guess = NO_LIMIT;
    __syncthreads(); /* waits until `guess` is reset */
    for (uint32_t i = threadIdx.x; i < SEARCH_WORDS; i += LZW_THREADS) {
        uint32_t word = sector * SECTOR_WORDS + i;
        for (uint32_t marks = possible_clears(in, word); marks; marks &= marks - 1) {
            uint32_t start = 32 * word + (32 - __ffs((int)marks)) + 9;
            if (start > rejected && may_start_segment(in, start))
                atomicMin(&shared->guess, start);
        }
    }
    __syncthreads(); /* all guesses are in */
    return shared->guess;
}

DEVICE lzw_sector measure_sector(lzw_shared *shared, bit_stream in, uint32_t sector,
                                 uint32_t needed)
{
    /* The earliest start that guess_start can give for the next sector. */
    uint32_t limit = 32 * (sector + 1) * SECTOR_WORDS + 9, start = 0;
    for (uint32_t guesses = sector == 0 ? 1 : MOST_GUESSES; guesses > 0; guesses--) {
        if (sector > 0)
            in.at = guess_start(shared, in, sector, start);
        if (in.at == NO_LIMIT)
            break;
        start = in.at;
        uint32_t missing = needed;
        chunk_fault fault = take_segments<false>(shared, &in, limit, nullptr, &missing);
        if (fault == CHUNK_SOUND && missing > 0)
            return {start, in.at, needed - missing};
    }
    return {0, 0, 0};
}

} // namespace lzw

KERNEL(LZW_THREADS, 4) lzw_survey(chunk_args args)
{
    lzw_shared *shared = (lzw_shared *)shared_memory();
    lzw::seam_place place = lzw::find_seam(shared, args, blockIdx.x);
    const chunk_job *job = &args.jobs[place.job];
    lzw::bit_stream in = lzw::open_stream(args.memory + job->input, job->input_bytes);
    lzw_sector sector = {0, 0, 0};
    if (lzw::skip_first_clear(&in) == CHUNK_SOUND)
        sector = lzw::measure_sector(shared, in, place.seam, job->output_bytes);
    if (threadIdx.x == 0)
        ((lzw_sector *)(args.memory + job->scratch))[place.seam] = sector;
}
