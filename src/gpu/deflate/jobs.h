/* What the host and the Deflate kernel agree on. A block of the format is called a section here,
 * so that "block" always means CUDA's. */
#ifndef WPX_GPU_DEFLATE_JOBS_H
#define WPX_GPU_DEFLATE_JOBS_H

#include "gpu/chunks/jobs.h"

#define DEFLATE_THREADS 256U

/* On camera data a decoder that starts at a wrong bit is in step after 70 bits (median) to 550
 * (99th percentile), and 256 subsequences of this size give about 14 KiB, which is within one
 * sheet. */
#define DEFLATE_SUBSEQUENCE_BITS 288U
/* The subsequences start up to 16 bytes into the staged input, and a token is read from three
 * words. */
#define DEFLATE_STAGED_INPUT_BYTES (DEFLATE_THREADS * DEFLATE_SUBSEQUENCE_BITS / 8 + 32)

/* The bits that index the look-up tables. On camera data, about one code in 500 is longer. */
#define DEFLATE_LITERAL_BITS 11U
#define DEFLATE_DISTANCE_BITS 9U

/* Output is resolved a step at a time, 8 bytes to a thread. */
#define DEFLATE_STEP (DEFLATE_THREADS * 8)
/* The largest sheet with which four blocks fit the 228 KiB of an H100's multiprocessor. */
#define DEFLATE_LARGEST_SHEET (9 * DEFLATE_STEP)
/* Cells behind the sheet, for a match of 258 bytes that starts in its last cell. */
#define DEFLATE_SPARE_CELLS 264U

/* A canonical Huffman code, indexed by code length. */
typedef struct deflate_code {
    uint16_t limits[16]; /* the first code that is longer than this, padded to 15 bits */
    uint16_t counts[16]; /* how many symbols have this length or less */
} deflate_code;

/* Shared memory starts with this; the sheet's cells follow. */
typedef struct deflate_shared {
    uint32_t staged_input[DEFLATE_STAGED_INPUT_BYTES / 4];

    uint16_t literal_table[1 << DEFLATE_LITERAL_BITS], distance_table[1 << DEFLATE_DISTANCE_BITS];
    deflate_code literal_code, distance_code;
    uint16_t literal_symbols[288], distance_symbols[32]; /* in the order of their codes */
    uint8_t lengths[288 + 32];

    uint64_t phases[DEFLATE_THREADS];
    uint32_t runs[DEFLATE_THREADS];
    uint8_t entries[DEFLATE_THREADS], queue[DEFLATE_THREADS];
    uint32_t queued[2], first_open[2]; /* by the round's parity */

    uint8_t header_exits[DEFLATE_THREADS];
    uint32_t totals[DEFLATE_THREADS / 32];
    uint32_t header_end, sum, weighted_sum, padding;
} deflate_shared;

typedef struct deflate_args {
    chunk_args chunks;
    uint32_t sheet_cells; /* without the spare ones; whole steps */
} deflate_args;

#endif
