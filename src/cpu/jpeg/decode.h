/* JPEG through libjpeg-turbo. */
#ifndef WPX_CPU_JPEG_DECODE_H
#define WPX_CPU_JPEG_DECODE_H

#include "cpu/image.h"

/* The JPEG decoder, which gives grey, RGB, or CMYK as it is stored. */
extern const image_decoder cpu_jpeg;

/* Fills in the fields of `info` that describe the JPEG library. */
void cpu_jpeg_describe(wpx_system_info *info);

#endif
