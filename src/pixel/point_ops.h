/* The ops that change each pixel by itself, and the tables that a histogram makes for some of them.
 * Each rounds where Pillow does, in float or in double as it does. */
#ifndef WPX_PIXEL_POINT_OPS_H
#define WPX_PIXEL_POINT_OPS_H

#include <math.h>

#include "pixel/portable.h"
#include "warpix.h"

/* A histogram, and the table that is made of it, have 256 entries for each colour. */
enum { LEVELS = 256, COLOUR_LEVELS = 3 * LEVELS };

/* Red, green, blue and alpha. Grey is three equal colours. */
typedef struct op_pixel {
    uint32_t at[4];
} op_pixel;

typedef enum point_kind {
    POINT_BRIGHTNESS,
    POINT_SATURATION,
    POINT_HUE,
    POINT_MASK,
    POINT_SOLARIZE,
    POINT_ADD,
    POINT_TABLE,
    POINT_PREMULTIPLY,
    POINT_DIVIDE
} point_kind;

/* Each kind uses at most one of the three values. */
typedef struct point_op {
    uint64_t table; /* the address of COLOUR_LEVELS bytes */
    float factor;
    uint16_t number, kind;
} point_op;

PORTABLE uint32_t luma_of(op_pixel pixel)
{
    return (19595 * pixel.at[0] + 38470 * pixel.at[1] + 7471 * pixel.at[2] + 0x8000) >> 16;
}

/* Goes `factor` of the way from `base` to `value`. */
PORTABLE uint32_t blend_level(uint32_t base, uint32_t value, float factor)
{
    float mixed = (float)base + factor * (float)((int)value - (int)base);
    return mixed <= 0 ? 0 : mixed >= 255 ? 255 : (uint32_t)mixed;
}

PORTABLE uint32_t hue_of(op_pixel pixel, uint32_t most, float range)
{
    float red = (float)(most - pixel.at[0]) / range, green = (float)(most - pixel.at[1]) / range;
    float blue = (float)(most - pixel.at[2]) / range;
    float sixths = pixel.at[0] == most   ? blue - green
                   : pixel.at[1] == most ? (float)(2.0 + (double)red - (double)blue)
                                         : (float)(4.0 + (double)green - (double)red);
    double turns = (double)sixths / 6 + 1;
    return (uint32_t)((double)(float)(turns < 1 ? turns : turns - 1) * 255);
}

PORTABLE uint32_t share_of_level(uint32_t level, double share)
{
    return (uint32_t)(level * share + 0.5); /* NOLINT(bugprone-incorrect-roundings): as Pillow */
}

/* Goes to 8-bit HSV, adds `shift` to the hue, and goes back. */
PORTABLE op_pixel turn_hue(op_pixel pixel, uint32_t shift)
{
    uint32_t most = pixel.at[0], least = most;
    for (int i = 1; i < 3; i++) {
        most = pixel.at[i] > most ? pixel.at[i] : most;
        least = pixel.at[i] < least ? pixel.at[i] : least;
    }
    if (most == least)
        return pixel;
    float range = (float)(most - least);
    uint32_t sixfold = 6 * ((hue_of(pixel, most, range) + shift) & 255), sixth = sixfold / 255;
    uint32_t saturation = (uint32_t)((double)(range / (float)most) * 255);
    float within = (float)(sixfold % 255) / 255, depth = (float)saturation / 255;
    /* In each sixth of the circle one colour is the largest, one the smallest, and one moves. */
    double lost = sixth % 2 ? (double)(depth * within) : (double)depth * (1 - (double)within);
    uint32_t moving = share_of_level(most, 1 - lost);
    least = share_of_level(most, 1 - (double)depth);
    for (uint32_t i = 0; i < 3; i++) {
        uint32_t place = (sixth + 6 - 2 * i) % 6;
        pixel.at[i] = place == 0 || place == 5 ? most : place == 1 || place == 4 ? moving : least;
    }
    return pixel;
}

PORTABLE uint32_t point_level(const point_op *op, uint32_t colour, uint32_t value, uint32_t luma,
                              uint32_t alpha)
{
    switch (op->kind) {
    case POINT_BRIGHTNESS:
        return blend_level(0, value, op->factor);
    case POINT_SATURATION:
        return blend_level(luma, value, op->factor);
    case POINT_MASK:
        return value & op->number;
    case POINT_SOLARIZE:
        return value < op->number ? value : 255 - value;
    case POINT_ADD:
        return value >= 128 ? value : value + op->number > 255 ? 255 : value + op->number;
    case POINT_TABLE:
        return ((const uint8_t *)op->table)[colour * LEVELS + value];
    case POINT_PREMULTIPLY:
        value = value * alpha + 128;
        return (value + (value >> 8)) >> 8;
    default:
        return alpha == 0 ? value : value >= alpha ? 255 : 255 * value / alpha;
    }
}

PORTABLE op_pixel point_apply(const point_op *op, op_pixel pixel)
{
    if (op->kind == POINT_HUE)
        return turn_hue(pixel, op->number);
    uint32_t luma = luma_of(pixel);
    for (uint32_t i = 0; i < 3; i++)
        pixel.at[i] = point_level(op, i, pixel.at[i], luma, pixel.at[3]);
    return pixel;
}

/* What the tables need to know of one colour's histogram. */
typedef struct level_counts {
    uint64_t sum;          /* of all levels */
    uint32_t total, below; /* how many pixels there are, and how many below the entry's level */
    uint32_t lowest, highest;
} level_counts;

PORTABLE level_counts count_levels(const uint32_t *histogram, uint32_t level)
{
    level_counts counts = {0, 0, 0, 0, 0};
    for (uint32_t i = 0; i < LEVELS; i++) {
        uint32_t count = histogram[i];
        counts.lowest = counts.total == 0 ? i : counts.lowest;
        counts.highest = count > 0 ? i : counts.highest;
        counts.below += i < level ? count : 0;
        counts.total += count;
        counts.sum += (uint64_t)i * count;
    }
    return counts;
}

/* Returns one entry of the table of contrast, autocontrast or equalize. For contrast, the histogram
 * is that of the luma. */
PORTABLE uint8_t table_entry(wpx_op_kind kind, float factor, const uint32_t *histogram,
                             level_counts counts, uint32_t level)
{
    if (kind == WPX_OP_CONTRAST)
        /* NOLINTNEXTLINE(bugprone-incorrect-roundings): as Pillow */
        return (uint8_t)blend_level((uint32_t)((double)counts.sum / counts.total + 0.5), level,
                                    factor);
    if (kind == WPX_OP_AUTOCONTRAST && counts.highest > counts.lowest) {
        double scale = 255.0 / (counts.highest - counts.lowest);
        return (uint8_t)fmin(fmax(level * scale - counts.lowest * scale, 0.0), 255.0);
    }
    uint32_t step = (counts.total - histogram[counts.highest]) / 255;
    if (kind != WPX_OP_EQUALIZE || step == 0)
        return (uint8_t)level;
    uint64_t rank = ((uint64_t)counts.below + step / 2) / step;
    return (uint8_t)(rank > 255 ? 255 : rank);
}

#endif
