/* Copies the stored bytes of a wave's chunks into its workspace, with as few reads as possible.
 *
 * A wave is cut into steps by weight, so a large chunk is read by several threads. Each staged byte
 * weighs 1, and each chunk CHUNK_WEIGHT more. */
#ifndef WPX_RUN_SLICES_STAGE_H
#define WPX_RUN_SLICES_STAGE_H

#include "run/slices/wave.h"

/* Describing a chunk takes about as long as reading this. */
#define CHUNK_WEIGHT KIB

/* Returns the number of the first chunk that begins at this weight or later. */
size_t chunk_at_weight(const slice_wave *one_wave, size_t weight);

/* Stages the bytes between the weights `from` and `to`, for which chunk_at_weight gives `first` and
 * `end`. An error goes to the images that need them. */
void stage_stored(const slice_wave *one_wave, size_t first, size_t end, size_t from, size_t to);

#endif
