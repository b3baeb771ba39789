/* JPEG 2000 through OpenJPEG: a bare codestream or a JP2 file. */
#ifndef WPX_CPU_JPEG_2000_DECODE_H
#define WPX_CPU_JPEG_2000_DECODE_H

#include "cpu/image.h"

extern const image_decoder cpu_jpeg_2000;

#endif
