/* The sizes of what stands around the zlib stream in a PNG that we write. */
#ifndef WPX_PIXEL_PNG_FRAME_H
#define WPX_PIXEL_PNG_FRAME_H

#include <stddef.h>

#include "pixel/portable.h"

#define PNG_START_BYTES 33       /* the signature and IHDR */
#define PNG_CHUNK_FRAME_BYTES 12 /* a chunk's length, name and CRC; IEND has no more */
#define PNG_IDAT_BYTES 65536     /* the body of every IDAT chunk but the last */

PORTABLE size_t png_file_bytes(size_t preamble_bytes, size_t stream_bytes)
{
    size_t chunks = (stream_bytes + PNG_IDAT_BYTES - 1) / PNG_IDAT_BYTES + 1;
    return PNG_START_BYTES + preamble_bytes + stream_bytes + chunks * PNG_CHUNK_FRAME_BYTES;
}

#endif
