/* Turns a portion into literals and matches, in steps of a byte for each thread.
 *
 * Every byte gets its best match, as if a token began there. Each warp then works out where a
 * parse would leave its group from any byte, so that one thread can walk the real parse a group at
 * a time. It does so during the next step, whose barriers it shares.
 *
 * Deflate and Zstandard share this. A `format` has:
 *   SHORTEST, LONGEST, FARTHEST   the limits of a match
 *   HASHED_COST, FIXED_COST       its cost in eighths of a bit, less the distance's extra bits
 *   keys(cost)                    the hash_keys, by the mean cost of a literal
 *   store(portion)                the token_store
 *   word(length, distance)        what is stored for a match
 *   look_far(...)                 with HAS_FAR_MATCHES, a match from anywhere in the chunk */
#ifndef WPX_GPU_DEFLATE_MATCHER_CUH
#define WPX_GPU_DEFLATE_MATCHER_CUH

#include "gpu/deflate/survey.cuh"

namespace deflating
{

/* Where a portion's tokens go: the marks of each group, and its n-th match in row n. */
struct token_store {
    portion_marks *marks;
    uint32_t *matches;
    uint32_t row_words;
};

/* Whether a match can cover a whole step. */
template <typename format> constexpr bool HAS_LONG_MATCHES = format::LONGEST > PORTION_THREADS;

/* Whether a match can start before the window. */
template <typename format>
constexpr bool HAS_FAR_MATCHES = format::FARTHEST > PORTION_HISTORY + PORTION_BYTES;

struct match {
    uint32_t length, distance;
};

/* Turns a place into a hash table's key, or back. A slot keeps its least key, which is the first
 * place in the latest step. So it is the same in whatever order threads come, and gives one
 * candidate before a step is entered and another after. */
DEVICE uint32_t flip_step(uint32_t place_or_key)
{
    return place_or_key ^ ~(PORTION_THREADS - 1);
}

/* Returns the factors that hash just the first `bytes` of two words. */
DEVICE uint2 key_factors(uint32_t bytes)
{
    return make_uint2(0x9e3779b1U << 8 * (4 - min(bytes, 4U)),
                      bytes > 4 ? 0x85ebca6bU << 8 * (8 - bytes) : 0);
}

struct hash_keys {
    uint2 short_factors;
    uint32_t long_stride; /* a power of 2 */
};

DEVICE uint32_t hash_of(uint2 ahead, uint2 factors)
{
    return ahead.x * factors.x + ahead.y * factors.y;
}

DEVICE uint32_t *short_slot(match_memory *shared, uint2 ahead, hash_keys keys)
{
    return &shared->short_table[hash_of(ahead, keys.short_factors) >> (32 - SHORT_HASH_BITS)];
}

DEVICE uint32_t *long_slot(match_memory *shared, uint2 ahead)
{
    return &shared->long_table[hash_of(ahead, key_factors(8)) >> (32 - LONG_HASH_BITS)];
}

/* Enters a place, which counts bytes from the window's start, into the hash tables. Runs stay out:
 * a fixed distance finds them, and all lanes would queue for one slot. */
DEVICE void enter(match_memory *shared, uint32_t place, uint2 ahead, hash_keys keys)
{
    if (ahead.x == ahead.y)
        return;
    atomicMin(short_slot(shared, ahead, keys), flip_step(place));
    if ((place & (keys.long_stride - 1)) == 0)
        atomicMin(long_slot(shared, ahead), flip_step(place));
}

DEVICE uint32_t common_bytes(uint2 one, uint2 other)
{
    uint32_t low = one.x ^ other.x;
    return trailing_zeros(low ? low : one.y ^ other.y) / 8 + (low ? 0 : 4);
}

/* Returns how many bytes from `place` on equal those at byte `start` of `source`. The warp compares
 * them together, 12 on each lane. */
DEVICE uint32_t repeated_bytes(const match_memory *shared, uint32_t place, const uint32_t *source,
                               uint32_t start)
{
    uint32_t to = place + 12 * lane_number(), from = start + 12 * lane_number(), length = 12;
    const uint32_t *later = shared->window + to / 4, *earlier = source + from / 4;
#pragma unroll
    for (int i = 2; i >= 0; i--) {
        uint32_t change = __funnelshift_r(later[i], later[i + 1], 8 * to) ^
                          __funnelshift_r(earlier[i], earlier[i + 1], 8 * from);
        if (change)
            length = 4 * (uint32_t)i + trailing_zeros(change) / 8;
    }
    uint32_t last = trailing_zeros(__ballot_sync(WHOLE_WARP, length < 12) | 1U << 31);
    return 12 * last + __shfl_sync(WHOLE_WARP, length, last);
}

/* The best match at one byte so far. */
template <typename format> struct choice {
    uint32_t longest;     /* the longest match that fits the portion */
    int base_worth, rate; /* as literals, n bytes would cost base_worth + n * rate */
    int gain;
    uint32_t length, distance;

    __device__ void offer(uint32_t bytes, uint32_t back, int cost)
    {
        bytes = min(bytes, longest);
        int saved = base_worth + (int)bytes * rate - cost - 8 * (int)distance_extra_bits(back);
        if (bytes >= format::SHORTEST && saved > gain) {
            gain = saved;
            length = bytes;
            distance = back;
        }
    }
    __device__ bool is_ample() const
    {
        return length >= min(longest, AMPLE_MATCH);
    }
};

template <typename format>
DEVICE choice<format> literal_choice(const match_memory *shared, uint32_t word, int bytes_left)
{
    const uint8_t *costs = shared->literal_costs;
    int three = costs[byte_of(word, 0)] + costs[byte_of(word, 1)] + costs[byte_of(word, 2)];
    int rate = (three + costs[byte_of(word, 3)]) >> 2;
    return {
        (uint32_t)min(max(bytes_left, 0), (int)format::LONGEST), three - 3 * rate, rate, 0, 1, 0};
}

/* Returns the bytes from this lane's to the next change. `changes` has lane 0's byte in its top
 * bit, and `after` bytes without a change follow the group. */
DEVICE uint32_t run_from_lane(uint32_t changes, uint32_t after)
{
    uint32_t ahead = changes << lane_number();
    return (uint32_t)__clz((int)ahead) + (ahead ? 0 : after - lane_number());
}

template <typename format>
DEVICE void offer_fixed(const match_memory *shared, choice<format> &best, uint32_t group,
                        const uint32_t (&distances)[FIXED_DISTANCES])
{
    uint32_t lengths[FIXED_DISTANCES];
#pragma unroll
    for (uint32_t i = 0; i < FIXED_DISTANCES; i++)
        lengths[i] = min(run_from_lane(shared->changes[i][group], shared->same_after[i][group]),
                         best.longest);
    best.offer(max(lengths[0], lengths[1]), lengths[1] > lengths[0] ? distances[1] : distances[0],
               format::FIXED_COST);
    best.offer(lengths[2], distances[2], format::FIXED_COST);
}

/* Offers every lane its match at one distance, however long. Returns the length. */
template <typename format>
DEVICE uint32_t offer_to_all(const match_memory *shared, const portion &own, choice<format> &best,
                             uint32_t place, uint32_t distance)
{
    uint32_t in_chunk = own.offset() + place - PORTION_HISTORY, to_end = WARP - lane_number();
    bool is_far = HAS_FAR_MATCHES<format> && distance > PORTION_HISTORY;
    const uint32_t *source = is_far ? (const uint32_t *)own.chunk : shared->window;
    uint32_t from = (is_far ? in_chunk : place) - distance;
    bool same = (is_far ? in_chunk : min(in_chunk, place)) >= distance &&
                ((const uint8_t *)shared->window)[place] == ((const uint8_t *)source)[from];
    uint32_t lanes = __ballot_sync(WHOLE_WARP, same);
    uint32_t after =
        lanes >> 31 ? repeated_bytes(shared, place + to_end, source, from + to_end) : 0;
    if constexpr (HAS_LONG_MATCHES<format>) {
        uint32_t room = __shfl_sync(WHOLE_WARP, best.longest, WARP - 1);
        for (uint32_t more = after; more == 12 * WARP && after < room; after += more)
            more = repeated_bytes(shared, place + to_end + after, source, from + to_end + after);
    }
    uint32_t length = run_from_lane(__brev(~lanes), after);
    best.offer(length, distance, format::HASHED_COST);
    return length;
}

/* Follows the warp's first few matches that are `open` to their ends. A distance that gives a long
 * match becomes `recent`, and is tried again in the next step. */
template <typename format>
DEVICE void extend(const match_memory *shared, const portion &own, choice<format> &best,
                   uint32_t place, uint32_t distance, bool open, uint32_t &recent)
{
    uint32_t back = recent;
    recent = 0;
    for (uint32_t round = 0; round < GROUP_EXTENSIONS; round++, back = 0) {
        if (!back) {
            uint32_t lanes = __ballot_sync(WHOLE_WARP, open);
            if (!lanes)
                return;
            back = __shfl_sync(WHOLE_WARP, distance, trailing_zeros(lanes));
        }
        uint32_t length = offer_to_all(shared, own, best, place, back);
        open = open && distance != back && length < COVERING_MATCH;
        if (__ballot_sync(WHOLE_WARP, length >= RECENT_MATCH && best.distance == back))
            recent = back;
    }
}

/* Returns the place that a hash slot offers: this step's if it is before `place`, and else an
 * earlier step's. Where the slot was empty, the result may not be before `place` either. */
DEVICE uint32_t candidate(uint32_t new_key, uint32_t old_key, uint32_t place)
{
    return flip_step(flip_step(new_key) < place ? new_key : old_key);
}

template <typename format>
DEVICE void offer_hashed(const match_memory *shared, const portion &own, choice<format> &best,
                         uint32_t place, uint2 ahead, uint2 candidates, match distant,
                         uint32_t &recent)
{
    uint2 near = eight_bytes(shared->window, candidates.x),
          far = eight_bytes(shared->window, candidates.y);
    uint32_t length = candidates.x < place ? common_bytes(ahead, near) : 0;
    uint32_t distance = place - candidates.x;
    if (candidates.y < place && far.x == ahead.x && far.y == ahead.y) {
        length = 8;
        distance = place - candidates.y;
    }
    bool ample = best.is_ample();
    best.offer(length, distance, format::HASHED_COST);
    if (distant.length > length) {
        length = distant.length;
        distance = distant.distance;
        best.offer(length, distance, format::HASHED_COST);
    }
    extend(shared, own, best, place, distance, length == 8 && !ample, recent);
}

/* What a thread keeps of a step until the parse has been walked. */
struct token {
    uint32_t length, distance_or_byte;
    uint32_t path; /* the lanes at which tokens begin, if one begins at this lane */
};

template <typename format>
DEVICE token settle(match_memory *shared, const choice<format> &best, uint32_t at, uint32_t byte)
{
    uint32_t lane = lane_number(), later = min(lane + 1, WARP - 1U);
    uint32_t score = (uint32_t)best.gain << 9 | min(best.length, 511U);
    uint32_t rival = __shfl_sync(WHOLE_WARP, score, later);
    uint32_t rival_length =
        HAS_LONG_MATCHES<format> ? __shfl_sync(WHOLE_WARP, best.length, later) : rival & 511;
    bool literal = best.length == 1 || (rival > score && rival_length > best.length);
    token own = {literal ? 1 : best.length, literal ? byte : best.distance, 1U << lane};
    uint32_t next = lane + own.length;
#pragma unroll
    for (uint32_t round = 0; round < 5; round++) {
        uint32_t from = next < WARP ? next : lane;
        own.path |= __shfl_sync(WHOLE_WARP, own.path, from);
        next = __shfl_sync(WHOLE_WARP, next, from);
    }
    shared->exits[threadIdx.x] = (uint16_t)(at - lane + next);
    return own;
}

DEVICE uint32_t walk(match_memory *shared, uint32_t at, uint32_t end)
{
    for (; at < end; at = shared->exits[at % PORTION_THREADS])
        shared->entries[at % PORTION_THREADS / WARP] = at;
    return at;
}

/* Counts a step's literals, and stores its matches and marks. */
template <typename format>
DEVICE void keep_tokens(match_memory *shared, const format &rules, const portion &own, uint32_t at,
                        token last)
{
    uint32_t entry = shared->entries[warp_number()], lane = lane_number(), group = at / WARP;
    uint32_t path = __shfl_sync(WHOLE_WARP, last.path, entry);
    bool begins = (path >> lane & 1) && entry / WARP == group && at < own.bytes();
    bool is_match = begins && last.length > 1;
    uint32_t tokens = __ballot_sync(WHOLE_WARP, begins);
    uint32_t matches = __ballot_sync(WHOLE_WARP, is_match);
    uint32_t rank = (uint32_t)__popc(matches & ((1U << lane) - 1));
    token_store store = rules.store(own);
    if (is_match)
        store.matches[rank * store.row_words + group] =
            format::word(last.length, last.distance_or_byte);
    else if (begins)
        atomicAdd(&shared->counts[last.distance_or_byte], 1U);
    if (lane == 0 && at < own.bytes())
        store.marks[group] = {tokens, matches};
}

DEVICE void fill_words(uint32_t *words, uint32_t count, uint32_t value)
{
    for (uint32_t i = threadIdx.x; i < count; i += PORTION_THREADS)
        words[i] = value;
}

DEVICE void clear(match_memory *shared, uint32_t first_place)
{
    /* An empty slot holds the greatest key of a place that has data. */
    uint32_t empty = flip_step(first_place + PORTION_THREADS - 1);
    fill_words(shared->short_table, 1 << SHORT_HASH_BITS, empty);
    fill_words(shared->long_table, 1 << LONG_HASH_BITS, empty);
    fill_words(shared->entries, PORTION_THREADS / WARP, ~0U);
    fill_words(shared->counts, ALL_SYMBOLS, 0);
    fill_words(shared->byte_counts, 256, 0);
    fill_words(shared->pixel_votes, PIXEL_SIZE_COUNT, 0);
    if (threadIdx.x == 0)
        shared->walked = shared->sampled = shared->sampled_cost = shared->tokens = shared->sum =
            shared->weighted_sum = 0;
}

template <typename format>
DEVICE void parse(match_memory *shared, const format &rules, const portion &own, hash_keys keys,
                  const uint32_t (&distances)[FIXED_DISTANCES])
{
    uint32_t bytes = own.bytes(), recent = 0;
    token last = {};
    for (uint32_t step = 0;; step += PORTION_THREADS) {
        bool more = step < bytes;
        uint32_t at = step + threadIdx.x, place = PORTION_HISTORY + (more ? at : 0);
        uint2 ahead = eight_bytes(shared->window, place);
        uint32_t old_short = *short_slot(shared, ahead, keys), old_long = *long_slot(shared, ahead);
        __syncthreads();
        enter(shared, place, ahead, keys);
        if (threadIdx.x == 0)
            shared->walked = walk(shared, shared->walked, step);
        __syncthreads();
        if (step > 0)
            keep_tokens(shared, rules, own, at - PORTION_THREADS, last);
        if (!more)
            break;
        if (HAS_LONG_MATCHES<format> && shared->walked / WARP > at / WARP)
            continue;

        choice<format> best = literal_choice<format>(shared, ahead.x, (int)bytes - (int)at);
        offer_fixed(shared, best, at / WARP, distances);
        if (__ballot_sync(WHOLE_WARP, !best.is_ample())) {
            uint2 candidates =
                make_uint2(candidate(*short_slot(shared, ahead, keys), old_short, place),
                           candidate(*long_slot(shared, ahead), old_long, place));
            match distant = {0, 0};
            if constexpr (HAS_FAR_MATCHES<format>)
                distant = rules.look_far(own, at, ahead);
            offer_hashed(shared, own, best, place, ahead, candidates, distant, recent);
        }
        last = settle(shared, best, at, ahead.x & 255);
    }
}

/* Stores the tokens, and leaves the literals' counts in `shared`. Ends with a barrier. */
template <typename format>
DEVICE void find_tokens(match_memory *shared, const format &rules, const portion &own,
                        uint32_t row_bytes)
{
    load_window(shared, own);
    uint32_t first_place = PORTION_HISTORY - min(own.offset(), PORTION_HISTORY);
    clear(shared, first_place);
    __syncthreads();

    survey_words(shared, own.bytes());
    __syncthreads();

    uint32_t distances[] = {1, likeliest_pixel_size(shared), row_bytes};
    /* The compiler loads the votes as vectors, which take in the last of the literals' costs. */
    __syncthreads();
    estimate_literal_costs(shared);
#pragma unroll
    for (uint32_t i = 0; i < FIXED_DISTANCES; i++)
        shared->changes[i][threadIdx.x] =
            __brev(~same_bytes(shared, own, distances[i], format::FARTHEST));
    __syncthreads();

    for (uint32_t i = 0; i < FIXED_DISTANCES; i++)
        shared->same_after[i][threadIdx.x] = (uint16_t)same_after_group(shared->changes[i]);
    hash_keys keys = format::keys(mean_literal_cost(shared));
    for (uint32_t place = first_place + threadIdx.x; place < PORTION_HISTORY;
         place += PORTION_THREADS)
        enter(shared, place, eight_bytes(shared->window, place), keys);
    __syncthreads();
    parse(shared, rules, own, keys, distances);
    __syncthreads();
}

} // namespace deflating

#endif
