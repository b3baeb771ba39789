/* Numbers that may be 64-bit integers, such as a fill or a nodata value. warpix.h gives each as a
 * double and the integer's bits; inside the library it is a long double. */
#ifndef WPX_BASE_EXACT_H
#define WPX_BASE_EXACT_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every 64-bit integer");

/* Returns the integer with these bits if it rounds to `rounded`, and otherwise `rounded`. */
static inline long double exact_number(double rounded, uint64_t bits)
{
    long double whole = rounded < 0 ? (long double)(int64_t)bits : (long double)bits;
    /* The integer 0 would lose the sign of -0.0. */
    return bits && (double)whole == rounded ? whole : rounded;
}

/* Returns the bits of a 64-bit integer that no double holds, and 0 for any double. */
static inline uint64_t exact_bits(long double number)
{
    if (isnan(number) || number == (double)number)
        return 0;
    return number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
}

/* Whether an integer of this many bits holds the number. */
static inline bool exact_fits(long double number, int bits, bool is_signed)
{
    long double end = ldexpl(1, bits - is_signed);
    return number >= (is_signed ? -end : 0) && number < end && number == truncl(number);
}

#endif
