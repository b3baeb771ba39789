/* Takes a series' pixels in order, and has them encoded and reduced. */
#ifndef WPX_RUN_WRITE_TIFF_WRITER_H
#define WPX_RUN_WRITE_TIFF_WRITER_H

#include "run/write/reduce.h"
#include "run/write/tiff_file.h"

typedef struct level_cursor {
    size_t plane; /* counted through all pages */
    uint32_t row; /* the first row of `plane` that is not encoded yet */
    /* Rows from `row` on that wait for the rest of their strips or tiles. */
    wpx_array *carry;
    uint32_t held;
} level_cursor;

typedef struct tiff_writer {
    tiff_output file;
    wpx_write_options options; /* a copy without the data that the options point to */
    encode_rule rule;
    reduce_rule reduction;
    level_cursor cursors[MOST_LEVELS];
    size_t done_bytes, total_bytes;
    wpx_route route;
    struct tiff_writer *mask; /* the writer of the mask band, or NULL */
    wpx_error failure;        /* an error after which the file cannot be completed */
} tiff_writer;

/* Plans the file and checks the options, and touches no file. `writer` starts as zeros, and is to
 * be freed even after a failure. The caller then sets file.to and calls tiff_writer_start. */
wpx_status tiff_writer_prepare(tiff_writer *writer, int ndim, const int64_t *shape, wpx_dtype dtype,
                               const wpx_write_options *options, const char *path,
                               wpx_error *error);

/* Starts the file, and writes the options' mask. */
wpx_status tiff_writer_start(tiff_writer *writer, const wpx_write_options *options,
                             const char *path, wpx_error *error);

/* Appends a block of planes or rows. A block that is refused changes nothing. */
wpx_status tiff_writer_append(tiff_writer *writer, const wpx_view *block, wpx_error *error);
wpx_status tiff_writer_append_mask(tiff_writer *writer, const wpx_view *rows, wpx_error *error);
wpx_status tiff_writer_complete(tiff_writer *writer, wpx_error *error);
/* Completes a live file with the steps that it holds, if there are any. */
void tiff_writer_keep_partial(tiff_writer *writer);
void tiff_writer_free(tiff_writer *writer);

/* Whole planes, or some rows of one. */
typedef struct plane_stack {
    wpx_view first; /* the first plane, as (1, rows, columns, samples) */
    size_t count;
    /* How the planes lie. There is at least one axis. */
    int ndim;
    int64_t shape[WPX_MAX_DIMS], strides[WPX_MAX_DIMS];
    gpu_context *holder, *gpu; /* the GPUs that hold and encode the planes, as in an encode_task */
} plane_stack;

/* Encodes a stack into a level and all smaller levels. The stack must fit where the level's cursor
 * is. */
wpx_status tiff_feed(tiff_writer *writer, int level, const plane_stack *stack, wpx_error *error);

#endif
