/* Turns a portion into literals and matches, in steps of a byte for each thread.
 *
 * Every byte gets its best match, as if a token began there. Each warp then works out where a
 * parse would leave its group from any byte, so that one thread can walk the real parse a group at
 * a time. It does so during the next step, whose barriers it shares. */
#include "gpu/deflate/survey.cuh"

namespace deflating
{

/* Turns a place into a hash table's key, or back. A slot keeps its least key, which is the first
 * place in the latest step. So it is the same in whatever order threads come, and gives one
 * candidate before a step is entered and another after. */
DEVICE uint32_t flip_step(uint32_t place_or_key)
{
    return place_or_key ^ ~(PORTION_THREADS - 1);
}

DEVICE uint32_t *short_slot(match_memory *shared, uint2 ahead)
{
    return &shared->short_table[ahead.x * 0x3779b100U >> (32 - SHORT_HASH_BITS)];
}

DEVICE uint32_t *long_slot(match_memory *shared, uint2 ahead)
{
    uint32_t hash = ahead.x * 0x9e3779b1U + ahead.y * 0x85ebca6bU;
    return &shared->long_table[hash >> (32 - LONG_HASH_BITS)];
}

/* Enters a place, which counts bytes from the window's start, into the hash tables. Runs stay out:
 * a fixed distance finds them, and all lanes would queue for one slot. */
DEVICE void enter(match_memory *shared, uint32_t place, uint2 ahead)
{
    if (ahead.x == ahead.y)
        return;
    atomicMin(short_slot(shared, ahead), flip_step(place));
    if (place % LONG_HASH_STRIDE == 0)
        atomicMin(long_slot(shared, ahead), flip_step(place));
}

DEVICE uint32_t common_bytes(uint2 one, uint2 other)
{
    uint32_t low = one.x ^ other.x;
    return trailing_zeros(low ? low : one.y ^ other.y) / 8 + (low ? 0 : 4);
}

/* Returns how many bytes from `place` on equal those `distance` back. The warp compares them
 * together, 12 on each lane. */
DEVICE uint32_t repeated_bytes(const match_memory *shared, uint32_t place, uint32_t distance)
{
    uint32_t to = place + 12 * lane_number(), from = to - distance, length = 12;
    const uint32_t *later = shared->window + to / 4, *earlier = shared->window + from / 4;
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
struct choice {
    uint32_t longest;     /* the longest match that fits the portion */
    int base_worth, rate; /* as literals, n bytes would cost base_worth + n * rate */
    int gain;
    uint32_t length, distance;

    __device__ void offer(uint32_t bytes, uint32_t back, int cost)
    {
        bytes = min(bytes, longest);
        int saved = base_worth + (int)bytes * rate - cost - 8 * (int)distance_extra_bits(back);
        if (bytes >= SHORTEST && saved > gain) {
            gain = saved;
            length = bytes;
            distance = back;
        }
    }
};

DEVICE choice literal_choice(const match_memory *shared, uint32_t word, int bytes_left)
{
    const uint8_t *costs = shared->literal_costs;
    int three = costs[byte_of(word, 0)] + costs[byte_of(word, 1)] + costs[byte_of(word, 2)];
    int rate = (three + costs[byte_of(word, 3)]) >> 2;
    return {(uint32_t)min(max(bytes_left, 0), (int)LONGEST), three - 3 * rate, rate, 0, 1, 0};
}

/* Returns the bytes from this lane's to the next change. `changes` has lane 0's byte in its top
 * bit, and `after` bytes without a change follow the group. */
DEVICE uint32_t run_from_lane(uint32_t changes, uint32_t after)
{
    uint32_t ahead = changes << lane_number();
    return (uint32_t)__clz((int)ahead) + (ahead ? 0 : after - lane_number());
}

DEVICE void offer_fixed(const match_memory *shared, choice &best, uint32_t group,
                        const uint32_t (&distances)[FIXED_DISTANCES])
{
    uint32_t lengths[FIXED_DISTANCES];
#pragma unroll
    for (uint32_t i = 0; i < FIXED_DISTANCES; i++)
        lengths[i] = min(run_from_lane(shared->changes[i][group], shared->same_after[i][group]),
                         best.longest);
    best.offer(max(lengths[0], lengths[1]), lengths[1] > lengths[0] ? distances[1] : distances[0],
               FIXED_MATCH_COST);
    best.offer(lengths[2], distances[2], FIXED_MATCH_COST);
}

/* Offers every lane its match at one distance, however long. Returns the length. */
DEVICE uint32_t offer_to_all(const match_memory *shared, choice &best, uint32_t place,
                             uint32_t first_place, uint32_t distance)
{
    const uint8_t *window = (const uint8_t *)shared->window;
    bool same = place >= first_place + distance && window[place] == window[place - distance];
    uint32_t lanes = __ballot_sync(WHOLE_WARP, same), lane = lane_number();
    uint32_t after = lanes >> 31 ? repeated_bytes(shared, place - lane + WARP, distance) : 0;
    uint32_t length = run_from_lane(__brev(~lanes), after);
    best.offer(length, distance, HASHED_MATCH_COST);
    return length;
}

/* Follows the warp's first few matches that are `open` to their ends. A distance that gives a long
 * match becomes `recent`, and is tried again in the next step. */
DEVICE void extend(const match_memory *shared, choice &best, uint32_t place, uint32_t first_place,
                   uint32_t distance, bool open, uint32_t &recent)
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
        uint32_t length = offer_to_all(shared, best, place, first_place, back);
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

DEVICE void offer_hashed(const match_memory *shared, choice &best, uint32_t place, uint2 ahead,
                         uint32_t first_place, uint2 candidates, uint32_t &recent)
{
    uint2 near = eight_bytes(shared->window, candidates.x),
          far = eight_bytes(shared->window, candidates.y);
    uint32_t length = candidates.x < place ? common_bytes(ahead, near) : 0;
    uint32_t distance = place - candidates.x;
    if (candidates.y < place && far.x == ahead.x && far.y == ahead.y) {
        length = 8;
        distance = place - candidates.y;
    }
    bool open = length == 8 && best.length < best.longest;
    best.offer(length, distance, HASHED_MATCH_COST);
    extend(shared, best, place, first_place, distance, open, recent);
}

/* What a thread keeps of a step until the parse has been walked. */
struct token {
    uint32_t length, distance_or_byte;
    uint32_t path; /* the lanes at which tokens begin, if one begins at this lane */
};

DEVICE token settle(match_memory *shared, const choice &best, uint32_t at, uint32_t byte)
{
    uint32_t lane = lane_number(), score = (uint32_t)best.gain << 9 | best.length;
    uint32_t rival = __shfl_sync(WHOLE_WARP, score, min(lane + 1, WARP - 1U));
    bool literal = best.length == 1 || (rival > score && (rival & 511) > best.length);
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

/* Counts a step's literals, and stores its matches and marks. A match is stored as its length above
 * its distance, until count_matches packs it. */
DEVICE void keep_tokens(match_memory *shared, const portion &own, uint32_t at, token last)
{
    uint32_t entry = shared->entries[warp_number()], lane = lane_number(), group = at / WARP;
    uint32_t path = __shfl_sync(WHOLE_WARP, last.path, entry);
    bool begins = (path >> lane & 1) && entry / WARP == group && at < own.bytes();
    bool is_match = begins && last.length > 1;
    uint32_t tokens = __ballot_sync(WHOLE_WARP, begins);
    uint32_t matches = __ballot_sync(WHOLE_WARP, is_match);
    uint32_t rank = (uint32_t)__popc(matches & ((1U << lane) - 1));
    if (is_match)
        own.matches()[rank * own.groups() + group] = last.length << 16 | last.distance_or_byte;
    else if (begins)
        atomicAdd(&shared->counts[last.distance_or_byte], 1U);
    if (lane == 0 && at < own.bytes())
        own.marks()[group] = {tokens, matches};
}

/* Packs the portion's matches and counts their symbols, with a thread for each group. */
DEVICE void count_matches(match_memory *shared, const portion &own)
{
    portion_marks marks =
        threadIdx.x < own.groups() ? own.marks()[threadIdx.x] : portion_marks{0, 0};
    uint32_t *column = own.matches() + threadIdx.x, count = (uint32_t)__popc(marks.matches);
    uint32_t kept[GROUP_MATCHES];
#pragma unroll
    for (uint32_t i = 0; i < GROUP_MATCHES; i++)
        kept[i] = i < count ? column[(size_t)i * own.groups()] : 0;
#pragma unroll
    for (uint32_t i = 0; i < GROUP_MATCHES; i++) {
        if (i >= count)
            break;
        uint32_t match = pack_match(kept[i] >> 16, kept[i] & 0xffff);
        column[(size_t)i * own.groups()] = match;
        atomicAdd(&shared->counts[length_symbol(match)], 1U);
        atomicAdd(&shared->counts[distance_symbol(match)], 1U);
    }
    add_warp_sum(&shared->tokens, (uint32_t)__popc(marks.tokens));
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
        shared->sampled = shared->tokens = shared->sum = shared->weighted_sum = 0;
}

DEVICE void parse(match_memory *shared, const portion &own, uint32_t first_place,
                  const uint32_t (&distances)[FIXED_DISTANCES])
{
    uint32_t bytes = own.bytes(), walked = 0, recent = 0;
    token last = {};
    for (uint32_t step = 0;; step += PORTION_THREADS) {
        bool more = step < bytes;
        uint32_t at = step + threadIdx.x, place = PORTION_HISTORY + (more ? at : 0);
        uint2 ahead = eight_bytes(shared->window, place);
        uint32_t old_short = *short_slot(shared, ahead), old_long = *long_slot(shared, ahead);
        __syncthreads();
        enter(shared, place, ahead);
        if (threadIdx.x == 0)
            walked = walk(shared, walked, step);
        __syncthreads();
        if (step > 0)
            keep_tokens(shared, own, at - PORTION_THREADS, last);
        if (!more)
            break;

        choice best = literal_choice(shared, ahead.x, (int)bytes - (int)at);
        offer_fixed(shared, best, at / WARP, distances);
        if (__ballot_sync(WHOLE_WARP, best.length < best.longest)) {
            uint2 candidates = make_uint2(candidate(*short_slot(shared, ahead), old_short, place),
                                          candidate(*long_slot(shared, ahead), old_long, place));
            offer_hashed(shared, best, place, ahead, first_place, candidates, recent);
        }
        last = settle(shared, best, at, ahead.x & 255);
    }
}

DEVICE void match_portion(match_memory *shared, const portion &own, uint32_t row_bytes)
{
    load_window(shared, own);
    uint32_t first_place = PORTION_HISTORY - min(own.offset(), PORTION_HISTORY);
    clear(shared, first_place);
    __syncthreads();

    survey_words(shared, own.bytes());
    for (uint32_t place = first_place + threadIdx.x; place < PORTION_HISTORY;
         place += PORTION_THREADS)
        enter(shared, place, eight_bytes(shared->window, place));
    __syncthreads();

    estimate_literal_costs(shared);
    uint32_t distances[] = {1, likeliest_pixel_size(shared), row_bytes};
#pragma unroll
    for (uint32_t i = 0; i < FIXED_DISTANCES; i++)
        shared->changes[i][threadIdx.x] = __brev(~same_bytes(shared, own, distances[i]));
    __syncthreads();

    for (uint32_t i = 0; i < FIXED_DISTANCES; i++)
        shared->same_after[i][threadIdx.x] = (uint16_t)same_after_group(shared->changes[i]);
    parse(shared, own, first_place, distances);
    __syncthreads();
    count_matches(shared, own);
    __syncthreads();

    portion_record *record = own.record();
    if (threadIdx.x < ALL_SYMBOLS)
        record->counts[threadIdx.x] = shared->counts[threadIdx.x];
    if (threadIdx.x == 0) {
        record->tokens = shared->tokens;
        record->sum = shared->sum % ADLER_PRIME;
        record->weighted_sum = shared->weighted_sum % ADLER_PRIME;
    }
}

} // namespace deflating

KERNEL(PORTION_THREADS, PORTION_BLOCKS) deflate_match(compress_args args)
{
    const compress_job &job = args.jobs[args.job_of_portion[blockIdx.x]];
    deflating::match_portion((match_memory *)shared_memory(),
                             deflating::portion_of(args, job, blockIdx.x - job.first_portion),
                             job.row_bytes);
}
