/* A WebP stream's headers. */
#ifndef WPX_FORMAT_WEBP_HEADER_H
#define WPX_FORMAT_WEBP_HEADER_H

#include "format/image.h"

image_parser webp_parse_image;

/* Turns libwebp's VP8StatusCode into ours. */
wpx_status webp_status(int code, wpx_error *error);

#endif
