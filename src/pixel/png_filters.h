/* The filters with which a PNG's rows are written (ISO 15948, clause 9), and how one is chosen. */
#ifndef WPX_PIXEL_PNG_FILTERS_H
#define WPX_PIXEL_PNG_FILTERS_H

#include <stddef.h>

#include "pixel/portable.h"

enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH, FILTER_COUNT };

/* How an image's plain rows, which are C-ordered and little-endian, become a PNG's. */
typedef struct png_rows {
    uint32_t count;
    uint8_t depth;       /* 1 for bool, 8 or 16 */
    uint8_t pixel_bytes; /* the distance to the byte on the left */
    bool filtered;       /* single bits and a palette's indices are left without a filter */
    size_t plain_bytes, stored_bytes; /* of a row, without its filter byte */
} png_rows;

/* Returns byte `i` of a row as the file stores it. */
PORTABLE_INLINE int png_stored_byte(const png_rows *rows, const uint8_t *plain, size_t i)
{
    if (rows->depth != 1)
        return plain[i ^ rows->depth / 16];
    int bits = 0;
    for (size_t at = 8 * i; at < 8 * i + 8; at++)
        bits = bits << 1 | (at < rows->plain_bytes && plain[at]);
    return bits;
}

PORTABLE_INLINE int png_distance(int difference)
{
    return difference < 0 ? -difference : difference;
}

/* Returns a filtered byte, given the stored bytes to its left, above it, and above that left one.
 */
PORTABLE_INLINE uint8_t png_filtered(int filter, int own, int left, int above, int corner)
{
    int to_left = png_distance(above - corner), to_above = png_distance(left - corner);
    int to_corner = png_distance(left + above - 2 * corner);
    int paeth = to_left <= to_above && to_left <= to_corner ? left
                : to_above <= to_corner                     ? above
                                                            : corner;
    return (uint8_t)(own - (filter == FILTER_NONE      ? 0
                            : filter == FILTER_SUB     ? left
                            : filter == FILTER_UP      ? above
                            : filter == FILTER_AVERAGE ? (left + above) / 2
                                                       : paeth));
}

/* Sums over a row's bytes, by which its filter is chosen. */
typedef struct png_survey {
    uint32_t costs[FILTER_COUNT]; /* the filtered bytes' distances from 0 */
    uint32_t changes;             /* bytes that differ from the one to their left */
    uint32_t repeated_changes;    /* changes where that one is a change too */
    uint32_t paeth_misses;        /* bytes that Paeth's filter does not turn into 0 */
} png_survey;

/* `far_left` is the byte to the left of `left`. */
PORTABLE_INLINE void png_survey_byte(png_survey *sums, int own, int left, int far_left, int above,
                                     int corner)
{
    for (int filter = 0; filter < FILTER_COUNT; filter++)
        sums->costs[filter] +=
            (uint32_t)png_distance((int8_t)png_filtered(filter, own, left, above, corner));
    sums->changes += own != left;
    sums->repeated_changes += (own != left) & (left != far_left);
    sums->paeth_misses += png_filtered(FILTER_PAETH, own, left, above, corner) != 0;
}

/* Chooses the filter of least cost, as the standard advises. A row of a few flat stretches whose
 * edges Paeth cannot predict, as in a mask, is left as it is. Matches with the row above then make
 * a mask's file about a fifth smaller. */
PORTABLE int png_choose_filter(const png_survey *sums, size_t row_bytes)
{
    if (sums->changes <= row_bytes / 8 && sums->repeated_changes <= sums->changes / 2 &&
        sums->paeth_misses >= sums->changes / 2)
        return FILTER_NONE;
    int best = FILTER_NONE;
    uint32_t least = sums->costs[FILTER_NONE];
    for (int filter = FILTER_SUB; filter < FILTER_COUNT; filter++) {
        best = sums->costs[filter] < least ? filter : best;
        least = sums->costs[filter] < least ? sums->costs[filter] : least;
    }
    return best;
}

#endif
