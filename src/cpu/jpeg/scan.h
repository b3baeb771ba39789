/* Decodes the entropy-coded data of one progressive scan (T.81, G.2), a stretch of units at a time.
 * It accepts only regular data, and leaves all else to libjpeg-turbo. */
#ifndef WPX_CPU_JPEG_SCAN_H
#define WPX_CPU_JPEG_SCAN_H

#include <stddef.h>

#include "format/jpeg/huffman.h"
#include "format/jpeg/progression.h"

#define QUICK_BITS 10
/* A unit has at most 63 symbols of 31 bits, and a peek loads 8 bytes. */
#define SCAN_MARGIN 264

typedef struct code_table {
    uint16_t quick[1 << QUICK_BITS]; /* symbol << 8 | length; 0 where the code is longer */
    huffman_table all;
} code_table;

typedef struct scan_reader {
    const progressive_scan *scan;
    const uint8_t *next, *end; /* the file's bytes that have not been unstuffed */
    uint8_t *bytes;            /* a restart interval; has room for the scan and SCAN_MARGIN more */
    size_t position, size;     /* in bits of `bytes` */
    uint32_t intervals;        /* how many have been begun */
    uint32_t ended;            /* this many more units have no symbol */
    uint32_t last_dc[4];
    code_table tables[4]; /* for each of the scan's components */
} scan_reader;

/* All of these return false at anything irregular. */

/* Builds a table from a DHT segment's counts, behind which the file has `size` bytes. */
bool scan_load_table(code_table *table, int kind, const uint8_t *counts, size_t size);

/* Whether nothing but padding is left of the restart interval. */
static inline bool scan_interval_is_used_up(const scan_reader *reader)
{
    return reader->size - reader->position < 8;
}

/* Moves to the next restart interval, or to the first. */
bool scan_begin_interval(scan_reader *reader);

/* Decodes the DC of one unit of the scan's component number `component`. */
bool scan_decode_dc(scan_reader *reader, int component, int16_t *dc);

/* Decodes the scan's band of `count` neighbouring units. Each has a word in `nonzero`, with a bit
 * for each coefficient that is not 0. */
bool scan_decode_bands(scan_reader *reader, int16_t (*units)[64], uint64_t *nonzero, size_t count);

#endif
