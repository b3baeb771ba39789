/* Decompresses a strip or tile through the codec libraries. */
#ifndef WPX_CPU_CHUNKS_DECODE_H
#define WPX_CPU_CHUNKS_DECODE_H

#include "format/tiff/page.h"

typedef struct cpu_chunk {
    const tiff_page *page;
    uint64_t number;      /* within the page */
    const uint8_t *input; /* as stored, but with reversed_bits already undone */
    size_t input_bytes;
    uint8_t *output; /* rows of page_row_bytes, as page.h describes them */
    /* The output has room for a whole chunk. These rows and columns of it lie within the page, and
     * must be written. (The rows of all its depths count as one run.) */
    size_t rows, columns;

    bool salvage, strict; /* as in wpx_read_options; for JPEG and CCITT */
    uint32_t max_scans;
} cpu_chunk;

/* Refuses, by name, a compression that this build cannot decode. */
wpx_status cpu_chunk_check(const tiff_page *page, wpx_error *error);

/* The message gives the cause, without the page or chunk. On success, error->status is
 * WPX_ERROR_CORRUPT if damage was tolerated, and otherwise WPX_OK. */
wpx_status cpu_chunk_decode(const cpu_chunk *chunk, wpx_error *error);

#endif
