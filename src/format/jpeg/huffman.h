/* Huffman tables as a DHT segment gives them (T.81, B.2.4.2). */
#ifndef WPX_FORMAT_JPEG_HUFFMAN_H
#define WPX_FORMAT_JPEG_HUFFMAN_H

#include <stdbool.h>
#include <stdint.h>

/* Figure A.6: where in a unit each coefficient lies, in the order in which they are coded. */
#define ZIGZAG_ORDER                                                                               \
    {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,       \
     41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,       \
     30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63}

enum { HUFFMAN_DC, HUFFMAN_AC };

typedef struct huffman_table {
    uint8_t counts[16];   /* of the codes with 1 to 16 bits */
    uint8_t symbols[256]; /* in the order of their codes; unused ones are 0 */
} huffman_table;

/* The DC and AC tables with which one component is coded. */
typedef struct huffman_pair {
    huffman_table tables[2];
} huffman_pair;

/* The luminance and chrominance tables of T.81, K.3, which most writers use. */
#define STANDARD_PAIRS 2
extern const huffman_pair standard_huffman[STANDARD_PAIRS];

/* Whether the codes fit their lengths, and a DC table's symbols are sizes. */
bool huffman_valid(const huffman_table *table, int kind);

#endif
