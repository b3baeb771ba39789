/* The `setup` of a page whose chunks are JPEG 2000. Most such pages of a TIFF have none. */
#ifndef WPX_FORMAT_JPEG_2000_SETUP_H
#define WPX_FORMAT_JPEG_2000_SETUP_H

#include <stdbool.h>

typedef struct j2k_setup {
    bool ycbcr;                    /* three components are YCbCr, whatever their stream says */
    const struct j2k_level *level; /* set if the page is a level of a JPEG 2000 file */
} j2k_setup;

#endif
