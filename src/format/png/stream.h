/* What the decoders need to know of a PNG's headers. */
#ifndef WPX_FORMAT_PNG_STREAM_H
#define WPX_FORMAT_PNG_STREAM_H

#include "format/page.h"
#include "pixel/png_rows.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"
#define PNG_SIGNATURE_BYTES 8

typedef struct png_stream {
    png_form form;
    byte_range data;       /* from the first IDAT chunk's header to the end of the file */
    size_t filtered_bytes; /* what the IDAT chunks inflate to */
    size_t spread_bytes;   /* the scratch with which the kernels spread its stream, or 0 */
    pixel_box box;         /* the pixels that the kernels were asked for */
    uint32_t palette[PALETTE_ENTRIES]; /* set only if the image has indices */
} png_stream;

#endif
