/* The chunks of a new PNG. A file is its start, the preamble, the IDAT chunks and its end. */
#ifndef WPX_FORMAT_PNG_WRITE_H
#define WPX_FORMAT_PNG_WRITE_H

#include "pixel/cut.h"
#include "pixel/png_filters.h"
#include "pixel/png_frame.h"

/* What the images of one call to the encoder share. */
typedef struct png_settings {
    uint8_t depth;
    bool indexed;
    /* The chunks between IHDR and the image data. */
    const uint8_t *preamble;
    size_t preamble_size;
} png_settings;

/* Makes the chunks for the ICC profile, the palette, the resolution, EXIF and the comment. The
 * caller frees them. */
wpx_status png_make_preamble(const wpx_write_options *options, const void *icc, size_t icc_size,
                             uint8_t **preamble, size_t *size, wpx_error *error);

png_rows png_rows_of(const png_settings *settings, const encode_box *box);

/* Writes the signature and the IHDR chunk. */
void png_write_start(const png_settings *settings, const encode_box *box,
                     uint8_t to[PNG_START_BYTES]);

/* Writes a whole file around the zlib stream of its filtered rows. `to` has png_file_bytes. */
void png_write_file(const png_settings *settings, const encode_box *box, const uint8_t *stream,
                    size_t size, uint8_t *to);

#endif
