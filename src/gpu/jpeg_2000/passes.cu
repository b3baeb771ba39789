/* Decodes classic code-blocks: the three coding passes of each bit-plane (Annex D of T.800).
 * Grid:   a warp for a few code-blocks of about the same cost, the costliest first.
 * Thread: a whole code-block, since an MQ stream cannot be entered midway. All lanes go through the
 *         same passes in the same order, and skip by mask to the samples that a pass codes.
 * Trusts: the jobs. Any data decodes to something, in a number of steps that the jobs bound. */
#include "gpu/jpeg_2000/contexts.cuh"
#include "gpu/jpeg_2000/mq.cuh"

struct j2k_coder {
    j2k_code_block block;
    mq_decoder mq;
    uint32_t *contexts;
    /* A sample is `visited` if this bit-plane's first pass has coded it. */
    uint32_t *significant, *negative, *visited, *refined;
    const uint8_t *significance_table;
    uint32_t plane;
};

DEVICE void j2k_reset_contexts(const j2k_coder *coder)
{
    for (int i = 0; i < J2K_CONTEXTS; i++)
        coder->contexts[i] = mq_context_in_state(i == 0                     ? 4
                                                 : i == J2K_RUN_CONTEXT     ? 3
                                                 : i == J2K_UNIFORM_CONTEXT ? 46
                                                                            : 0);
}

DEVICE uint32_t j2k_decide(const j2k_block_args &args, j2k_coder *coder, uint32_t context)
{
    return mq_decide(args, &coder->mq, &coder->contexts[context]);
}

DEVICE uint32_t j2k_significance_context(const j2k_coder *coder, const j2k_around &significant,
                                         uint32_t sample)
{
    return __ldg(coder->significance_table + j2k_significance_pattern(significant, sample));
}

/* Decodes the sign of a sample that has become significant, and notes both. */
template <bool RAW>
DEVICE void j2k_add_significant(const j2k_block_args &args, j2k_coder *coder,
                                const j2k_group &group, uint32_t sample, j2k_around *significant,
                                j2k_around *negative)
{
    uint32_t sign;
    if (RAW) {
        sign = mq_raw_bit(args, &coder->mq);
    } else {
        uint32_t entry = __ldg(&j2k_contexts.sign[j2k_straight_pattern(*significant, sample) |
                                                  j2k_straight_pattern(*negative, sample) << 2]);
        sign = j2k_decide(args, coder, entry / 2) ^ (entry & 1);
    }
    j2k_set_around(significant, 1U << sample);
    j2k_set_around(negative, sign << sample);
    args.coefficients[j2k_place_of(coder->block, group, sample)] =
        j2k_first_value(sign, coder->plane);
}

/* The first pass codes the samples that are not significant, but have a neighbour that is. */
template <bool RAW>
DEVICE void j2k_propagate(const j2k_block_args &args, j2k_coder *coder, const j2k_group &group)
{
    j2k_around significant = j2k_look_around(coder->significant, coder->block, group.word);
    uint32_t open = group.inside & ~j2k_own_bits(significant), visited = 0;
    uint32_t candidates = open & j2k_with_neighbours(significant);
    if (candidates) {
        j2k_around negative = j2k_look_around(coder->negative, coder->block, group.word);
        do {
            uint32_t sample = j2k_lowest(candidates);
            visited |= 1U << sample;
            if (RAW ? mq_raw_bit(args, &coder->mq)
                    : j2k_decide(args, coder,
                                 j2k_significance_context(coder, significant, sample))) {
                j2k_add_significant<RAW>(args, coder, group, sample, &significant, &negative);
                candidates = open & j2k_with_neighbours(significant);
            }
            candidates &= j2k_after(sample);
        } while (candidates);
        coder->significant[group.word] = j2k_own_bits(significant);
        coder->negative[group.word] = j2k_own_bits(negative);
    }
    coder->visited[group.word] = visited;
}

/* The second adds a bit to those that were significant before this bit-plane. */
template <bool RAW>
DEVICE void j2k_refine_group(const j2k_block_args &args, j2k_coder *coder, const j2k_group &group)
{
    uint32_t candidates = coder->significant[group.word] & ~coder->visited[group.word];
    uint32_t refined = coder->refined[group.word], accompanied = 0;
    if (candidates & ~refined)
        accompanied =
            j2k_with_neighbours(j2k_look_around(coder->significant, coder->block, group.word));
    coder->refined[group.word] = refined | candidates;
    for (; candidates; candidates &= candidates - 1) {
        uint32_t sample = j2k_lowest(candidates);
        uint32_t context =
            J2K_REFINE_CONTEXT + (refined >> sample & 1 ? 2 : accompanied >> sample & 1);
        uint32_t bit = RAW ? mq_raw_bit(args, &coder->mq) : j2k_decide(args, coder, context);
        j2k_refine(&args.coefficients[j2k_place_of(coder->block, group, sample)], bit,
                   coder->plane);
    }
}

/* Decodes decisions that are as likely 0 as 1. */
DEVICE uint32_t j2k_uniform_number(const j2k_block_args &args, j2k_coder *coder, int bits)
{
    uint32_t number = 0;
#pragma unroll 1
    for (int i = 0; i < bits; i++)
        number = 2 * number + j2k_decide(args, coder, J2K_UNIFORM_CONTEXT);
    return number;
}

/* The third codes the rest. One decision stands for a whole column that has nothing significant
 * around it. If that is 1, two more tell the column's first significant sample. */
DEVICE void j2k_clean_up(const j2k_block_args &args, j2k_coder *coder, const j2k_group &group)
{
    uint32_t candidates =
        group.inside & ~coder->significant[group.word] & ~coder->visited[group.word];
    if (!candidates)
        return;
    j2k_around significant = j2k_look_around(coder->significant, coder->block, group.word);
    j2k_around negative = j2k_look_around(coder->negative, coder->block, group.word);
    uint32_t lonely = candidates & ~j2k_with_neighbours(significant);
    do {
        uint32_t sample = j2k_lowest(candidates);
        bool found;
        if (sample % 4 == 0 && (lonely >> sample & 15) == 15) {
            uint32_t ahead = lonely >> sample;
            while (!(found = j2k_decide(args, coder, J2K_RUN_CONTEXT)) &&
                   ((ahead >>= 4) & 15) == 15)
                sample += 4;
            sample += found ? j2k_uniform_number(args, coder, 2) : 3;
        } else {
            found = j2k_decide(args, coder, j2k_significance_context(coder, significant, sample));
        }
        if (found) {
            j2k_add_significant<false>(args, coder, group, sample, &significant, &negative);
            lonely &= ~j2k_with_neighbours(significant);
        }
        candidates &= j2k_after(sample);
    } while (candidates);
    coder->significant[group.word] = j2k_own_bits(significant);
    coder->negative[group.word] = j2k_own_bits(negative);
}

enum { J2K_PROPAGATION, J2K_REFINEMENT, J2K_CLEANUP };

template <bool RAW>
DEVICE void j2k_run_pass(const j2k_block_args &args, j2k_coder *coder, uint32_t kind)
{
    const j2k_code_block &block = coder->block;
    if (kind == J2K_PROPAGATION)
        j2k_each_group(block,
                       [&](const j2k_group &group) { j2k_propagate<RAW>(args, coder, group); });
    else if (RAW || kind == J2K_REFINEMENT)
        j2k_each_group(block,
                       [&](const j2k_group &group) { j2k_refine_group<RAW>(args, coder, group); });
    else
        j2k_each_group(block, [&](const j2k_group &group) { j2k_clean_up(args, coder, group); });
}

/* Only `significant` has a border. The other masks' neighbours are read too, but do not count. */
DEVICE void j2k_start_coder(j2k_coder *coder)
{
    const j2k_code_block &block = coder->block;
    uint32_t pitch = j2k_mask_pitch(block.width), words = pitch * j2k_stripe_count(block.height);
    j2k_clear_words(coder->contexts, j2k_lane_words(&block));
    coder->significant = coder->contexts + (J2K_CONTEXTS + pitch + 1);
    coder->negative = coder->significant + (words + pitch + 1);
    coder->visited = coder->negative + words;
    coder->refined = coder->visited + words;
    coder->significance_table = j2k_significance_table(block.orientation);
    coder->mq.next = block.first;
}

KERNEL(WARP, 24) j2k_passes(j2k_block_args args)
{
    j2k_coder coder = {};
    if (!j2k_take_block(args, &coder.block, &coder.contexts))
        return;
    j2k_start_coder(&coder);
    uint32_t switches = coder.block.switches, planes = coder.block.planes;
    /* The first bit-plane has only a cleanup pass. */
    for (uint32_t pass = 0; pass < min((uint32_t)coder.block.passes, 3 * planes - 2); pass++) {
        uint32_t kind = (pass + 2) % 3, segment = j2k_segment_of_pass(switches, pass);
        bool raw = switches & J2K_BYPASS && pass >= J2K_PASSES_BEFORE_BYPASS && kind != J2K_CLEANUP;
        coder.plane = planes - 1 - (pass + 2) / 3;
        if (pass == 0 || segment != coder.mq.segment)
            mq_start(args, &coder.mq, segment, raw);
        if (pass == 0 || switches & J2K_RESET)
            j2k_reset_contexts(&coder);
        if (raw)
            j2k_run_pass<true>(args, &coder, kind);
        else
            j2k_run_pass<false>(args, &coder, kind);
        /* As in OpenJPEG, the symbols that end a bit-plane (D.5) are not checked. */
        if (kind == J2K_CLEANUP && switches & J2K_SEGMENT_SYMBOLS)
            j2k_uniform_number(args, &coder, 4);
    }
}
