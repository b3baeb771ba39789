/* A run is a piece that spans several small strips. Where those are sound and follow each other in
 * the file, they travel as one chunk, and the calling thread pays for one. */
#ifndef WPX_RUN_SLICES_RUNS_H
#define WPX_RUN_SLICES_RUNS_H

#include "run/slices/chunk.h"

/* Makes `one_chunk`, the piece's first strip, stand for all `count` strips, which have these
 * ranges. Returns false, and changes nothing, if they must go one by one. */
bool run_join(chunk *one_chunk, const byte_range *ranges, size_t count);

/* Returns the piece of the run's strip `index`. */
piece run_piece(const piece *whole, size_t index);

/* Returns strip `index` of a compressed run as a chunk by itself. */
chunk run_strip(const chunk *one_chunk, size_t index);

#endif
