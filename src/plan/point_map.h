/* Where the points of a source lie after some steps. Each function appends a step. */
#ifndef WPX_PLAN_POINT_MAP_H
#define WPX_PLAN_POINT_MAP_H

#include <math.h>
#include <stdint.h>

/* As wpx_geometry. */
typedef struct point_map {
    int64_t source_size[2], size[2];
    double matrix[2][3];
} point_map;

static inline point_map point_map_of(int64_t height, int64_t width)
{
    return (point_map){{height, width}, {height, width}, {{1, 0, 0}, {0, 1, 0}}};
}

/* Scales and then shifts one axis, which gets this length. */
static inline void point_map_axis(point_map *map, int axis, double scale, double shift,
                                  int64_t length)
{
    for (int i = 0; i < 3; i++)
        map->matrix[axis][i] *= scale;
    map->matrix[axis][2] += shift;
    map->size[axis] = length;
}

/* Pillow's six numbers lead from the result back to the image, with x before y. */
static inline void point_map_affine(point_map *map, const double back[6])
{
    double determinant = back[0] * back[4] - back[1] * back[3];
    determinant = determinant != 0 ? determinant : (double)NAN;
    for (int i = 0; i < 3; i++) {
        double y = map->matrix[0][i] - (i == 2 ? back[5] : 0);
        double x = map->matrix[1][i] - (i == 2 ? back[2] : 0);
        map->matrix[0][i] = (back[0] * y - back[3] * x) / determinant;
        map->matrix[1][i] = (back[4] * x - back[1] * y) / determinant;
    }
}

#endif
