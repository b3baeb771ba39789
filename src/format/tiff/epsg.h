/* What the EPSG dataset says of a coordinate system, as far as GeoTIFF's keys can repeat it. */
#ifndef WPX_FORMAT_TIFF_EPSG_H
#define WPX_FORMAT_TIFF_EPSG_H

#include <stdbool.h>
#include <stdint.h>

/* Each row stands for the systems of its kind from code `first` to `last`. */
typedef struct epsg_projected {
    uint16_t first, last;
    uint16_t geographic; /* the system that it projects */
    uint16_t unit;
} epsg_projected;

typedef struct epsg_geographic {
    uint16_t first, last;
    uint16_t datum, ellipsoid, meridian;
    bool in_grads; /* else in degrees */
} epsg_geographic;

typedef struct epsg_ellipsoid {
    uint16_t code;
    double major, minor; /* the semi-axes, in metres */
} epsg_ellipsoid;

/* These return a code's row, or NULL for a code of another kind. A code that the dataset lacks may
 * give its neighbours' row. */
const epsg_projected *epsg_find_projected(int code);
const epsg_geographic *epsg_find_geographic(int code);
const epsg_ellipsoid *epsg_find_ellipsoid(int code);

/* Returns the code of a projected system's projection, or 0 for a code of another kind. */
int epsg_projection_of(int code);
/* Returns the metres in a unit of length, or 0 for another code. */
double epsg_metres_in(int unit);

#endif
