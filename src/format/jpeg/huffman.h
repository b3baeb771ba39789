/* Huffman tables as a DHT segment gives them (T.81, B.2.4.2). */
#ifndef WPX_FORMAT_JPEG_HUFFMAN_H
#define WPX_FORMAT_JPEG_HUFFMAN_H

#include <stdbool.h>
#include <stdint.h>

enum { HUFFMAN_DC, HUFFMAN_AC };

typedef struct huffman_table {
    uint8_t counts[16];   /* of the codes with 1 to 16 bits */
    uint8_t symbols[256]; /* in the order of their codes; unused ones are 0 */
} huffman_table;

/* What one component is coded with. */
typedef struct huffman_pair {
    huffman_table tables[2];
} huffman_pair;

/* The luminance and chrominance tables of T.81, K.3, which most writers use. */
#define STANDARD_PAIRS 2
extern const huffman_pair standard_huffman[STANDARD_PAIRS];

/* Whether the codes fit their lengths, and a DC table's symbols are sizes. */
bool huffman_valid(const huffman_table *table, int kind);

#endif
