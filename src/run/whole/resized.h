/* A whole image that is cropped, resized or flipped. Its box of pixels is written to memory of its
 * own, and the resizing passes make the result from that. */
#ifndef WPX_RUN_WHOLE_RESIZED_H
#define WPX_RUN_WHOLE_RESIZED_H

#include "run/image.h"

/* Adds the resizing passes to the image's load. */
void resized_measure(image *one_image);

/* Aims the image's plan at `memory`, of load.work_bytes, and writes the passes' jobs. `damage` is
 * the address of its damage word, or 0. */
void resized_describe(image *one_image, const read_call *call, resize_place place, uint64_t memory,
                      uint64_t damage);

/* Resizes the image's decoded rows into its result in host memory. */
wpx_status resized_write_to_host(image *one_image, const read_call *call, sample_rows rows,
                                 wpx_error *error);

#endif
