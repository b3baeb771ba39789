/* PackBits (TIFF 6.0, section 9). */
#include <string.h>

#include "cpu/chunks/decoders.h"

#define LONGEST_RUN 128

wpx_status decode_packbits(byte_stream *stream, wpx_error *error)
{
    (void)error;
    const uint8_t *input = stream->input;
    uint8_t *output = stream->output;
    size_t left = stream->input_bytes, room = stream->capacity;
    while (left >= 2 && room > 0) {
        size_t header = input[0], count = 0, used = 1;
        if (header < LONGEST_RUN) {
            count = min_size(header + 1, min_size(left - 1, room));
            memcpy(output, input + 1, count);
            used += count;
        } else if (header > LONGEST_RUN) {
            count = min_size(257 - header, room);
            memset(output, input[1], count);
            used++;
        }
        input += used;
        left -= used;
        output += count;
        room -= count;
    }
    stream->written = stream->capacity - room;
    return WPX_OK;
}
