/* The contexts of the classic block decoder's decisions (D.3 of T.800), as look-up tables. */
#ifndef WPX_GPU_JPEG_2000_CONTEXTS_CUH
#define WPX_GPU_JPEG_2000_CONTEXTS_CUH

#include "gpu/jpeg_2000/masks.cuh"

enum {
    J2K_SIGN_CONTEXT = 9,
    J2K_REFINE_CONTEXT = 14,
    J2K_RUN_CONTEXT = 17,
    J2K_UNIFORM_CONTEXT = 18,
    J2K_PATTERNS = 1 << 11
};

/* A pattern has four bits for each of three columns, of which three are used:
 *
 *     for significance    0  4  8        for a sign     .  4  .     and 2 more
 *                         2  . 10                       0  .  8     where that neighbour
 *                         1  5  9                       .  5  .     is negative         */
struct j2k_context_tables {
    uint8_t significance[3][J2K_PATTERNS]; /* for LL and LH, for HL, and for HH */
    uint8_t sign[J2K_PATTERNS];            /* twice the context, plus 1 if the sign is inverted */
};

/* Table D.1, for the subbands that are not HH. `along` counts the neighbours in the direction in
 * which the subband is low-pass. */
static constexpr int j2k_plain_context(int along, int other, int diagonal)
{
    if (along > 0)
        return along == 2 ? 8 : other > 0 ? 7 : diagonal > 0 ? 6 : 5;
    return other > 0 ? 2 + other : diagonal > 2 ? 2 : diagonal;
}

static constexpr int j2k_diagonal_context(int straight, int diagonal)
{
    if (diagonal >= 2)
        return diagonal > 2 ? 8 : straight > 0 ? 7 : 6;
    return 3 * diagonal + (straight > 2 ? 2 : straight);
}

/* Table D.2, for the two neighbours at these bits. */
static constexpr int j2k_sign_trend(int pattern, int first, int second)
{
    int sum = (pattern >> first & 1) * (1 - (pattern >> (first + 1) & 2)) +
              (pattern >> second & 1) * (1 - (pattern >> (second + 1) & 2));
    return (sum > 0) - (sum < 0);
}

static constexpr j2k_context_tables j2k_make_context_tables()
{
    j2k_context_tables tables = {};
    for (int i = 0; i < J2K_PATTERNS; i++) {
        int across = (i >> 2 & 1) + (i >> 10 & 1), down = (i >> 4 & 1) + (i >> 5 & 1);
        int diagonal = (i & 1) + (i >> 1 & 1) + (i >> 8 & 1) + (i >> 9 & 1);
        tables.significance[0][i] = (uint8_t)j2k_plain_context(across, down, diagonal);
        tables.significance[1][i] = (uint8_t)j2k_plain_context(down, across, diagonal);
        tables.significance[2][i] = (uint8_t)j2k_diagonal_context(across + down, diagonal);
        int trend = 3 * j2k_sign_trend(i, 0, 8) + j2k_sign_trend(i, 4, 5);
        tables.sign[i] =
            (uint8_t)(2 * (J2K_SIGN_CONTEXT + (trend < 0 ? -trend : trend)) + (trend < 0));
    }
    return tables;
}

static __device__ constexpr j2k_context_tables j2k_contexts = j2k_make_context_tables();

DEVICE const uint8_t *j2k_significance_table(uint32_t orientation)
{
    return j2k_contexts.significance[orientation == J2K_HH ? 2 : orientation == J2K_HL];
}

DEVICE uint32_t j2k_significance_pattern(const j2k_around &around, uint32_t sample)
{
    return ((uint32_t)(around.above >> sample) & 0x111) |
           ((uint32_t)(around.below >> sample) & 0x111) << 1 |
           ((uint32_t)(around.level >> sample) & 0x101) << 2;
}

DEVICE uint32_t j2k_straight_pattern(const j2k_around &around, uint32_t sample)
{
    return ((uint32_t)(around.level >> sample) & 0x101) |
           ((uint32_t)(around.above >> sample) & 0x10) |
           ((uint32_t)(around.below >> sample) & 0x10) << 1;
}

#endif
