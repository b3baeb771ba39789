/* WebP as an image codec and as a file format. The container is that of RFC 9649, section 2. */
#ifndef WPX_FORMAT_WEBP_HEADER_H
#define WPX_FORMAT_WEBP_HEADER_H

#include "format/image.h"

bool webp_probe(const uint8_t *start, size_t size);
image_parser webp_parse_image;

/* Turns libwebp's VP8StatusCode into ours. */
wpx_status webp_status(int code, wpx_error *error);

#endif
