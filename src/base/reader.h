/* The one way in which parsers read a file's bytes. A short read gives zeros and sets `overrun`,
 * which stays set: test it before a value sizes or indexes anything. */
#ifndef WPX_BASE_READER_H
#define WPX_BASE_READER_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct reader {
    const uint8_t *at;
    size_t left;
    bool little_endian;
    bool overrun;
} reader;

/* Returns the next `size` bytes, or NULL. */
static inline const uint8_t *read_bytes(reader *from, size_t size)
{
    if (from->left < size) {
        from->left = 0;
        from->overrun = true;
        return NULL;
    }
    const uint8_t *bytes = from->at;
    from->at += size;
    from->left -= size;
    return bytes;
}

/* Reads an unsigned number of 1 to 4 bytes. */
static inline uint32_t read_number(reader *from, size_t size)
{
    const uint8_t *bytes = read_bytes(from, size);
    uint32_t value = 0;
    /* Compilers do not turn the loop below into one load. */
    if (bytes && (size == 2 || size == 4)) {
        memcpy(&value, bytes, size);
        return from->little_endian ? le32toh(value) : be32toh(value) >> (32 - 8 * size);
    }
    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[from->little_endian ? size - 1 - i : i];
    return value;
}

static inline uint8_t read_u8(reader *from)
{
    return (uint8_t)read_number(from, 1);
}

static inline uint16_t read_u16(reader *from)
{
    return (uint16_t)read_number(from, 2);
}

/* Steps over `size` bytes if they equal `expected`. */
static inline bool read_match(reader *from, const char *expected, size_t size)
{
    return from->left >= size && memcmp(from->at, expected, size) == 0 && read_bytes(from, size);
}

#endif
