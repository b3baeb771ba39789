/* Decodes HT code-blocks (clause 7 of T.814): the cleanup pass, and the two that may refine it.
 * Grid:   a warp for up to 32 code-blocks of about the same length, the longest first.
 * Thread: a whole code-block, a pair of quads at a time. A quad is 2 x 2 samples, numbered 0 2
 *                                                                                          1 3.
 * Trusts: the jobs. It checks the sizes, exponents and places that the data gives. */
#include "gpu/jpeg_2000/ht_codes.cuh"
#include "gpu/jpeg_2000/ht_streams.cuh"

#define HT_LONGEST_SUFFIX 4079

struct ht_decoder {
    j2k_code_block block;
    ht_bits magnitudes, codewords;
    ht_runs runs;
    uint32_t *exponents;   /* a byte for each sample of the row above; 0 if it is not significant */
    uint32_t *significant; /* only if there are further passes */
};

/* Decodes which of a quad's samples are significant. In context 0 a run says whether any is. */
DEVICE uint32_t ht_read_quad(const j2k_block_args &args, ht_decoder *decoder, bool first_row,
                             uint32_t context)
{
    if (context == 0 && !ht_run_symbol(args.memory, &decoder->runs))
        return 0;
    uint32_t next_bits = (uint32_t)decoder->codewords.bits & (HT_CODEWORDS - 1);
    uint32_t quad = __ldg(&ht_codes.quads[!first_row][context][next_bits]);
    ht_take(&decoder->codewords, ht_codeword_bits(quad));
    return quad;
}

/* The prefixes 1, 01, 001 and 000 stand for 1, 2, 3 and 5. The last two have a suffix. */
DEVICE uint32_t ht_read_prefix(ht_bits *from)
{
    uint32_t zeros = j2k_lowest((uint32_t)from->bits | 8);
    ht_take(from, min(zeros + 1, 3U));
    return zeros == 3 ? 5 : zeros + 1;
}

DEVICE uint32_t ht_add_suffix(ht_bits *from, uint32_t prefix)
{
    return prefix + ht_take(from, prefix == 5 ? 5 : prefix == 3);
}

/* Decodes by how much each of two quads' exponent bounds exceeds its prediction (7.3.6). */
DEVICE void ht_read_excesses(const j2k_block_args &args, ht_decoder *decoder, bool first_row,
                             const uint32_t (&quads)[2], uint32_t (&excesses)[2])
{
    ht_bits *from = &decoder->codewords;
    bool paired = first_row && ht_has_excess(quads[0]) && ht_has_excess(quads[1]);
    bool both_large = paired && ht_run_symbol(args.memory, &decoder->runs);
    uint32_t first = ht_has_excess(quads[0]) ? ht_read_prefix(from) : 0, second = 0;
    if (paired && !both_large && first > 2)
        second = 1 + ht_take(from, 1);
    else if (ht_has_excess(quads[1]))
        second = ht_read_prefix(from);
    excesses[0] = ht_add_suffix(from, first) + 2 * both_large;
    excesses[1] = ht_add_suffix(from, second) + 2 * both_large;
}

/* Decodes and writes a quad's significant samples. Returns the exponents of its lower two.
 *
 * A sample is coded as 2 * (magnitude - 1) + sign, in `bound` bits. The codeword may have told the
 * highest of those: with a bound of 3, a known 1 and the bits 01, that is 0b101, or -3. */
DEVICE uint32_t ht_read_samples(const j2k_block_args &args, ht_decoder *decoder, uint32_t quad,
                                uint32_t bound, uint32_t place)
{
    const j2k_code_block &block = decoder->block;
    uint32_t exponents = 0;
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        if (!(ht_pattern(quad) >> i & 1))
            continue;
        ht_fill_forwards(args.memory, &decoder->magnitudes, 0xff);
        uint32_t bits = bound - (ht_known_tops(quad) >> i & 1);
        uint32_t code = ht_take(&decoder->magnitudes, bits), sign = code & 1;
        code |= (ht_tops(quad) >> i & 1) << bits | 1;
        args.coefficients[place + i % 2 * block.pitch + i / 2] =
            sign << 31 | (code + 2) << (block.planes - 1);
        exponents |= i % 2 ? (32 - (uint32_t)__clz((int)code)) << i / 2 * 8 : 0;
    }
    return exponents;
}

/* A quad's context (7.3.5) comes from the pattern of the one before it and, after the first row,
 * from four exponents of the row above, which start a column to its left. */
DEVICE uint32_t ht_context(bool first_row, uint32_t before, uint32_t above)
{
    if (first_row)
        return (before & 1) | before >> 1;
    return ((above & 0xffff) != 0) | (before > 3) << 1 | (above >> 16 != 0) << 2;
}

DEVICE uint32_t ht_predict_bound(uint32_t pattern, uint32_t above)
{
    uint32_t most =
        max(max(byte_of(above, 0), byte_of(above, 1)), max(byte_of(above, 2), byte_of(above, 3)));
    return pattern & (pattern - 1) ? max(most, 2U) - 1 : 1;
}

/* Decodes the row of quads at `top`. Returns false if its data is not valid. */
DEVICE bool ht_read_row(const j2k_block_args &args, ht_decoder *decoder, uint32_t top)
{
    const j2k_code_block &block = decoder->block;
    uint32_t earlier = 0, before = 0, rows = top + 1 < block.height ? 0xff : 0x55;
    for (uint32_t left = 0; left < block.width; left += 4) {
        uint32_t own = decoder->exponents[left / 4], later = decoder->exponents[left / 4 + 1];
        uint32_t above[2] = {own << 8 | earlier >> 24, own >> 8 | later << 24};
        uint32_t quads[2] = {0, 0}, bounds[2];
        ht_fill_backwards(args.memory, &decoder->codewords);
#pragma unroll
        for (uint32_t i = 0; i < 2; i++) {
            if (left + 2 * i < block.width)
                quads[i] =
                    ht_read_quad(args, decoder, top == 0, ht_context(top == 0, before, above[i]));
            before = ht_pattern(quads[i]);
        }
        ht_read_excesses(args, decoder, top == 0, quads, bounds);
        bounds[0] += ht_predict_bound(ht_pattern(quads[0]), above[0]);
        bounds[1] += ht_predict_bound(ht_pattern(quads[1]), above[1]);
        uint32_t patterns = ht_pattern(quads[0]) | ht_pattern(quads[1]) << 4;
        uint32_t inside = rows >> 2 * (4 - min(block.width - left, 4U));
        if (patterns & ~inside || max(bounds[0], bounds[1]) > block.zero_planes + 2U)
            return false;
        uint32_t place = block.place + top * block.pitch + left;
        uint32_t exponents = ht_read_samples(args, decoder, quads[0], bounds[0], place);
        exponents |= ht_read_samples(args, decoder, quads[1], bounds[1], place + 2) << 16;
        decoder->exponents[left / 4] = exponents;
        earlier = own;
        if (block.passes > 1) {
            uint32_t columns = (patterns & 3) | (patterns & 0xc) << 2 | (patterns & 0x30) << 4 |
                               (patterns & 0xc0) << 6;
            decoder->significant[top / 4 * j2k_mask_pitch(block.width) + left / 8] |=
                columns << (left % 8 * 4 + top % 4);
        }
    }
    return true;
}

DEVICE bool ht_clean_up(const j2k_block_args &args, ht_decoder *decoder, j2k_contribution bytes)
{
    uint32_t end = bytes.offset + bytes.size, shared_byte = args.memory[end - 2];
    uint32_t suffix = (uint32_t)args.memory[end - 1] << 4 | (shared_byte & 15);
    if (suffix < 2 || suffix > min(bytes.size, (uint32_t)HT_LONGEST_SUFFIX))
        return false;
    decoder->magnitudes = {0, 0, bytes.offset, bytes.size - suffix, false};
    decoder->runs = {end - suffix, suffix - 1, 0, 0, 0, 0, false};
    decoder->codewords = {shared_byte >> 4, (shared_byte & 0x70) == 0x70 ? 3U : 4U, end - 2,
                          suffix - 2, shared_byte > 0x8f};
    for (uint32_t top = 0; top < decoder->block.height; top += 2)
        if (!ht_read_row(args, decoder, top))
            return false;
    return true;
}

/* The refinement pass (7.5) adds a bit to each sample that the cleanup pass found significant. */
DEVICE void ht_refine(const j2k_block_args &args, const ht_decoder *decoder, const j2k_group &group,
                      ht_bits *from)
{
    const j2k_code_block &block = decoder->block;
    ht_fill_backwards(args.memory, from);
    for (uint32_t left = decoder->significant[group.word]; left; left &= left - 1)
        j2k_refine(&args.coefficients[j2k_place_of(block, group, j2k_lowest(left))],
                   ht_take(from, 1), block.planes - 2U);
}

/* The propagation pass (7.4) has a bit for each other sample with a significant neighbour. The
 * signs follow after each four columns. */
DEVICE void ht_propagate(const j2k_block_args &args, const ht_decoder *decoder,
                         const j2k_group &group, ht_bits *from)
{
    const j2k_code_block &block = decoder->block;
    j2k_around significant = j2k_look_around(decoder->significant, block, group.word);
    for (uint32_t columns = 0xffff; columns; columns <<= 16) {
        uint32_t open = group.inside & columns & ~j2k_own_bits(significant);
        uint32_t candidates = open & j2k_with_neighbours(significant);
        ht_fill_forwards(args.memory, from, 0);
        while (candidates) {
            uint32_t sample = j2k_lowest(candidates);
            j2k_set_around(&significant, ht_take(from, 1) << sample);
            candidates = open & j2k_with_neighbours(significant) & j2k_after(sample);
        }
        for (uint32_t added = open & j2k_own_bits(significant); added; added &= added - 1)
            args.coefficients[j2k_place_of(block, group, j2k_lowest(added))] =
                j2k_first_value(ht_take(from, 1), block.planes - 2U);
    }
    decoder->significant[group.word] = j2k_own_bits(significant);
}

/* If the last two passes came in two packets, each reads its own contribution. */
DEVICE void ht_run_further_passes(const j2k_block_args &args, const ht_decoder *decoder,
                                  j2k_contribution first)
{
    const j2k_code_block &block = decoder->block;
    j2k_contribution last =
        first.next == J2K_NO_CONTRIBUTION ? first : args.contributions[first.next];
    ht_bits forwards = {0, 0, first.offset, first.size, false};
    ht_bits backwards = {0, 0, last.offset + last.size, last.size, true};
    if (block.passes > 2)
        j2k_each_group(
            block, [&](const j2k_group &group) { ht_refine(args, decoder, group, &backwards); });
    j2k_each_group(block,
                   [&](const j2k_group &group) { ht_propagate(args, decoder, group, &forwards); });
}

KERNEL(WARP, 24) j2k_ht(j2k_block_args args)
{
    ht_decoder decoder = {};
    if (!j2k_take_block(args, &decoder.block, &decoder.exponents))
        return;
    const j2k_code_block &block = decoder.block;
    j2k_clear_words(decoder.exponents, j2k_lane_words(&block));
    if (block.passes > 1)
        decoder.significant =
            decoder.exponents + ((block.width + 3U) / 4 + 1 + j2k_mask_pitch(block.width) + 1);
    j2k_contribution cleanup = args.contributions[block.first];
    if (!ht_clean_up(args, &decoder, cleanup))
        atomicOr(&args.damage[block.image], 1U);
    else if (cleanup.next != J2K_NO_CONTRIBUTION && block.planes > 1)
        ht_run_further_passes(args, &decoder, args.contributions[cleanup.next]);
}
