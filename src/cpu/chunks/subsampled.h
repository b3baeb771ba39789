/* YCbCr whose chroma is subsampled without JPEG (TIFF 6.0, section 21). It is stored in units: a
 * rectangle's luma samples, then one Cb and one Cr. */
#ifndef WPX_CPU_CHUNKS_SUBSAMPLED_H
#define WPX_CPU_CHUNKS_SUBSAMPLED_H

#include "cpu/chunks/decode.h"

/* The size of a unit, in pixels. */
typedef struct chroma_unit {
    size_t width, height;
} chroma_unit;

/* Gives the page's unit, which is 1 by 1 without such subsampling. Only cpu_chunk_decode can decode
 * a page with larger units. Refuses units with a predictor, with separate planes, or of other than
 * three 8-bit samples. */
wpx_status page_chroma_unit(const file_page *page, chroma_unit *unit, wpx_error *error);

/* Returns the bytes of the units that cover this many rows of a chunk. */
size_t chroma_units_bytes(const file_page *page, chroma_unit unit, size_t rows);

/* Gives each pixel of the chunk's output its Y and its unit's Cb and Cr. */
void chroma_units_expand(const cpu_chunk *chunk, chroma_unit unit, const uint8_t *units);

#endif
