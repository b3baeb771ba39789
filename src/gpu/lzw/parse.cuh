/* A warp turns bytes into exactly the codes of a serial encoder, many bytes at a time. */
#ifndef WPX_GPU_LZW_PARSE_CUH
#define WPX_GPU_LZW_PARSE_CUH

#include "gpu/lzw/dictionary.cuh"

namespace lzw_encoder
{

constexpr uint32_t FULL = LZW_FIRST_ENTRY + LZW_SEGMENT_CODES;

/* Returns a mask of the lanes that are reached from lane 0, if each passes on to lane `next`. */
DEVICE uint32_t follow_chain(uint32_t next)
{
    next = next < WARP ? next : lane_number();
    uint32_t reached = 1U << lane_number() | 1U << next;
    next = __shfl_sync(WHOLE_WARP, next, next);
    for (uint32_t steps = 2; steps < WARP; steps *= 2) {
        reached |= __shfl_sync(WHOLE_WARP, reached, next);
        next = __shfl_sync(WHOLE_WARP, next, next);
    }
    return __shfl_sync(WHOLE_WARP, reached, 0);
}

/* Takes the short strings that start in the next 32 bytes, and returns how many: 0 if the first is
 * long or ends the input. Each lane matches from its own byte. A match misses an entry that these
 * bytes add only if it would make the same entry again, so the strings end where two want one
 * slot. */
DEVICE uint32_t take_warp_bytes(parser *in)
{
    uint32_t lane = lane_number(), left = in->end - in->at;
    const uint8_t *bytes = stage(in, in->at, WARP + LZW_LANE_STRING + 1) + lane;
    uint32_t most = min(left - min(left, lane), LZW_LANE_STRING);
    match found = extend(*in, {bytes[0], 1, 0, 0}, bytes + 1, most);
    uint32_t starts = follow_chain(lane + found.length);
    uint32_t rank = __popc(starts & ((1U << lane) - 1));
    bool is_start = starts >> lane & 1;
    bool bids = is_start && found.slot != NO_SLOT && in->entry + rank < FULL;
    uint32_t *slot = in->shared->slots + (bids ? found.slot : 0);
    __syncwarp(); /* all lanes have matched */
    if (bids)
        atomicMin(slot, lane);
    __syncwarp();
    bool owns = bids && *slot == lane;
    uint32_t failed = __ballot_sync(WHOLE_WARP, is_start && !owns);
    uint32_t taken = starts & ~failed & lanes_through_first(failed);
    bool is_taken = taken >> lane & 1;
    __syncwarp(); /* all lanes have seen which one won each slot */
    if (owns)
        *slot = is_taken ? found.key | (in->entry + rank) : EMPTY;
    if (is_taken)
        in->codes[rank] = (uint16_t)found.code;
    uint32_t reach = __shfl_sync(WHOLE_WARP, lane + found.length, 31 - __clz((int)(taken | 1)));
    uint32_t count = __popc(taken);
    in->at += taken ? reach : 0;
    in->entry += count;
    in->codes += count;
    __syncwarp(); /* waits for the new entries */
    return count;
}

/* A long string of the table, known by a place where the input has it. Comparing the input with
 * that place is far quicker than a probe for each byte. Each of the first lanes holds one. */
struct trail {
    uint2 head; /* its first bytes */
    uint32_t source, length;
    uint16_t *marks; /* the codes of its prefixes of 1, 2, ... steps */
};

static_assert(LZW_TRAIL_STEP == sizeof(uint2) && LZW_TRAILS <= WARP);

DEVICE uint32_t warp_min(uint32_t value)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = min(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

/* Returns how many steps, up to `most`, the input at `in.at` shares with that at `source`. */
DEVICE uint32_t common_steps(const parser &in, uint32_t source, uint32_t most)
{
    constexpr uint32_t AT_ONCE = 4;
    for (uint32_t first = 0; first < most; first += AT_ONCE * WARP) {
        uint32_t differs = most;
        for (uint32_t i = 0; i < AT_ONCE; i++) {
            uint32_t step = min(first + i * WARP + lane_number(), most - 1);
            uint2 then = eight_bytes(in.input, source + step * LZW_TRAIL_STEP);
            uint2 now = eight_bytes(in.input, in.at + step * LZW_TRAIL_STEP);
            differs = min(differs, (then.x ^ now.x) | (then.y ^ now.y) ? step : most);
        }
        if (__ballot_sync(WHOLE_WARP, differs < most))
            return warp_min(differs);
    }
    return most;
}

/* Takes one string of any length. */
DEVICE void take_string(parser *in, trail *own)
{
    uint32_t lane = lane_number(), left = in->end - in->at;
    match found = {*stage(in, in->at, 2 * LZW_TRAIL_STEP), 1, 0, NO_SLOT};
    uint2 head = eight_bytes(in->shared->stage, in->at - in->staged);
    uint32_t holders =
        __ballot_sync(WHOLE_WARP, own->length > 0 && own->head.x == head.x &&
                                      own->head.y == head.y && left >= LZW_TRAIL_STEP);
    uint32_t holder = (uint32_t)__ffs((int)holders) - 1;
    if (holders) {
        uint32_t most = min(__shfl_sync(WHOLE_WARP, own->length, holder), left) / LZW_TRAIL_STEP;
        uint32_t steps = common_steps(*in, __shfl_sync(WHOLE_WARP, own->source, holder), most);
        found.code = __shfl_sync(WHOLE_WARP, lane == holder ? own->marks[steps - 1] : 0U, holder);
        found.length = steps * LZW_TRAIL_STEP;
    }
    while (found.length < left) {
        uint32_t steps = found.length / LZW_TRAIL_STEP, goal = (steps + 1) * LZW_TRAIL_STEP;
        const uint8_t *next = stage(in, in->at + found.length, LZW_TRAIL_STEP + 1);
        found = extend(*in, found, next, min(goal, left));
        if (found.length < goal)
            break;
        if (holder >= WARP) /* replaces the shortest trail */
            holder = warp_min(lane < LZW_TRAILS ? own->length * WARP + lane : EMPTY) % WARP;
        if (lane == holder) {
            *own = {head, in->at, goal, own->marks};
            own->marks[steps] = (uint16_t)found.code;
        }
    }
    __syncwarp(); /* all lanes have matched */
    if (lane == 0) {
        *in->codes = (uint16_t)found.code;
        if (found.slot != NO_SLOT)
            in->shared->slots[found.slot] = found.key | in->entry;
    }
    in->at += found.length;
    in->entry++;
    in->codes++;
    __syncwarp(); /* waits for the new entry */
}

/* Writes the input's codes, and returns their number. The clears that follow every
 * LZW_SEGMENT_CODES codes are left out. */
DEVICE uint32_t parse(parser in, uint16_t *marks)
{
    /* The average is of about the last MEMORY steps, and scaled by as much. */
    constexpr uint32_t MEMORY = 8, LONG = MEMORY * LZW_LONG_AVERAGE;
    const uint16_t *first = in.codes;
    fill_stage(&in, in.at);
    for (uint32_t average = 0; in.at < in.end;) {
        clear_table(&in);
        trail own = {make_uint2(0, 0), 0, 0, marks};
        while (in.at < in.end && in.entry < FULL) {
            uint32_t start = in.at, count = average < LONG ? take_warp_bytes(&in) : 0;
            if (count == 0)
                take_string(&in, &own);
            average -= average / MEMORY;
            average += count > 1 ? 0 : min(in.at - start, LONG);
        }
    }
    return (uint32_t)(in.codes - first);
}

} // namespace lzw_encoder

#endif
