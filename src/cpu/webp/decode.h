/* WebP through libwebp. */
#ifndef WPX_CPU_WEBP_DECODE_H
#define WPX_CPU_WEBP_DECODE_H

#include "cpu/image.h"

extern const image_decoder cpu_webp;

#endif
