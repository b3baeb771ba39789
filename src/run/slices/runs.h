/* A run is a piece that spans several small strips. Where those are sound and follow each other in
 * the file, they travel as one chunk, and the calling thread pays for one. */
#ifndef WPX_RUN_SLICES_RUNS_H
#define WPX_RUN_SLICES_RUNS_H

#include "run/slices/chunk.h"

/* Makes `at`, the piece's first strip, stand for all `count` of them, whose ranges these are. It
 * returns false, and changes nothing, if they must go one by one. */
bool run_join(chunk *at, const byte_range *ranges, size_t count);

/* The piece of the run's strip `index`. */
piece run_piece(const piece *whole, size_t index);

/* That strip of a compressed run, by itself. */
chunk run_strip(const chunk *at, size_t index);

#endif
