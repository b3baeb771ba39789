/* What the parser keeps of a WebP stream for its decoder. */
#ifndef WPX_FORMAT_WEBP_FRAME_H
#define WPX_FORMAT_WEBP_FRAME_H

#include "format/page.h"

/* The image, or the first frame of an animation. */
typedef struct webp_frame {
    byte_range data; /* its bitstream's chunk, with the alpha chunk before that if there is one */
    pixel_box place; /* on the canvas, whose other pixels are transparent black */
    bool truncated;  /* the stream is shorter than its RIFF header says */
} webp_frame;

#endif
