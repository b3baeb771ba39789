/* The `setup` of a page whose chunks are JPEG 2000. Most such pages have none. */
#ifndef WPX_FORMAT_JPEG_2000_SETUP_H
#define WPX_FORMAT_JPEG_2000_SETUP_H

#include <stdbool.h>

typedef struct jpeg_2000_setup {
    bool ycbcr; /* three components are YCbCr, whatever the stream says */
} jpeg_2000_setup;

#endif
