/* A JPEG 2000 stream's headers. */
#ifndef WPX_FORMAT_JPEG_2000_HEADER_H
#define WPX_FORMAT_JPEG_2000_HEADER_H

#include "format/image.h"

#define JPEG_2000_START "\xff\x4f\xff\x51" /* of a bare codestream */

/* Parses a stream's headers. It also refuses headers that would make OpenJPEG allocate or work far
 * beyond the stream's size. */
image_parser jpeg_2000_parse_image;

/* Sets the error for a damaged stream. */
wpx_status jpeg_2000_fail(const char *cause, wpx_error *error);

#endif
