/* The levels of a series with their pixel sizes, which an open file finds only once. */
#ifndef WPX_FORMAT_PYRAMID_H
#define WPX_FORMAT_PYRAMID_H

#include "format/file.h"

/* A pixel's extent along one axis. */
typedef struct pixel_step {
    double size;      /* 0 if the file does not state it */
    const char *unit; /* or NULL */
} pixel_step;

typedef struct pyramid_level {
    file_array array;    /* with the axes of length 1 that the file declares */
    pixel_step steps[2]; /* along the axes Y and X */
} pyramid_level;

typedef struct pyramid {
    size_t count;
    pyramid_level levels[];
} pyramid;

/* Gives the pyramid of the part's series; a page has one level. It lives as long as the file. */
wpx_status file_pyramid(wpx_file *file, const wpx_source *part, const pyramid **found,
                        wpx_error *error);

#endif
