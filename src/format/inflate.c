#include "format/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/sizes.h"

size_t inflate_metadata(reader stream, uint8_t *to, size_t room)
{
    uint8_t unread[4 * KIB];
    z_stream zlib = {.next_in = stream.at, .avail_in = (uInt)min_size(stream.left, UINT32_MAX)};
    int result = inflateInit(&zlib);
    while (result == Z_OK && zlib.total_out < room) {
        zlib.next_out = to ? to + zlib.total_out : unread;
        zlib.avail_out = (uInt)min_size(room - zlib.total_out, to ? UINT32_MAX : sizeof unread);
        result = inflate(&zlib, Z_NO_FLUSH);
    }
    size_t size = result == Z_OK || result == Z_STREAM_END ? zlib.total_out : 0;
    inflateEnd(&zlib);
    return size;
}
