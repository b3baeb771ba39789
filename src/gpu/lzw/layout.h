/* How LZW chunks are shared among blocks, and what a block holds. */
#ifndef WPX_GPU_LZW_LAYOUT_H
#define WPX_GPU_LZW_LAYOUT_H

#include <stdint.h>

/* A large chunk is cut into sectors of this much input; the last takes the remainder too. A seam is
 * the border between two sectors, and a sector has the segments that start in it. Measuring sectors
 * is extra work, so a chunk of up to 1 MiB, which comes with enough others to fill the GPU, stays
 * whole. */
#define LZW_SECTOR_BYTES 65536
#define LZW_SEAMS(input_bytes, capacity)                                                           \
    ((capacity) > (1 << 20) && (input_bytes) >= LZW_SECTOR_BYTES                                   \
         ? (input_bytes) / LZW_SECTOR_BYTES - 1                                                    \
         : 0)

/* What lzw_survey found out about a sector; all zero if it could not be measured. A chunk's scratch
 * holds one for each sector but the last. */
typedef struct lzw_sector {
    uint32_t start, end; /* the bits at which its first segment and the next sector's start */
    uint32_t bytes;      /* the sector's bytes of output */
} lzw_sector;

#define LZW_THREADS 256
/* Codes are extracted a row at a time, one by each thread. The rows hold the longest segment. */
#define LZW_ROWS 20
#define LZW_SLOTS (256 + LZW_ROWS * LZW_THREADS)

/* The n-th code after a clear starts entry 258 + n, and has that slot in both arrays. */
typedef struct lzw_shared {
    /* The code, which is the entry's prefix; in byte 2, the byte that the entry adds to it. */
    uint32_t entries[LZW_SLOTS];
    /* First the code's link; then where its string ends, from the start of the segment. */
    uint32_t reach[LZW_SLOTS];
    uint32_t totals[LZW_THREADS / 32];
    uint32_t stop;      /* the slot of the code that ends the segment */
    uint32_t job, seam; /* what find_seam found */
    uint32_t guess;
} lzw_shared;

#endif
