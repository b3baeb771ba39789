/* Numbers that may be 64-bit integers, such as a fill or a nodata value. warpix.h gives each as a
 * double and a remainder; inside the library it is a long double. */
#ifndef WPX_BASE_EXACT_H
#define WPX_BASE_EXACT_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every 64-bit integer");

static inline long double exact_number(double rounded, int64_t remainder)
{
    /* Adding 0 would lose the sign of -0.0. */
    return remainder ? (long double)rounded + remainder : rounded;
}

/* Whether an integer of this many bits holds the number. */
static inline bool exact_fits(long double number, int bits, bool is_signed)
{
    long double end = ldexpl(1, bits - is_signed);
    return number >= (is_signed ? -end : 0) && number < end && number == truncl(number);
}

#endif
