/* Reads the slices of a call: gathers their pieces by chunk, so that a chunk which several need is
 * decoded once, picks each chunk's route, and fills waves. Only the calling thread uses it. */
#ifndef WPX_RUN_SLICES_SCHEDULER_H
#define WPX_RUN_SLICES_SCHEDULER_H

#include "run/slices/slice_read.h"
#include "run/wave.h"

typedef struct slice_scheduler slice_scheduler;

/* Takes over a slice read that has its place in the batch, also if it fails. Makes the scheduler if
 * `*scheduler` is NULL. An image's own error is recorded, not returned. */
wpx_status slices_add(slice_scheduler **scheduler, wave_queue *waves, slice_read *one_slice,
                      wpx_error *error);

/* Reads all that is left, and waits for it. */
wpx_status slices_finish(slice_scheduler *scheduler, wpx_error *error);

/* Frees the scheduler. No wave may be under way. Accepts NULL. */
void slices_free(slice_scheduler *scheduler);

/* Frees the waves' lists and the headers' memory that are kept between calls. */
void slices_free_spares(void);

#endif
