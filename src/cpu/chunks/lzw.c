/* LZW (TIFF 6.0, section 13), and its older form, whose codes start at the low bit and widen one
 * code later. libtiff would need a handle and a table of 80 KiB set up for each chunk.
 *
 * An entry is the string of one code and the first byte of the next. Those lie side by side in the
 * output, so the table just points there, and every code is one copy. */
#include <endian.h>
#include <string.h>

#include "cpu/chunks/decoders.h"

enum { CLEAR = 256, END = 257, FIRST_ENTRY = 258, FIRST_WIDTH = 9, LAST_WIDTH = 12 };
#define ENTRIES (1U << LAST_WIDTH)
#define SHORT_COPY 16

typedef struct lzw_table {
    /* The spare entry takes what a full table has no room for. */
    const uint8_t *start[ENTRIES + 1];
    uint16_t length[ENTRIES + 1];
    uint8_t literals[256 + SHORT_COPY];
} lzw_table;

/* Returns the code at `bit`, which ends within the input. */
static inline unsigned code_at(const uint8_t *input, size_t size, size_t bit, unsigned width,
                               bool old)
{
    uint32_t word;
    size_t byte = bit / 8;
    if (size - byte >= sizeof word)
        memcpy(&word, input + byte, sizeof word);
    else
        word = htole32(input[byte] | input[byte + 1] << 8 | (uint32_t)input[size - 1] << 16);
    return old ? le32toh(word) >> bit % 8 & ((1U << width) - 1)
               : be32toh(word) << bit % 8 >> (32 - width);
}

/* Returns false at a code that is not in the table. */
static inline __attribute__((always_inline)) bool expand(byte_stream *stream, lzw_table *table,
                                                         bool old)
{
    const uint8_t *input = stream->input;
    uint8_t *output = stream->output;
    size_t size = stream->input_bytes, room = stream->capacity, bit = 0;
    unsigned width = FIRST_WIDTH, next = 0; /* no code but a clear may come first */
    while (room > 0 && bit + width <= size * 8) {
        unsigned code = code_at(input, size, bit, width, old);
        bit += width;
        if (code == END)
            break;
        if (code == CLEAR) {
            width = FIRST_WIDTH;
            next = FIRST_ENTRY;
            continue;
        }
        if (code >= next)
            return false;
        const uint8_t *from = table->start[code];
        size_t length = table->length[code];
        if (length <= SHORT_COPY && room >= SHORT_COPY) {
            memmove(output, from, SHORT_COPY);
        } else {
            length = min_size(length, room);
            memcpy(output, from, length - 1);
        }
        /* The newest entry ends with the first byte that was just written. */
        output[length - 1] = from[length - 1];
        table->start[next] = output;
        table->length[next] = (uint16_t)(length + 1);
        output += length;
        room -= length;
        next += next < ENTRIES;
        if (next == (1U << width) + old && width < LAST_WIDTH)
            width++;
    }
    stream->written = stream->capacity - room;
    return true;
}

wpx_status decode_lzw(byte_stream *stream, wpx_error *error)
{
    lzw_table table;
    for (size_t i = 0; i < sizeof table.literals; i++)
        table.literals[i] = (uint8_t)i;
    for (size_t i = 0; i < CLEAR; i++) {
        table.start[i] = table.literals + i;
        table.length[i] = 1;
    }
    /* The first code, a clear, tells the two forms apart. */
    bool old = stream->input_bytes >= 2 && stream->input[0] == 0 && stream->input[1] & 1;
    if (old ? expand(stream, &table, true) : expand(stream, &table, false))
        return WPX_OK;
    return FAIL(error, WPX_ERROR_CORRUPT, "its lzw data is damaged: a code is not in the table");
}
