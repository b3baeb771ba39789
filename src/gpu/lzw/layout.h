/* The shape of a block of lzw_decode. */
#ifndef WPX_GPU_LZW_LAYOUT_H
#define WPX_GPU_LZW_LAYOUT_H

#include <stdint.h>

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
    uint32_t stop;        /* the slot of the code that ends the segment */
    uint32_t open_rounds; /* a bit for each round of jumps that left a link unresolved */
} lzw_shared;

#endif
