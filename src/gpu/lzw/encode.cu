/* Compresses chunks with LZW, in three kernels with a block for each portion.
 * lzw_parse: a warp finds the portion's codes, starting from an empty table. Of a flat portion,
 *            which will be joined to others, it only estimates their number.
 * lzw_join:  portions with few codes lose much by their empty tables, so a warp parses each group
 *            of them again as one.
 * lzw_pack:  writes a group's codes at their bits of the stream, with the clears and the end.
 * Trusts:    the jobs. */
#include "gpu/encode/jobs.h"
#include "gpu/lzw/parse.cuh"

namespace lzw_encoder
{

struct portion {
    compress_job *job;
    uint32_t number, count; /* the portion's number, and the chunk's portions */
    uint32_t bytes;         /* the size of each portion but the last */
    lzw_tally *tallies;     /* one for each portion of the chunk */
    uint16_t *codes, *marks;
};

DEVICE portion find_portion(const compress_args &args)
{
    compress_job *job = &args.jobs[args.job_of_portion[blockIdx.x]];
    uint32_t size = job->input_bytes, number = blockIdx.x - job->first_portion;
    uint32_t count = LZW_PORTIONS(size), bytes = (size + count - 1) / count;
    lzw_tally *tallies = (lzw_tally *)(args.memory + job->scratch);
    uint16_t *codes = (uint16_t *)(tallies + count);
    uint32_t trail = number * LZW_TRAILS + lane_number() % LZW_TRAILS;
    uint32_t start = number * bytes, marks = size + trail * LZW_TRAIL_MARKS(size);
    return {job, number, count, bytes, tallies, codes + start, codes + marks};
}

DEVICE uint32_t parse_portions(const compress_args &args, const portion &first, uint32_t count)
{
    uint32_t start = first.number * first.bytes;
    uint32_t end = min(start + count * first.bytes, first.job->input_bytes);
    return parse({(lzw_encode_shared *)shared_memory(), args.memory + first.job->input, start, end,
                  0, 0, first.codes},
                 first.marks);
}

/* Estimates a flat portion's codes, and returns 0 for any other. A run of 44,000 bytes takes
 * 300. */
DEVICE uint32_t estimate_codes(const compress_args &args, const portion &own)
{
    constexpr uint32_t AT_ONCE = 4;
    uint32_t start = own.number * own.bytes, changes = 0;
    uint32_t end = min(start + own.bytes, own.job->input_bytes) / 16;
    const uint4 *input = (const uint4 *)(args.memory + own.job->input);
    for (uint32_t first = start / 16; first < end; first += AT_ONCE * WARP) {
        uint32_t found = 0;
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; i++) {
            uint4 four = __ldg(input + min(first + i * WARP + lane_number(), end - 1));
            uint32_t before = __shfl_up_sync(WHOLE_WARP, four.w, 1);
            found +=
                (four.x != before) + (four.y != four.x) + (four.z != four.y) + (four.w != four.z);
        }
        changes += warp_sum(found);
        if (changes > own.bytes / 4 / LZW_FLAT_WORDS)
            return 0;
    }
    return 300 + 2 * changes;
}

constexpr uint32_t GROUP_WEIGHT = LZW_GROUP_TABLES * LZW_SEGMENT_CODES;

/* Returns about how many codes a portion adds to a group, from its `codes` alone. A run's codes
 * grow with the root of its length, so their squares add up. Of the codes beyond a plain run's, a
 * good part stays in any group. */
DEVICE uint32_t weight_of(uint32_t codes)
{
    uint32_t square = codes * min(codes, GROUP_WEIGHT);
    uint32_t beyond_run = square > 4 * LZW_ENCODE_PORTION ? codes / 4 : 0;
    return min(max(square / LZW_SEGMENT_CODES, beyond_run), GROUP_WEIGHT);
}

static_assert((uint64_t)LZW_ENCODE_PORTION * GROUP_WEIGHT <= UINT32_MAX);

/* Returns how many portions are in the group that starts with this portion, or 0 if none starts
 * here. The chunk's weight is cut into equal shares of at least GROUP_WEIGHT, and a group has the
 * portions that start in one share. */
DEVICE uint32_t group_size(const portion &own)
{
    uint32_t before = 0, total = 0;
    for (uint32_t i = lane_number(); i < own.count; i += WARP) {
        uint32_t weight = weight_of(own.tallies[i].alone);
        before += i < own.number ? weight : 0;
        total += weight;
    }
    total = max(warp_sum(total), GROUP_WEIGHT);
    uint32_t shares = total / GROUP_WEIGHT, share = (total + shares - 1) / shares;
    before = warp_sum(before) % share;
    if (own.number > 0 && before >= weight_of(own.tallies[own.number - 1].alone))
        return 0;
    uint32_t end = own.number;
    while (end < own.count && before < share)
        before += weight_of(own.tallies[end++].alone);
    return end - own.number;
}

/* Codes widen from 9 bits at these places after a clear. */
constexpr uint32_t FIRST_10 = 254, FIRST_11 = 766, FIRST_12 = 1790;

DEVICE constexpr uint32_t bits_before(uint32_t place)
{
    return 9 * place + (place > FIRST_10 ? place - FIRST_10 : 0) +
           (place > FIRST_11 ? place - FIRST_11 : 0) + (place > FIRST_12 ? place - FIRST_12 : 0);
}

constexpr uint32_t SEGMENT_BITS = 12 * (LZW_SEGMENT_CODES + 1) - FIRST_10 - FIRST_11 - FIRST_12;

DEVICE uint32_t place_at(uint32_t bit)
{
    return min(min(bit / 9, (bit + FIRST_10) / 10),
               min((bit + FIRST_10 + FIRST_11) / 11, (bit + FIRST_10 + FIRST_11 + FIRST_12) / 12));
}

/* Returns the bits that a group's codes take, with the clear or end that follows them. */
DEVICE uint32_t group_bits(uint32_t codes)
{
    if (codes == 0)
        return 0;
    uint32_t full = (codes - 1) / LZW_SEGMENT_CODES;
    return full * SEGMENT_BITS + bits_before(codes - full * LZW_SEGMENT_CODES + 1);
}

/* Returns 32 bits of a group's stream, from `bit` on. The code `last` closes it, and zeros
 * follow. */
DEVICE uint32_t bits_at(const uint16_t *codes, uint32_t count, uint32_t last, uint32_t bit)
{
    uint32_t place = place_at(bit % SEGMENT_BITS);
    uint32_t index = bit / SEGMENT_BITS * LZW_SEGMENT_CODES + place;
    uint32_t room = 64 + bit % SEGMENT_BITS - bits_before(place);
    uint64_t bits = 0;
    for (int i = 0; i < 5; i++) {
        bool clears = place == LZW_SEGMENT_CODES && index < count;
        uint32_t code = index < count ? __ldg(codes + index) : index == count ? last : 0;
        room -= 9 + (place >= FIRST_10) + (place >= FIRST_11) + (place >= FIRST_12);
        bits |= (uint64_t)(clears ? LZW_CLEAR : code) << room;
        place = clears ? 0 : place + 1;
        index += !clears;
    }
    return (uint32_t)(bits >> 32);
}

} // namespace lzw_encoder

KERNEL(WARP, 8) lzw_parse(compress_args args)
{
    lzw_encoder::portion own = lzw_encoder::find_portion(args);
    uint32_t estimate = own.count > 1 ? lzw_encoder::estimate_codes(args, own) : 0;
    uint32_t codes = estimate ? 0 : lzw_encoder::parse_portions(args, own, 1);
    if (threadIdx.x == 0)
        own.tallies[own.number] = {estimate + codes, codes};
}

KERNEL(WARP, 8) lzw_join(compress_args args)
{
    lzw_encoder::portion own = lzw_encoder::find_portion(args);
    bool parsed = own.tallies[own.number].codes > 0;
    uint32_t portions = lzw_encoder::group_size(own);
    if (portions == 1 && parsed)
        return;
    uint32_t codes = portions ? lzw_encoder::parse_portions(args, own, portions) : 0;
    if (threadIdx.x == 0)
        own.tallies[own.number].codes = codes;
}

KERNEL(LZW_PACK_THREADS, 4) lzw_pack(compress_args args)
{
    using namespace lzw_encoder;
    portion own = find_portion(args);
    uint32_t count = own.tallies[own.number].codes, start = 0, total = 0;
    if (count == 0)
        return;
    for (uint32_t i = lane_number(); i < own.count; i += WARP) {
        uint32_t bits = group_bits(own.tallies[i].codes);
        start += i < own.number ? bits : 0;
        total += bits;
    }
    start = 9 + warp_sum(start);
    total = 9 + warp_sum(total);
    /* A clear ends in eight zeros, so a byte that two groups share is left to the second. */
    uint32_t end = start + group_bits(count), last = end == total ? LZW_END : LZW_CLEAR;
    uint32_t first_byte = start / 8, end_byte = (end == total ? end + 7 : end) / 8;
    uint8_t *output = args.memory + own.job->output;
    for (uint32_t at = (first_byte & ~3U) + 4 * threadIdx.x; at < end_byte;
         at += 4 * LZW_PACK_THREADS) {
        uint32_t bit = max(8 * at, start);
        uint32_t word = bits_at(own.codes, count, last, bit - start) >> (bit - 8 * at);
        if (at >= first_byte && at + 4 <= end_byte)
            *(uint32_t *)(output + at) = __byte_perm(word, 0, 0x0123);
        else
            for (uint32_t i = max(at, first_byte); i < min(at + 4, end_byte); i++)
                output[i] = (uint8_t)(word >> 8 * (at + 3 - i));
    }
    if (own.number == 0 && threadIdx.x == 0) {
        output[0] = LZW_CLEAR >> 1;
        own.job->output_bytes = (total + 7) / 8;
    }
}
