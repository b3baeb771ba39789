/* How the PackBits encoder shares a chunk among threads. */
#ifndef WPX_GPU_PACKBITS_ENCODE_H
#define WPX_GPU_PACKBITS_ENCODE_H

#include "gpu/packbits/layout.h"

/* A thread packs a span: a row, several short ones, or this much of a long one. A cut costs up to
 * two bytes, against 64 for the best span. */
#define PACKBITS_SPAN 4096U
#define PACKBITS_SHORT_SPAN 1024U
/* The spans of a portion, and the threads of its block. */
#define PACKBITS_PORTION_SPANS 32U

#define PACKBITS_SPAN_ROWS(row_bytes) ((PACKBITS_SHORT_SPAN - 1) / (row_bytes) + 1)
#define PACKBITS_ROW_SPANS(row_bytes) (((row_bytes) - 1) / PACKBITS_SPAN + 1)
#define PACKBITS_SPANS(bytes, row_bytes)                                                           \
    ((((bytes) / (row_bytes) - 1) / PACKBITS_SPAN_ROWS(row_bytes) + 1) *                           \
     PACKBITS_ROW_SPANS(row_bytes))

/* The output sizes of one portion. A chunk's scratch holds a tally for each portion. */
typedef struct packbits_tally {
    uint32_t ends[PACKBITS_PORTION_SPANS]; /* of the spans' output, from the portion's start */
} packbits_tally;

#endif
