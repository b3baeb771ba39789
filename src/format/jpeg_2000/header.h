/* What a JPEG 2000 stream's headers say of its image. */
#ifndef WPX_FORMAT_JPEG_2000_HEADER_H
#define WPX_FORMAT_JPEG_2000_HEADER_H

#include "format/image.h"
#include "format/jpeg_2000/codestream.h"
#include "format/jpeg_2000/setup.h"

/* A JPEG 2000 file's image, halved `number` times. */
typedef struct j2k_level {
    file_page page;
    const j2k_codestream *codestream; /* with its parts */
    unsigned number;
    image_header header;
} j2k_level;

/* Fills in a header from the boxes and the main header. */
void j2k_describe(const j2k_boxes *boxes, const j2k_codestream *codestream, image_header *header);

image_parser jpeg_2000_parse_image;

/* Gives the codestream of a parsed image, with its parts. */
wpx_status j2k_codestream_of(byte_source *stream, const j2k_stream *parsed, file_arena *arena,
                             j2k_codestream *codestream, wpx_error *error);

#endif
