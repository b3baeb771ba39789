/* Base64 (RFC 4648). */
#ifndef WPX_BASE_BASE64_H
#define WPX_BASE_BASE64_H

#include "warpix.h"

/* Decodes in place. It takes both alphabets, white space, and missing padding. */
wpx_status base64_decode(uint8_t *bytes, size_t *size, wpx_error *error);

#endif
