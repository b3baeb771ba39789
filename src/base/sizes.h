/* Arithmetic on sizes. */
#ifndef WPX_BASE_SIZES_H
#define WPX_BASE_SIZES_H

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define HUGE_PAGE (2 * MIB)
#define CACHE_LINE ((size_t)64)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The alignment of every array that we allocate, which is what DLPack asks for. */
#define ARRAY_ALIGNMENT 256

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return divide_up(value, multiple) * multiple;
}

/* Returns a * b, capped at a size that no allocation grants but that can still be rounded up and
 * added to. */
static inline size_t multiply_saturating(size_t a, size_t b)
{
    size_t most = SIZE_MAX / 4, product;
    return __builtin_mul_overflow(a, b, &product) ? most : min_size(product, most);
}

/* A rectangle of pixels. */
typedef struct pixel_box {
    uint32_t top, left, height, width;
} pixel_box;

#endif
