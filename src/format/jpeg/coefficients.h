/* The coefficients of a progressive JPEG, as the CPU's threads leave them for the kernels:
 *
 *   a damage word, padded | each unit's 64 coefficients | each unit's DC
 *
 * All are int16_t in zigzag order. Units go by component, and then row by row with the MCUs'
 * padding. The DC lies apart, so that its scans share no cache line with the others; its place
 * among the 64 is 0. */
#ifndef WPX_FORMAT_JPEG_COEFFICIENTS_H
#define WPX_FORMAT_JPEG_COEFFICIENTS_H

#include "format/jpeg/header.h"

#define UNIT_COEFFICIENT_BYTES (64 * sizeof(int16_t))

/* Each is an offset from the damage word, but for the count. */
typedef struct coefficient_layout {
    size_t units, ac, dc, end;
} coefficient_layout;

static inline coefficient_layout coefficient_layout_of(const jpeg_header *header)
{
    const jpeg_scan *whole = &header->scans[0];
    size_t units = (size_t)whole->mcus_across * whole->mcus_down * whole->mcu_units;
    size_t dc = CACHE_LINE + units * UNIT_COEFFICIENT_BYTES;
    return (coefficient_layout){units, CACHE_LINE, dc,
                                round_up(dc + units * sizeof(int16_t), CACHE_LINE)};
}

#endif
