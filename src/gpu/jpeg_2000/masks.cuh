/* Masks with a bit for each sample of a code-block, which both block decoders keep in shared
 * memory.
 *
 * A word is a group of 8 columns of a stripe. Its bits are in the order in which the passes scan:
 *
 *     row 0:  0  4  8 ... 28
 *     row 1:  1  5  9 ... 29
 *     row 2:  2  6 10 ... 30
 *     row 3:  3  7 11 ... 31
 *
 * So a pass finds its next sample as the lowest bit of a word of candidates. */
#ifndef WPX_GPU_JPEG_2000_MASKS_CUH
#define WPX_GPU_JPEG_2000_MASKS_CUH

#include "gpu/device.cuh"
#include "gpu/jpeg_2000/jobs.h"

#define TOP_ROWS 0x1111111111111111ULL
#define BOTTOM_ROWS (TOP_ROWS << 3)

/* Finds this lane's code-block and its words of shared memory. False means that it has none. */
DEVICE bool j2k_take_block(const j2k_block_args &args, j2k_code_block *block, uint32_t **words)
{
    j2k_warp_job warp = args.warps[blockIdx.x];
    if (threadIdx.x >= warp.lanes)
        return false;
    *block = args.code_blocks[args.order[warp.first + threadIdx.x]];
    *words = (uint32_t *)shared_memory() + (size_t)threadIdx.x * warp.lane_words;
    return true;
}

DEVICE void j2k_clear_words(uint32_t *words, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        words[i] = 0;
}

/* A group of a code-block, as the passes go through them. */
struct j2k_group {
    int word;        /* in each mask */
    uint32_t place;  /* of its first coefficient */
    uint32_t inside; /* its samples that lie within the code-block */
};

/* Calls `visit` for each group, in the order of the scan. */
template <typename visitor> DEVICE void j2k_each_group(const j2k_code_block &block, visitor visit)
{
    j2k_group group = {0, 0, 0};
    for (uint32_t top = 0; top < block.height; top += J2K_STRIPE_ROWS, group.word++) {
        uint32_t rows = (uint32_t)TOP_ROWS * ((1U << min(block.height - top, 4U)) - 1);
        for (uint32_t left = 0; left < block.width; left += J2K_GROUP_COLUMNS, group.word++) {
            group.place = block.place + top * block.pitch + left;
            group.inside = rows & UINT32_MAX >> (32 - 4 * min(block.width - left, 8U));
            visit(group);
        }
    }
}

DEVICE uint32_t j2k_place_of(const j2k_code_block &block, const j2k_group &group, uint32_t sample)
{
    return group.place + sample % 4 * block.pitch + sample / 4;
}

/* A mask around one group, with a column more on either side, so that bit i + 4 is about sample i.
 * `above` and `below` have the bits of the samples above and below in that same place. The eight
 * neighbours of sample i are then bits i, i + 4 and i + 8 of those two, and i and i + 8 of `level`.
 */
struct j2k_around {
    uint64_t level, above, below;
};

DEVICE uint64_t j2k_with_sides(const uint32_t *mask, int word)
{
    return mask[word - 1] >> 28 | (uint64_t)mask[word] << 4 | (uint64_t)mask[word + 1] << 36;
}

/* With J2K_CAUSAL, the next stripe does not count (D.7). */
DEVICE j2k_around j2k_look_around(const uint32_t *mask, const j2k_code_block &block, int word)
{
    int pitch = (int)j2k_mask_pitch(block.width);
    uint64_t level = j2k_with_sides(mask, word), before = j2k_with_sides(mask, word - pitch);
    uint64_t after = block.switches & J2K_CAUSAL ? 0 : j2k_with_sides(mask, word + pitch);
    return {level, (level << 1 & ~TOP_ROWS) | (before >> 3 & TOP_ROWS),
            (level >> 1 & ~BOTTOM_ROWS) | (after << 3 & BOTTOM_ROWS)};
}

DEVICE void j2k_set_around(j2k_around *around, uint32_t bits)
{
    around->level |= (uint64_t)bits << 4;
    around->above |= (uint64_t)(bits & ~(uint32_t)BOTTOM_ROWS) << 5;
    around->below |= (uint64_t)(bits & ~(uint32_t)TOP_ROWS) << 3;
}

DEVICE uint32_t j2k_own_bits(const j2k_around &around)
{
    return (uint32_t)(around.level >> 4);
}

/* Returns the samples that have a neighbour whose bit is set. */
DEVICE uint32_t j2k_with_neighbours(const j2k_around &around)
{
    uint64_t vertical = around.above | around.below, any = vertical | around.level;
    return (uint32_t)(any | vertical >> 4 | any >> 8);
}

DEVICE uint32_t j2k_lowest(uint32_t bits)
{
    return (uint32_t)__ffs((int)bits) - 1;
}

/* Returns the bits after this one. */
DEVICE uint32_t j2k_after(uint32_t sample)
{
    return (UINT32_MAX - 1) << sample;
}

/* A coefficient is a sign and a magnitude, whose lowest set bit marks the middle of what is still
 * uncertain. One that becomes significant in bit-plane 3 is 0b1_1000, which is 12.0 with its bit of
 * fraction, between 8 and 16. A refining 0 makes that 0b1_0100, and a 1 makes it 0b1_1100. */
DEVICE uint32_t j2k_first_value(uint32_t negative, uint32_t plane)
{
    return negative << 31 | 3U << plane;
}

/* Nothing waits for the result of an atomic operation that is not used. */
DEVICE void j2k_refine(uint32_t *coefficient, uint32_t bit, uint32_t plane)
{
    atomicXor(coefficient, (3 - 2 * bit) << plane);
}

/* Returns the four bytes at any address, the first lowest. It reads two aligned words. */
DEVICE uint32_t j2k_four_bytes(const uint8_t *at)
{
    const uint32_t *words = (const uint32_t *)((uintptr_t)at & ~(uintptr_t)3);
    return __funnelshift_r(__ldg(words), __ldg(words + 1), 8 * (uint32_t)(uintptr_t)at);
}

DEVICE bool j2k_has_ff_byte(uint32_t word)
{
    return ff_tops(word) != 0;
}

#endif
