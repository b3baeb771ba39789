/* Finds the series that are smaller levels of another. */
#include <math.h>

#include "base/sizes.h"
#include "format/tiff/series.h"

/* Pyramids are looked for among this many series, since each is compared with all later ones. */
#define MOST_PYRAMID_SERIES 1024

static bool is_spatial(const array_axis *axis)
{
    return axis->letter == 'X' || axis->letter == 'Y' || axis->letter == 'Z';
}

static bool is_same_picture(const tiff_level *large, const tiff_level *small)
{
    if (large->ndim != small->ndim || large->key->page.dtype != small->key->page.dtype ||
        (large->key->subfile_type ^ small->key->subfile_type) & SUBFILE_MASK)
        return false;
    for (int i = 0; i < large->ndim; i++)
        if (large->axes[i].letter != small->axes[i].letter)
            return false;
    return true;
}

/* tifffile's rule: every spatial axis is divided by the factor, and rounded either way. */
static bool is_reduced_by(const tiff_level *large, const tiff_level *small, int64_t factor)
{
    bool spatial = false;
    for (int i = 0; i < large->ndim; i++) {
        int64_t from = large->axes[i].length, to = small->axes[i].length;
        if (is_spatial(&large->axes[i])) {
            if (from < factor || (to != from / factor && to != (from + factor - 1) / factor))
                return false;
            spatial = true;
        } else if (from != to) {
            return false;
        }
    }
    return spatial;
}

/* Whether some one factor gives every side to within a pixel. Z may also keep its length. */
static bool is_in_proportion(const tiff_level *large, const tiff_level *small)
{
    double least = 1, most = INFINITY;
    bool smaller = false;
    for (int i = 0; i < large->ndim; i++) {
        const array_axis *axis = &large->axes[i];
        double from = (double)axis->length, to = (double)small->axes[i].length;
        bool is_side = axis->role == AXIS_ROW || axis->role == AXIS_COLUMN;
        if (!is_side && from == to)
            continue;
        if (to > from || (!is_side && !is_spatial(axis)))
            return false;
        least = fmax(least, from / (to + 1));
        most = to > 1 ? fmin(most, from / (to - 1)) : most;
        smaller |= to < from;
    }
    return smaller && least <= most;
}

/* A file may list its overviews in any order. False if there is a level of that size already. */
static bool insert_level(tiff_level *base, tiff_level *level)
{
    uint64_t size = page_values(&level->key->page);
    tiff_level *above = base;
    while (above->smaller && page_values(&above->smaller->key->page) >= size)
        above = above->smaller;
    if (page_values(&above->key->page) == size)
        return false;
    level->smaller = above->smaller;
    above->smaller = level;
    return true;
}

/* A convention gives a lone page axes of length 1, which the overviews that another program added
 * lack. This gives them the same axes. */
static void match_axes(const tiff_level *base, tiff_level *level)
{
    tiff_level matched = *level;
    if (base->page_count == 1 && level->page_count == 1 && level->order == PAGES_LISTED &&
        !is_same_picture(base, level) && level_shape_like(&matched, base, level->key) &&
        is_same_picture(base, &matched) && is_in_proportion(base, &matched))
        *level = matched;
}

static void gather_levels(tiff_series **series, size_t count, bool only_reduced)
{
    tiff_level *base = &series[0]->base, *last = base;
    int64_t least = 2, most = 4;
    bool adjacent = true; /* no other full-size image lies between the base and this series */
    for (size_t i = 1; i < count; i++) {
        if (!series[i])
            continue;
        tiff_level *level = &series[i]->base;
        uint32_t type = level->key->subfile_type;
        bool marked = type & SUBFILE_REDUCED, linked = false;
        if (marked && adjacent)
            match_axes(base, level);
        bool possible = (marked || !only_reduced) && is_same_picture(base, level);
        for (int64_t factor = least; possible && !linked && factor <= most; factor++)
            if (is_reduced_by(last, level, factor)) {
                last->smaller = level;
                least = most = factor;
                linked = true;
            }
        if (possible && !linked && marked && adjacent &&
            (is_in_proportion(base, level) || is_in_proportion(last, level)))
            linked = insert_level(base, level);
        if (linked)
            series[i] = NULL;
        else if (!marked && !((type ^ base->key->subfile_type) & SUBFILE_MASK))
            adjacent = false;
        while (last->smaller)
            last = last->smaller;
    }
}

void link_pyramids(tiff_catalog *catalog, size_t first, bool only_reduced)
{
    tiff_series **series = catalog->series;
    size_t searched = min_size(catalog->count, first + MOST_PYRAMID_SERIES), kept = first;
    for (size_t i = first; i < catalog->count; i++) {
        if (!series[i])
            continue;
        if (i < searched && !series[i]->base.key->is_sub_page)
            gather_levels(series + i, searched - i, only_reduced);
        series[kept++] = series[i];
    }
    catalog->count = kept;
}
