/* JPEG through libjpeg-turbo. */
#ifndef WPX_CPU_JPEG_DECODE_H
#define WPX_CPU_JPEG_DECODE_H

#include "cpu/image.h"

/* Gives grey, RGB, or CMYK as it is stored. */
extern const image_decoder cpu_jpeg;

/* Fills in the fields about JPEG. */
void cpu_jpeg_describe(wpx_system_info *info);

#endif
