/* Reads a PNG's chunks before its image data, and its metadata wherever that lies. */
#ifndef WPX_FORMAT_PNG_HEADER_H
#define WPX_FORMAT_PNG_HEADER_H

#include "format/image.h"

bool png_probe(const uint8_t *start, size_t size);
image_parser png_parse_image;

#endif
