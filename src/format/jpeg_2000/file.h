/* JPEG 2000 as a format: an open file is one image, and its resolutions are levels. */
#ifndef WPX_FORMAT_JPEG_2000_FILE_H
#define WPX_FORMAT_JPEG_2000_FILE_H

#include "format/open_file.h"

extern const format_methods jpeg_2000_methods;

#endif
