/* Rectangles on JPEG 2000's grids, whose origin may lie outside the image (B.2). */
#ifndef WPX_FORMAT_JPEG_2000_AREA_H
#define WPX_FORMAT_JPEG_2000_AREA_H

#include "base/sizes.h"

/* It ends before `right` and `bottom`. */
typedef struct j2k_area {
    uint32_t left, top, right, bottom;
} j2k_area;

static inline uint32_t area_width(j2k_area area)
{
    return area.right - area.left;
}

static inline uint32_t area_height(j2k_area area)
{
    return area.bottom - area.top;
}

static inline size_t area_samples(j2k_area area)
{
    return (size_t)area_width(area) * area_height(area);
}

/* Returns the part of `area` within the four edges, which is all zeros if there is none. */
static inline j2k_area area_clip(j2k_area area, size_t left, size_t top, size_t right,
                                 size_t bottom)
{
    left = max_size(left, area.left);
    top = max_size(top, area.top);
    right = min_size(right, area.right);
    bottom = min_size(bottom, area.bottom);
    if (left >= right || top >= bottom)
        return (j2k_area){0, 0, 0, 0};
    return (j2k_area){(uint32_t)left, (uint32_t)top, (uint32_t)right, (uint32_t)bottom};
}

static inline j2k_area area_overlap(j2k_area a, j2k_area b)
{
    return area_clip(a, b.left, b.top, b.right, b.bottom);
}

/* Returns the area with a margin all round, as far as that lies within `bounds`. */
static inline j2k_area area_widened(j2k_area area, size_t margin, j2k_area bounds)
{
    return area_clip(bounds, area.left - min_size(margin, area.left),
                     area.top - min_size(margin, area.top), area.right + margin,
                     area.bottom + margin);
}

/* Returns the samples that remain of an area when each `across`-th column and each `down`-th row of
 * the grid is kept. */
static inline j2k_area area_subsampled(j2k_area area, size_t across, size_t down)
{
    return (j2k_area){(uint32_t)divide_up(area.left, across), (uint32_t)divide_up(area.top, down),
                      (uint32_t)divide_up(area.right, across),
                      (uint32_t)divide_up(area.bottom, down)};
}

static inline j2k_area area_halved(j2k_area area, unsigned times)
{
    size_t spare = ((size_t)1 << times) - 1;
    return (j2k_area){
        (uint32_t)((area.left + spare) >> times), (uint32_t)((area.top + spare) >> times),
        (uint32_t)((area.right + spare) >> times), (uint32_t)((area.bottom + spare) >> times)};
}

/* Returns which cells of a grid the area touches. A cell is 2^across wide and 2^down high. */
static inline j2k_area area_cells(j2k_area area, unsigned across, unsigned down)
{
    if (area_samples(area) == 0)
        return (j2k_area){0, 0, 0, 0};
    return (j2k_area){area.left >> across, area.top >> down, ((area.right - 1) >> across) + 1,
                      ((area.bottom - 1) >> down) + 1};
}

/* Returns the part of `area` that those cells cover. */
static inline j2k_area area_in_cells(j2k_area area, j2k_area cells, unsigned across, unsigned down)
{
    return area_clip(area, (size_t)cells.left << across, (size_t)cells.top << down,
                     (size_t)cells.right << across, (size_t)cells.bottom << down);
}

#endif
