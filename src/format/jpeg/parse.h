/* JPEG as an image codec and as a file format. */
#ifndef WPX_FORMAT_JPEG_PARSE_H
#define WPX_FORMAT_JPEG_PARSE_H

#include "format/image.h"

/* The `setup` of a page whose chunks are JPEG. */
typedef struct jpeg_setup {
    const uint8_t *tables; /* a tables-only stream that comes before each chunk, or NULL */
    size_t tables_size;
    bool plain_rgb; /* three components are RGB unless a JFIF segment says otherwise */
} jpeg_setup;

bool jpeg_probe(const uint8_t *start, size_t size);
image_parser jpeg_parse_image;

#endif
