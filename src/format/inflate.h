/* Inflates metadata that a file holds as a zlib stream. */
#ifndef WPX_FORMAT_INFLATE_H
#define WPX_FORMAT_INFLATE_H

#include "base/reader.h"
#include "warpix.h"

/* Gives the first `room` bytes of the stream's output in `to`, which may be NULL, and returns their
 * number. A damaged stream gives 0. */
size_t inflate_metadata(reader stream, uint8_t *to, size_t room);

#endif
