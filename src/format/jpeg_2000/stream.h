/* What an image_header keeps of a JPEG 2000 stream. */
#ifndef WPX_FORMAT_JPEG_2000_STREAM_H
#define WPX_FORMAT_JPEG_2000_STREAM_H

#include "format/page.h"
#include "pixel/jpeg_2000.h"

typedef struct j2k_stream {
    byte_range codestream;
    j2k_colours colours;
    bool has_palette;
    /* Set if the image is a level of an open file, whose main header has been read already. */
    const struct j2k_level *level;
    struct j2k_work *work; /* what the kernels' `measure` has made; it is owned */
} j2k_stream;

#endif
