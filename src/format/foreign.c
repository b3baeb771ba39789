#include "format/foreign.h"

#include <stdlib.h>

#include "base/reader.h"
#include "base/sizes.h"

/* The boxes that describe an image come within so many bytes, as a rule. */
#define BOX_SEARCH (4 * KIB)

typedef struct head {
    const uint8_t *data;
    size_t size;
} head;

static bool has(head file, size_t offset, const char *text)
{
    size_t length = strlen(text);
    return offset + length <= file.size && memcmp(file.data + offset, text, length) == 0;
}

/* Reads a number, or returns 0 past the file's end. */
static uint32_t number(head file, size_t offset, int bytes, bool little_endian)
{
    reader from = {file.data, file.size, little_endian};
    read_bytes(&from, offset);
    return from.overrun ? 0 : read_number(&from, bytes);
}

/* Reads a width, and then a height. */
static declared_size pair(head file, size_t offset, int bytes, bool little_endian)
{
    return (declared_size){number(file, offset + (size_t)bytes, bytes, little_endian),
                           number(file, offset, bytes, little_endian)};
}

static declared_size of_bmp(head file)
{
    uint32_t header_bytes = number(file, 14, 4, true);
    if (header_bytes == 12)
        return pair(file, 18, 2, true);
    declared_size size = pair(file, 18, 4, true);
    size.height = (uint32_t)llabs((int32_t)size.height); /* negative from the top down */
    return header_bytes >= 40 && header_bytes <= 124 ? size : (declared_size){0};
}

/* Returns the largest of the boxes with this length and type, which have two sides at `offset`
 * within. */
static declared_size of_boxes(head file, uint32_t length, const char *type, size_t offset)
{
    declared_size most = {0};
    for (size_t at = 0; at < min_size(file.size, BOX_SEARCH); at++) {
        if (!has(file, at + 4, type) || number(file, at, 4, false) != length)
            continue;
        declared_size size = pair(file, at + offset, 4, false);
        if ((uint64_t)size.height * size.width > (uint64_t)most.height * most.width)
            most = size;
    }
    return most;
}

declared_size other_format_size(const uint8_t *data, size_t size)
{
    head file = {data, size};
    if (has(file, 0, "\x89PNG") && has(file, 12, "IHDR"))
        return pair(file, 16, 4, false);
    if (has(file, 0, "GIF87a") || has(file, 0, "GIF89a"))
        return pair(file, 6, 2, true);
    if (has(file, 0, "BM"))
        return of_bmp(file);
    if (has(file, 0, "\xff\x4f\xff\x51")) {
        declared_size end = pair(file, 8, 4, false), start = pair(file, 16, 4, false);
        return (declared_size){end.height - start.height, end.width - start.width};
    }
    if (has(file, 4, "jP  ")) {
        declared_size swapped = of_boxes(file, 22, "ihdr", 8);
        return (declared_size){swapped.width, swapped.height};
    }
    return has(file, 4, "ftyp") ? of_boxes(file, 20, "ispe", 12) : (declared_size){0};
}
