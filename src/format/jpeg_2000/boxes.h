/* The boxes that a JP2 or JPH file puts around its codestream. Clauses in this folder are those of
 * ITU-T T.800, unless they name T.814, which is HTJ2K. */
#ifndef WPX_FORMAT_JPEG_2000_BOXES_H
#define WPX_FORMAT_JPEG_2000_BOXES_H

#include "format/page.h"
#include "pixel/jpeg_2000.h"

#define JPEG_2000_START "\xff\x4f\xff\x51" /* of a codestream */

enum { J2K_CMYK = 12, J2K_SRGB = 16, J2K_SYCC = 18 };

/* A box that is absent has the size 0. A bare codestream has only `codestream` and `colours`. */
typedef struct j2k_boxes {
    byte_range codestream, icc_profile, palette, palette_columns;
    byte_range geotiff, gml; /* GeoJP2's TIFF, and GMLJP2's root document */
    uint32_t colour_space;   /* its number in I.5.3.3, or 0 */
    bool names_channels;     /* it has a channel definition box */
    uint8_t alpha;           /* one of the ALPHA_ values */
    j2k_colours colours;
} j2k_boxes;

bool jpeg_2000_probe(const uint8_t *start, size_t size);

/* Reads the boxes up to the first codestream or, with `all`, to the file's end. */
wpx_status j2k_read_boxes(byte_source *stream, bool all, j2k_boxes *boxes, wpx_error *error);

/* Sets the error for a damaged stream. */
wpx_status jpeg_2000_fail(const char *cause, wpx_error *error);

#endif
