/* Finds where chunks are stored. It reads one part of a page's table at a time. */
#ifndef WPX_RUN_SLICES_LOCATOR_H
#define WPX_RUN_SLICES_LOCATOR_H

#include "run/slices/chunk.h"

#define RANGES_AT_ONCE 1024

typedef struct chunk_locator {
    /* The owner keeps these at the piece that it is dispatching, and at the end of those after it.
     * They decide how much of a table is read. */
    const piece *upcoming, *upcoming_end;
    const file_page *page; /* of `ranges`; the owner sets it to NULL when a file may be closed */
    uint64_t first, count;
    byte_range ranges[RANGES_AT_ONCE];
} chunk_locator;

/* Finds the byte ranges of `count` chunks, at most RANGES_AT_ONCE. They last until the next
 * call. */
wpx_status locate_ranges(chunk_locator *locator, const file_page *page, uint64_t first,
                         size_t count, const byte_range **ranges, wpx_error *error);

/* Sets all that follows from where the chunk is stored. A sparse one gets the size 0. */
wpx_status locate_at(chunk *one_chunk, byte_range range, wpx_error *error);

/* Does locate_at with the range that the page's table has for the chunk. */
wpx_status locate_chunk(chunk_locator *locator, chunk *one_chunk, wpx_error *error);

#endif
