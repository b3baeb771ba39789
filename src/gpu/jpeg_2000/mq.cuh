/* The MQ arithmetic decoder (Annex C of T.800), and the raw bits of passes that bypass it. */
#ifndef WPX_GPU_JPEG_2000_MQ_CUH
#define WPX_GPU_JPEG_2000_MQ_CUH

#include "gpu/jpeg_2000/masks.cuh"

#define MQ_STATES 47
/* A decision shifts at most this many bits in. */
#define MQ_LONGEST_SHIFT 15

/* A context is a word: its probability in the top half, then a byte each for the number of the word
 * that follows the less and the more probable symbol. The lowest bit of the latter is that symbol.
 */
struct mq_table {
    uint32_t words[2 * MQ_STATES];
};

static constexpr mq_table mq_make_table()
{
    /* Table C.2: the probability, and the states after the more and the less probable symbol. */
    const uint16_t states[MQ_STATES][3] = {
        {0x5601, 1, 1},   {0x3401, 2, 6},   {0x1801, 3, 9},   {0x0ac1, 4, 12},  {0x0521, 5, 29},
        {0x0221, 38, 33}, {0x5601, 7, 6},   {0x5401, 8, 14},  {0x4801, 9, 14},  {0x3801, 10, 14},
        {0x3001, 11, 17}, {0x2401, 12, 18}, {0x1c01, 13, 20}, {0x1601, 29, 21}, {0x5601, 15, 14},
        {0x5401, 16, 14}, {0x5101, 17, 15}, {0x4801, 18, 16}, {0x3801, 19, 17}, {0x3401, 20, 18},
        {0x3001, 21, 19}, {0x2801, 22, 19}, {0x2401, 23, 20}, {0x2201, 24, 21}, {0x1c01, 25, 22},
        {0x1801, 26, 23}, {0x1601, 27, 24}, {0x1401, 28, 25}, {0x1201, 29, 26}, {0x1101, 30, 27},
        {0x0ac1, 31, 28}, {0x09c1, 32, 29}, {0x08a1, 33, 30}, {0x0521, 34, 31}, {0x0441, 35, 32},
        {0x02a1, 36, 33}, {0x0221, 37, 34}, {0x0141, 38, 35}, {0x0111, 39, 36}, {0x0085, 40, 37},
        {0x0049, 41, 38}, {0x0025, 42, 39}, {0x0015, 43, 40}, {0x0009, 44, 41}, {0x0005, 45, 42},
        {0x0001, 45, 43}, {0x5601, 46, 46}};
    mq_table table = {};
    for (uint32_t i = 0; i < 2 * MQ_STATES; i++) {
        const uint16_t *state = states[i / 2];
        uint32_t swaps = i / 2 == 0 || i / 2 == 6 || i / 2 == 14;
        table.words[i] = (uint32_t)state[0] << 16 | (2U * state[2] + (i % 2 ^ swaps)) << 8 |
                         (2U * state[1] + i % 2);
    }
    return table;
}

static __device__ constexpr mq_table mq_contexts = mq_make_table();

DEVICE uint32_t mq_context_in_state(uint32_t state)
{
    return __ldg(&mq_contexts.words[(size_t)2 * state]);
}

struct mq_decoder {
    /* The top 16 bits are compared with the probability, and `spare` more have been read. */
    uint64_t code;
    int spare;
    uint32_t interval; /* in the top half */

    uint32_t at, end; /* the offsets of the current contribution's unread bytes */
    uint32_t next, segment;
    bool after_ff, ended, raw;
};

/* Reads a byte. After 0xff comes one of seven bits and a carry, or a marker. From a marker on, and
 * past the segment's end, all bits are ones (C.3.4). */
DEVICE void mq_read_byte(const j2k_block_args &args, mq_decoder *mq)
{
    if (mq->at == mq->end && !mq->ended) {
        mq->ended =
            mq->next == J2K_NO_CONTRIBUTION || args.contributions[mq->next].segment != mq->segment;
        if (!mq->ended) {
            j2k_contribution more = args.contributions[mq->next];
            mq->at = more.offset;
            mq->end = more.offset + more.size;
            mq->next = more.next;
        }
    }
    uint32_t byte = mq->ended ? 0xff : __ldg(args.memory + mq->at++);
    if (mq->after_ff && byte > 0x8f) {
        mq->ended = true;
        mq->at = mq->end;
        byte = 0xff;
    }
    bool stuffed = mq->after_ff && !mq->ended;
    mq->spare += stuffed ? 7 : 8;
    mq->code += (uint64_t)(stuffed && mq->raw ? byte & 0x7f : byte) << (48 - mq->spare);
    mq->after_ff = byte == 0xff;
}

DEVICE void mq_refill(const j2k_block_args &args, mq_decoder *mq)
{
    while (mq->spare < MQ_LONGEST_SHIFT) {
        uint32_t bytes = mq->end - mq->at >= 4 ? j2k_four_bytes(args.memory + mq->at) : UINT32_MAX;
        if (LIKELY(!mq->after_ff && !j2k_has_ff_byte(bytes))) {
            mq->at += 4;
            mq->spare += 32;
            mq->code += (uint64_t)__byte_perm(bytes, 0, 0x0123) << (48 - mq->spare);
        } else {
            mq_read_byte(args, mq);
        }
    }
}

/* Starts on one of a code-block's segments. `next` is a contribution of it or of an earlier one. */
DEVICE void mq_start(const j2k_block_args &args, mq_decoder *mq, uint32_t segment, bool raw)
{
    uint32_t next = mq->next;
    while (next != J2K_NO_CONTRIBUTION && args.contributions[next].segment < segment)
        next = args.contributions[next].next;
    *mq = {0, raw ? -16 : -15, 0x8000U << 16, 0, 0, next, segment, false, false, raw};
    mq_refill(args, mq);
}

DEVICE void mq_shift(const j2k_block_args &args, mq_decoder *mq, int bits)
{
    mq->code <<= bits;
    mq->spare -= bits;
    if (mq->spare < MQ_LONGEST_SHIFT)
        mq_refill(args, mq);
}

/* Decodes a decision.
 *
 * The interval is split in two. The lower part has the size of the context's probability, and the
 * smaller part stands for the less probable symbol. With an interval of 0x9000, a probability of
 * 0x5601 and a code of 0x6000, the code lies in the upper part, of 0x39ff, which is the smaller. So
 * the symbol is the less probable one, and the code becomes 0x09ff. Both are then shifted by 2, to
 * bring the interval back above 0x8000. A context moves on whenever there is such a shift, which
 * most decisions do without. */
DEVICE uint32_t mq_decide(const j2k_block_args &args, mq_decoder *mq, uint32_t *context)
{
    uint32_t word = *context, probability = word & 0xffff0000, upper = mq->interval - probability;
    bool in_lower = (uint32_t)(mq->code >> 32) < probability;
    if (!in_lower && upper >> 31) {
        mq->code -= (uint64_t)probability << 32;
        mq->interval = upper;
        return word & 1;
    }
    uint32_t surprise = in_lower != (upper < probability);
    *context = __ldg(&mq_contexts.words[byte_of(word, surprise)]);
    mq->code -= (uint64_t)(in_lower ? 0 : probability) << 32;
    uint32_t interval = in_lower ? probability : upper;
    int shift = __clz((int)interval);
    mq->interval = interval << shift;
    mq_shift(args, mq, shift);
    return (word & 1) ^ surprise;
}

DEVICE uint32_t mq_raw_bit(const j2k_block_args &args, mq_decoder *mq)
{
    uint32_t bit = (uint32_t)(mq->code >> 63);
    mq_shift(args, mq, 1);
    return bit;
}

#endif
