/* What the matcher learns about a whole portion before it looks for matches. */
#ifndef WPX_GPU_DEFLATE_SURVEY_CUH
#define WPX_GPU_DEFLATE_SURVEY_CUH

#include "gpu/deflate/portion.cuh"

namespace deflating
{

/* Zeroes the bytes from `end` on, in a word that lies at `at`. */
DEVICE uint32_t clip_word(uint32_t word, int at, int end)
{
    return at + 4 <= end ? word : at < end ? word & ((1U << 8 * (end - at)) - 1) : 0;
}

/* Loads the portion and its history, with zeros around them so that nothing else shapes the
 * stream. */
DEVICE void load_window(match_memory *shared, const portion &own)
{
    int end = (int)own.bytes();
    for (uint32_t i = threadIdx.x; i < sizeof shared->window / 16; i += PORTION_THREADS) {
        int at = (int)(16 * i) - (int)PORTION_HISTORY;
        uint4 part = make_uint4(0, 0, 0, 0);
        if (at >= -(int)own.offset() && at < end)
            part = __ldg((const uint4 *)(own.chunk + own.offset() + at));
        if (at + 16 > end)
            part = make_uint4(clip_word(part.x, at, end), clip_word(part.y, at + 4, end),
                              clip_word(part.z, at + 8, end), clip_word(part.w, at + 12, end));
        ((uint4 *)shared->window)[i] = part;
    }
}

/* Sums the portion for the checksum, votes on the size of a pixel, and counts the bytes outside
 * runs. */
DEVICE void survey_words(match_memory *shared, uint32_t bytes)
{
    constexpr uint32_t sizes[] = PIXEL_SIZES;
    uint32_t votes[PIXEL_SIZE_COUNT] = {}, sampled = 0, sum = 0, weighted_sum = 0;
    for (uint32_t at = 4 * threadIdx.x; at < bytes; at += 4 * PORTION_THREADS) {
        const uint32_t *words = shared->window + (PORTION_HISTORY + at) / 4;
        uint32_t word = words[0], word_sum = __dp4a(word, 0x01010101U, 0U);
        sum += word_sum;
        weighted_sum += word_sum * (bytes - at) - __dp4a(word, 0x03020100U, 0U);
        if (word == __funnelshift_l(words[-1], word, 8))
            continue;
        bool repeats = false;
#pragma unroll
        for (uint32_t i = 0; i < PIXEL_SIZE_COUNT; i++) {
            const uint32_t *back = words - sizes[i] / 4;
            bool same = word == __funnelshift_l(back[-1], back[0], 8 * (sizes[i] % 4));
            votes[i] += same;
            repeats |= same && sizes[i] <= 4;
        }
        if (repeats)
            continue;
        sampled += 4;
        for (uint32_t i = 0; i < 4; i++)
            atomicAdd(&shared->byte_counts[byte_of(word, i)], 1U);
    }
#pragma unroll
    for (uint32_t i = 0; i < PIXEL_SIZE_COUNT; i++)
        add_warp_sum(&shared->pixel_votes[i], votes[i]);
    add_warp_sum(&shared->sampled, sampled);
    add_warp_sum(&shared->sum, sum);
    add_warp_sum(&shared->weighted_sum, weighted_sum % ADLER_PRIME);
}

DEVICE uint32_t likeliest_pixel_size(const match_memory *shared)
{
    constexpr uint32_t sizes[] = PIXEL_SIZES;
    uint32_t best = sizes[0], most = 0;
#pragma unroll
    for (uint32_t i = 0; i < PIXEL_SIZE_COUNT; i++) {
        if (shared->pixel_votes[i] > most) {
            most = shared->pixel_votes[i];
            best = sizes[i];
        }
    }
    return best;
}

/* Returns roughly 8 * log2(value) + 8. */
DEVICE uint32_t eighths_of_log(uint32_t value)
{
    return 8 * top_bit(value) + (value << 3 >> top_bit(value));
}

DEVICE void estimate_literal_costs(match_memory *shared)
{
    if (threadIdx.x >= 256)
        return;
    uint32_t cost = eighths_of_log(shared->sampled + 256) -
                    eighths_of_log(shared->byte_counts[threadIdx.x] + 1);
    shared->literal_costs[threadIdx.x] = (uint8_t)max(cost, LEAST_LITERAL_COST);
    add_warp_sum(&shared->sampled_cost, cost * shared->byte_counts[threadIdx.x]);
}

DEVICE uint32_t mean_literal_cost(const match_memory *shared)
{
    return shared->sampled_cost / max(shared->sampled, 1U);
}

/* Returns a bit for each of the word's bytes that is 0. */
DEVICE uint32_t zero_bytes(uint32_t word)
{
    uint32_t tops = ~(((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
    return (tops >> 7) * 0x01020408 >> 24;
}

DEVICE uint32_t low_bits(int count)
{
    return count >= 32 ? WHOLE_WARP : (1U << max(count, 0)) - 1;
}

/* Returns a bit for each byte of this thread's group that equals the one `distance` back, which may
 * lie before the window. */
DEVICE uint32_t same_bytes(const match_memory *shared, const portion &own, uint32_t distance,
                           uint32_t farthest)
{
    int at = (int)(threadIdx.x * WARP), left = (int)own.bytes() - at;
    if (left <= 0 || distance > farthest)
        return 0;
    int from = (int)own.offset() + at - (int)distance;
    auto load = [&](int i) {
        int word = (from >> 2) + i;
        bool inside = word >= 0 && 4 * word < (int)own.chunk_bytes;
        return inside ? __ldg((const uint32_t *)own.chunk + word) : 0;
    };
    const uint4 *vectors = (const uint4 *)shared->window + (PORTION_HISTORY + (uint32_t)at) / 16;
    uint4 front = vectors[0], back = vectors[1];
    uint32_t words[] = {front.x, front.y, front.z, front.w, back.x, back.y, back.z, back.w};
    uint32_t same = 0, low = load(0);
#pragma unroll
    for (int i = 0; i < 8; i++) {
        uint32_t high = load(i + 1);
        same |= zero_bytes(words[i] ^ __funnelshift_r(low, high, 8 * (uint32_t)from)) << 4 * i;
        low = high;
    }
    return same & low_bits(left) & ~low_bits(-from);
}

/* Returns how many bytes without a change follow this thread's group. The whole warp calls it. */
DEVICE uint32_t same_after_group(const uint32_t *changes)
{
    uint32_t next = PORTION_THREADS;
    for (uint32_t first = warp_number() * WARP; first < PORTION_THREADS; first += WARP) {
        uint32_t changed = __ballot_sync(WHOLE_WARP, changes[first + lane_number()] != 0);
        uint32_t later = changed & ~low_bits((int)threadIdx.x + 1 - (int)first);
        if (later)
            next = min(next, first + trailing_zeros(later));
        if (changed && first > threadIdx.x)
            break;
    }
    uint32_t within = next < PORTION_THREADS ? (uint32_t)__clz((int)changes[next]) : 0;
    return (next - threadIdx.x - 1) * WARP + within;
}

} // namespace deflating

#endif
