/* Ranges of remote sources that are fetched side by side, and then kept for the reads to come. */
#ifndef WPX_SOURCE_REMOTE_HOLD_H
#define WPX_SOURCE_REMOTE_HOLD_H

#include "base/io_pool.h"
#include "source/source.h"

/* A set of held ranges, which is empty when it is all zeros. Its sources must outlive it. */
typedef struct range_hold {
    size_t bytes; /* about what it keeps in memory */

    struct held_range *wanted, *held;
    size_t wanted_count, wanted_room, held_count, held_room;
    io_task fetches;
    bool fetching;
    _Atomic(const struct held_range *) latest_failure;
} range_hold;

/* Adds a range. A range for which memory runs out is left to the read itself, here and in
 * hold_start. */
void hold_add(range_hold *hold, const byte_source *source, size_t offset, size_t size);

/* Merges neighbours, splits long ranges and begins to fetch. The hold must then stay in place. */
void hold_start(range_hold *hold);

/* Waits for the fetches. A range that failed gives its error to those who read it. */
void hold_await(range_hold *hold);

/* Waits for the fetches, and releases the ranges. */
void hold_end(range_hold *hold);

#endif
