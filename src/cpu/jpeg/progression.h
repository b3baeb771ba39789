/* Decodes all scans of a progressive JPEG at once, each on a thread of the pool. */
#ifndef WPX_CPU_JPEG_PROGRESSION_H
#define WPX_CPU_JPEG_PROGRESSION_H

#include "cpu/image.h"

/* Writes what format/jpeg/coefficients.h describes. The header's scans must be known. */
entropy_decoder cpu_jpeg_decode_scans;

#endif
