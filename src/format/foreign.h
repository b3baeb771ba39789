/* What the headers of formats that we do not decode say about their size. */
#ifndef WPX_FORMAT_FOREIGN_H
#define WPX_FORMAT_FOREIGN_H

#include <stddef.h>
#include <stdint.h>

typedef struct declared_size {
    uint32_t height, width;
} declared_size;

/* Returns the size that the header of a PNG, GIF, BMP, JPEG 2000, AVIF or HEIF file declares,
 * or zeros if that is not known. */
declared_size other_format_size(const uint8_t *data, size_t size);

#endif
