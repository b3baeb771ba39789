/* PackBits, a row at a time, as TIFF demands. */
#include <string.h>

#include "cpu/encode/codec.h"

#define LONGEST_RUN 128

static inline uint64_t eight_bytes(const uint8_t *from)
{
    uint64_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

static size_t count_repeats(const uint8_t *from, size_t most)
{
    size_t count = 1;
    while (count + 8 <= most && eight_bytes(from + count) == eight_bytes(from + count - 1))
        count += 8;
    while (count < most && from[count] == from[0])
        count++;
    return count;
}

/* Counts the bytes up to the next three equal bytes: two are not worth the header that must follow
 * them. */
static size_t count_literals(const uint8_t *from, size_t most, size_t left)
{
    const uint64_t ones = 0x0101010101010101;
    size_t count = 1;
    for (; count < most && count + 10 <= left; count += 8) {
        uint64_t middle = eight_bytes(from + count + 1);
        uint64_t changes =
            (eight_bytes(from + count) ^ middle) | (eight_bytes(from + count + 2) ^ middle);
        if ((changes - ones) & ~changes & ones << 7)
            break;
    }
    for (; count < most; count++)
        if (count + 2 < left && from[count] == from[count + 1] && from[count] == from[count + 2])
            return count;
    return most;
}

static uint8_t *pack_row(const uint8_t *from, size_t left, uint8_t *to)
{
    while (left > 0) {
        size_t most = left < LONGEST_RUN ? left : LONGEST_RUN, count = count_repeats(from, most);
        if (count > 1) {
            *to++ = (uint8_t)(257 - count);
            *to++ = *from;
        } else {
            count = count_literals(from, most, left);
            *to++ = (uint8_t)(count - 1);
            memcpy(to, from, count);
            to += count;
        }
        from += count;
        left -= count;
    }
    return to;
}

static size_t bound(size_t size, size_t row_bytes)
{
    return size + size / row_bytes * (row_bytes / LONGEST_RUN + 1);
}

static wpx_status compress(const raw_chunk *chunk, uint8_t *to, size_t *size, wpx_error *error)
{
    (void)error;
    uint8_t *end = to;
    for (size_t at = 0; at < chunk->size; at += chunk->row_bytes)
        end = pack_row(chunk->data + at, chunk->row_bytes, end);
    *size = (size_t)(end - to);
    return WPX_OK;
}

const cpu_compressor cpu_packbits_encoder = {.bound = bound, .compress = compress};
