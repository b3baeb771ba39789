/* Decodes a part's Huffman-coded literals into the pool (RFC 8878, 3.1.1.3.1 and 4.2.2).
 *
 * A warp takes one stream, 32 subsequences at a time. Each lane counts the codes in its subsequence
 * from a guess at where the first one starts. It then follows the true start, which is where the
 * subsequence before ended, only until the two tracks meet. That is repeated until no end moves; at
 * worst one more lane is right each time. Then the lanes know where their literals go, and decode
 * them.
 *
 * Example. Let a be 1, b 01, c 000 and d 001, and let subsequences have 9 bits (real ones have up
 * to 1,248). Positions count down from 18, and the bits 011000110 000110011 are the symbols
 * b a c a a c b a d a:
 *
 *   lane 0            18 b 16 a 15 c 12 a 11 a 10 c 7    6 codes, and it ends at 7
 *   lane 1, guessed    9 c  6 a  5 a  4 d  1 a  0        5 codes
 *   lane 1, true       7 b  5                            the tracks meet at 5
 *
 * move_start always advances the track that is behind: 9 to 6, 6 to 5, and then 7 to 5. That drops
 * two codes and adds one, so lane 1 has 5 - 2 + 1 = 4 without reading the rest of its subsequence
 * again. Its end has not moved, so no later lane is affected. It writes from literal 6 on. */
#ifndef WPX_GPU_ZSTD_LITERALS_CUH
#define WPX_GPU_ZSTD_LITERALS_CUH

#include "gpu/zstd/tree.cuh"

namespace zstd
{

/* The bits of a subsequence. The longest is an odd number of words, so lanes start in different
 * banks. */
constexpr uint32_t LONGEST_SUBSEQUENCE = 39 * 32, SHORTEST_SUBSEQUENCE = 64;
/* The words that are staged for 32 subsequences. The top word may hold no bit, and a reader looks
 * up to 32 bits below the last subsequence. */
constexpr int LITERAL_WORDS = LONGEST_SUBSEQUENCE * WARP / 32 + 3;

struct literal_memory {
    uint16_t lookup[1 << LONGEST_CODE];
    uint32_t staged[ZSTD_ENTROPY_WARPS][LITERAL_WORDS];
    tree work;
};

struct code_reader {
    const uint16_t *lookup;
    const uint32_t *staged;
    uint32_t unused_bits; /* 32 less the length of the longest code */
};

DEVICE uint32_t read_code(const code_reader &codes, uint32_t &position)
{
    uint32_t entry = codes.lookup[peek(codes.staged, position) >> codes.unused_bits];
    position -= entry & 255;
    return entry >> 8;
}

/* Reads two codes from one peek, and returns their symbols in bytes 1 and 3. */
DEVICE uint32_t read_two_codes(const code_reader &codes, uint32_t &position)
{
    uint32_t bits = peek(codes.staged, position);
    uint32_t first = codes.lookup[bits >> codes.unused_bits];
    uint32_t second = codes.lookup[__funnelshift_l(0, bits, first) >> codes.unused_bits];
    position -= (first + second) & 255;
    return first | second << 16;
}

/* A lane's share of a stream: the `count` codes from `start` on that begin above `floor`. */
struct subsequence {
    uint32_t start, floor, end, count;
};

DEVICE subsequence count_codes(const code_reader &codes, uint32_t start, uint32_t floor)
{
    subsequence run = {start, floor, start, 0};
    for (; run.end > floor + LONGEST_CODE; run.count += 2)
        read_two_codes(codes, run.end);
    for (; run.end > floor; run.count++)
        read_code(codes, run.end);
    return run;
}

/* Moves a subsequence's start, and corrects its count and end by reading until the two tracks
 * meet. */
DEVICE void move_start(const code_reader &codes, subsequence &run, uint32_t start)
{
    uint32_t old_track = run.start, new_track = start;
    while (old_track != new_track && max(old_track, new_track) > run.floor) {
        bool is_new = new_track > old_track;
        uint32_t position = max(old_track, new_track);
        read_code(codes, position);
        run.count += is_new ? 1 : -1;
        new_track = is_new ? position : new_track;
        old_track = is_new ? old_track : position;
    }
    run.start = start;
    if (old_track != new_track)
        run.end = new_track;
}

DEVICE void write_symbols(const code_reader &codes, const subsequence &run, uint8_t *to)
{
    uint32_t position = run.start, left = run.count;
    for (; left > 0 && (uintptr_t)to % 4; left--)
        *to++ = (uint8_t)read_code(codes, position);
    for (; left >= 4; left -= 4, to += 4) {
        uint32_t first = read_two_codes(codes, position), second = read_two_codes(codes, position);
        *(uint32_t *)to = __byte_perm(first, second, 0x7531);
    }
    for (; left > 0; left--)
        *to++ = (uint8_t)read_code(codes, position);
}

/* Decodes a stream with one warp, and tells whether it held exactly `count` codes. */
DEVICE bool decode_stream(literal_memory &shared, bit_stream stream, uint8_t *to, uint32_t count)
{
    uint32_t *staged = shared.staged[warp_number()];
    uint32_t longest = shared.work.longest, lane = lane_number();
    code_reader codes = {shared.lookup, staged, 32 - longest};
    while (stream.top > stream.bottom) {
        int origin = stage_bits<LITERAL_WORDS>(staged, stream);
        uint32_t top = stream.top - origin, left = stream.top - stream.bottom;
        /* Codes that all have one length never fall into step. Subsequences are a multiple of the
         * longest code, so that their guesses are right. */
        uint32_t length = max(left / WARP + longest, SHORTEST_SUBSEQUENCE);
        length = min(length, LONGEST_SUBSEQUENCE) / longest * longest;
        uint32_t subsequences = min((left + length - 1) / length, (uint32_t)WARP);
        subsequence run = count_codes(codes, top - min(lane * length, left),
                                      top - min((lane + 1) * length, left));
        for (uint32_t round = 1; round < subsequences; round++) {
            uint32_t start = __shfl_up_sync(WHOLE_WARP, run.end, 1);
            bool moves = lane > 0 && lane < subsequences && start != run.start;
            if (!__ballot_sync(WHOLE_WARP, moves))
                break;
            if (moves)
                move_start(codes, run, start);
        }
        uint32_t through = warp_scan<plus>(run.count), total = last_lane_of(through);
        if (total > count)
            return false;
        write_symbols(codes, run, to + through - run.count);
        to += total;
        count -= total;
        stream.top = origin + (int)__shfl_sync(WHOLE_WARP, run.end, subsequences - 1);
    }
    return stream.top == stream.bottom && count == 0;
}

/* Decodes a part's literals with the whole block. Each warp tells whether its stream was valid. */
DEVICE bool decode_literals(literal_memory &shared, const chunk &from, const zstd_part &part)
{
    __syncthreads(); /* the previous part's table has been used */
    if (warp_number() == 0) {
        uint32_t longest = read_tree(shared.work, from.input + part.tree);
        if (lane_number() == 0)
            shared.work.longest = longest;
    }
    __syncthreads();
    if (!shared.work.longest)
        return false;
    fill_lookup(shared.work, shared.lookup, ZSTD_ENTROPY_WARPS * WARP);
    __syncthreads();

    uint32_t start = part.literals, end = part.literals_end, count = part.literal_count;
    uint32_t stream = warp_number();
    uint8_t *to = from.scratch + part.pool + sequence_bytes(part.sequence_count);
    if (part.tree == start)
        start += tree_bytes(from.input + start);
    if (part.flags & FOUR_STREAMS) {
        const uint8_t *sizes = from.input + start;
        uint32_t quarter = (count + 3) / 4;
        start += 6;
        for (uint32_t i = 0; i < stream; i++)
            start += load_bits(sizes + 2 * i) & 0xffff;
        if (stream < 3)
            end = start + (load_bits(sizes + 2 * stream) & 0xffff);
        if (3 * quarter > count)
            return false;
        to += stream * quarter;
        count = stream < 3 ? quarter : count - 3 * quarter;
    } else if (stream > 0) {
        return true;
    }
    return start < end && end <= part.literals_end &&
           decode_stream(shared, open_stream(from.input, start, end), to, count);
}

} // namespace zstd

#endif
