/* PNG through libpng. */
#ifndef WPX_CPU_PNG_DECODE_H
#define WPX_CPU_PNG_DECODE_H

#include "cpu/image.h"

extern const image_decoder cpu_png;

#endif
