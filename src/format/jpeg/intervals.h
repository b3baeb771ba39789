/* A JPEG whose restart intervals are boxes of a grid, so that some of them can be decoded as a JPEG
 * of their own. It may be larger than a JPEG's header can say. */
#ifndef WPX_FORMAT_JPEG_INTERVALS_H
#define WPX_FORMAT_JPEG_INTERVALS_H

#include "format/file_arena.h"
#include "source/source.h"

#define JPEG_MARKER_BYTES 2

typedef struct interval_grid {
    const uint8_t *header; /* all that comes before the entropy-coded data */
    size_t header_size;
    size_t sides_at, interval_at; /* where the header has the height and width, and the interval */
    bool same_size;               /* the header has the image's size, as far as it can */

    uint32_t width, height; /* of an interval, in pixels */
    uint32_t mcu_width;
    uint32_t across, down;
    /* Whether upsampling blends a pixel with its neighbours in that direction. */
    bool blends_across, blends_down;
} interval_grid;

/* Finds the grid of a stream that holds an image of this size. If it has none, or if its headers
 * are damaged, grid->header stays NULL. */
wpx_status interval_grid_find(const byte_source *stream, uint32_t height, uint32_t width,
                              file_arena *arena, interval_grid *grid, wpx_error *error);

/* Writes `size` bytes, from `offset` on, of the header of a JPEG that consists of `count` intervals
 * one below the other. Its rows end soon after the first `columns` pixels, and a decoder skips the
 * rest of each interval. */
void interval_grid_write_header(const interval_grid *grid, uint32_t count, uint32_t columns,
                                size_t offset, size_t size, uint8_t *to);

/* Returns the offset after the first restart marker in the bytes, or 0. */
size_t jpeg_find_restart(const uint8_t *bytes, size_t size);

#endif
