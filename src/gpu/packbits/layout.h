/* The sizes and the shared memory of a block of packbits_decode. */
#ifndef WPX_GPU_PACKBITS_LAYOUT_H
#define WPX_GPU_PACKBITS_LAYOUT_H

#include <stdint.h>

#define PACKBITS_THREADS 256
/* A block takes the runs whose headers lie in this many bytes of input at once. */
#define PACKBITS_STAGED_BYTES 4096
#define PACKBITS_LONGEST_RUN 128

/* Positions count from the start of the staged input. PACKBITS_STAGED_BYTES stands for all that lie
 * outside. */
typedef struct packbits_shared {
    /* This comes first, to be aligned to 16. */
    uint8_t staged_input[PACKBITS_STAGED_BYTES + PACKBITS_LONGEST_RUN];
    /* For each position, where a later header would be if one were there. Rounds use the two arrays
     * in turn. */
    uint16_t jumps[2][PACKBITS_STAGED_BYTES + 2];
    uint16_t headers[PACKBITS_STAGED_BYTES];
    /* The runs that give any output: where that ends, times PACKBITS_STAGED_BYTES, plus the
     * header's position. */
    uint32_t runs[PACKBITS_STAGED_BYTES / 2];
    uint32_t totals[PACKBITS_THREADS / 32];
    uint32_t next_header; /* the first header after the staged input */
} packbits_shared;

#endif
