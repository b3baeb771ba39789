/* The first two kernels for a spread stream (spread.h), which find its spans. */
#include "gpu/deflate/search.cuh"
#include "gpu/deflate/spread.cuh"

namespace deflate
{

constexpr uint32_t NO_CANDIDATE = ~0U;

DEVICE survey_shared *survey()
{
    return (survey_shared *)(shared() + 1);
}

/* Counts the span that starts at `bit`, and tells whether it is sound. */
DEVICE bool try_span(input_stream in, uint32_t bit, uint32_t stop, uint32_t capacity,
                     deflate_span *span)
{
    /* A false start often ends in a "last" section, but seldom where the stream does. */
    constexpr uint32_t MOST_PADDING_BITS = 512;
    /* A stream with longer spans gains little, and must not be counted by every block. */
    constexpr uint32_t MOST_BITS_PAST_STOP = 8 << 20;
    uint32_t end = in.end;
    in.end = min(end, stop + MOST_BITS_PAST_STOP);
    output_stream out = {nullptr, capacity};
    bool is_last;
    in.bit = bit;
    if (decode_sections<COUNTED>(&in, &out, stop, &is_last) != CHUNK_SOUND ||
        (is_last && in.bit + MOST_PADDING_BITS < end))
        return false;
    if (!is_last && !has_complete_code(in.words, in.bit))
        return false;
    *span = {bit, in.bit, out.produced, 0, is_last};
    return true;
}

/* Gives each thread one of the plausible headers in SPREAD_SMALLEST_SECTOR bytes, or NO_CANDIDATE.
 * Begins with a barrier. */
DEVICE uint32_t find_candidates(const input_stream &in, uint32_t first_bit)
{
    __syncthreads();
    if (threadIdx.x == 0)
        survey()->count = 0;
    __syncthreads();
    uint32_t end = min(first_bit + 8 * SPREAD_SMALLEST_SECTOR, in.end);
    for (uint32_t word = first_bit / 32 + threadIdx.x; 32 * word < end; word += THREADS) {
        for (uint32_t starts = plausible_starts(in.words + word); starts; starts &= starts - 1) {
            uint32_t bit = 32 * word + __ffs((int)starts) - 1;
            if (!has_complete_code(in.words, bit))
                continue;
            uint32_t slot = atomicAdd(&survey()->count, 1U);
            if (slot < THREADS)
                survey()->candidates[slot] = bit;
        }
    }
    __syncthreads();
    uint32_t own = threadIdx.x < survey()->count ? survey()->candidates[threadIdx.x] : NO_CANDIDATE;
    return own < in.end && has_complete_literals(in, own, &survey()->tables[0][threadIdx.x])
               ? own
               : NO_CANDIDATE;
}

/* Takes the lowest of the threads' candidates away from its owner, and returns it. */
DEVICE uint32_t take_nearest(uint32_t *own)
{
    __syncthreads();
    if (threadIdx.x == 0)
        survey()->nearest = NO_CANDIDATE;
    __syncthreads();
    if (*own != NO_CANDIDATE)
        atomicMin(&survey()->nearest, *own);
    __syncthreads();
    uint32_t nearest = survey()->nearest;
    *own = *own == nearest ? NO_CANDIDATE : *own;
    return nearest;
}

DEVICE deflate_span find_span(const input_stream &in, uint32_t first_bit, uint32_t stop,
                              uint32_t capacity)
{
    /* This bounds the work on a stream that is full of false headers. */
    uint32_t tries_left = 32;
    deflate_span span = {};
    for (uint32_t from = first_bit; from < min(stop, in.end); from += 8 * SPREAD_SMALLEST_SECTOR) {
        uint32_t own = from > 0      ? find_candidates(in, from)
                       : threadIdx.x ? NO_CANDIDATE
                                     : in.bit + 16;
        for (uint32_t bit; (bit = take_nearest(&own)) != NO_CANDIDATE;)
            if (try_span(in, bit, stop, capacity, &span) || --tries_left == 0 || from == 0)
                return span;
    }
    return span;
}

} // namespace deflate

/* Grid:   a block for each sector. Sole writer of its span.
 * Shared: deflate_shared, then survey_shared.
 * Trusts: the jobs. */
KERNEL(DEFLATE_THREADS, 4) deflate_survey(spread_args args)
{
    const deflate::spread_view view = deflate::view_of_sector(args, blockIdx.x);
    deflate::input_stream in = deflate::input_of(args.deflate.chunks, view.job);
    uint32_t first_bit = 8 * args.sector_bytes * view.sector;
    deflate_span span =
        deflate::find_span(in, first_bit, first_bit + 8 * args.sector_bytes, view.job->capacity);
    if (threadIdx.x == 0)
        view.spans[view.sector] = span;
}

/* Grid:   a block of one warp for each stream. Sole writer of its record and its spans.
 * Trusts: the jobs. A span's bytes are at most the capacity. */
KERNEL(WARP, 1) deflate_chain(spread_args args)
{
    const deflate::spread_view view = deflate::view_of_stream(args, blockIdx.x);
    deflate::input_stream in = deflate::input_of(args.deflate.chunks, view.job);
    uint32_t capacity = view.job->capacity, next = in.bit + 16, bytes = 0, ended = 0;
    for (uint32_t first = 0; first < view.sectors; first += WARP) {
        uint32_t sector = first + lane_number();
        deflate_span own = sector < view.sectors ? view.spans[sector] : deflate_span{};
        bool kept = false;
        for (uint32_t lane = 0; lane < WARP; lane++) {
            uint32_t start = __shfl_sync(WHOLE_WARP, own.start, lane);
            uint32_t end = __shfl_sync(WHOLE_WARP, own.end, lane);
            uint32_t size = __shfl_sync(WHOLE_WARP, own.bytes, lane);
            uint32_t is_last = __shfl_sync(WHOLE_WARP, own.is_last, lane);
            bool continues = !ended && start == next && size <= capacity - bytes;
            if (lane == lane_number()) {
                own.offset = bytes;
                kept = continues;
            }
            next = continues ? end : next;
            bytes += continues ? size : 0;
            ended |= continues ? is_last : 0;
        }
        own.bytes = kept ? own.bytes : 0;
        if (sector < view.sectors)
            view.spans[sector] = own;
    }
    next = deflate::whole_bytes(next);
    bool sound = ended && bytes >= view.job->output_bytes && next + 32 <= in.end &&
                 deflate::has_zlib_header(&in);
    if (lane_number() == 0)
        *view.record = {!sound, bytes, sound ? deflate::stated_checksum(&in, next) : 0};
}
