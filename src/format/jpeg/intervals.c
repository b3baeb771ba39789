#include "format/jpeg/intervals.h"

#include "base/error.h"
#include "format/jpeg/header.h"
#include "format/jpeg/markers.h"
#include "format/jpeg/write.h"

/* Headers are copied for every decode. Those of scanners have less than a kilobyte. */
#define LONGEST_HEADER (64 * KIB)

/* Sets the header's size, and the places in it. The size stays 0 if there is no scan. */
static wpx_status walk_header(byte_source *start, interval_grid *grid, wpx_error *error)
{
    marker_cursor cursor = {.source = start};
    uint8_t marker;
    TRY(next_marker(&cursor, &marker, error));
    if (marker != MARKER_SOI || cursor.offset != JPEG_MARKER_BYTES)
        return WPX_OK;
    while (marker != MARKER_SOS) {
        TRY(next_marker(&cursor, &marker, error));
        if (marker == MARKER_NONE || marker == MARKER_EOI)
            return WPX_OK;
        size_t body = cursor.offset + 2;
        reader segment;
        TRY(next_segment(&cursor, 5, &segment, error));
        if ((marker == MARKER_SOF0 || marker == MARKER_SOF0 + JPEG_EXTENDED) && segment.left == 5)
            grid->sides_at = body + 1;
        else if (marker == MARKER_DRI && segment.left == 2)
            grid->interval_at = body;
    }
    grid->header_size = cursor.offset;
    return WPX_OK;
}

/* Writes those bytes of the 16-bit number at `place` that lie among the `size` from `offset` on. */
static void put_number(size_t place, size_t value, size_t offset, size_t size, uint8_t *to)
{
    for (size_t i = 0; i < 2; i++)
        if (place + i >= offset && place + i - offset < size)
            to[place + i - offset] = (uint8_t)(value >> 8 * (1 - i));
}

static bool is_side(uint16_t declared, uint32_t side)
{
    return declared == side || declared == 0 || side > JPEG_LONGEST_SIDE;
}

static bool lay_out(interval_grid *grid, uint8_t *header, uint32_t height, uint32_t width)
{
    reader sides = {header + grid->sides_at, 4};
    grid->same_size = is_side(read_u16(&sides), height) && is_side(read_u16(&sides), width);
    for (size_t i = 0; i < 2; i++)
        put_number(grid->sides_at + 2 * i, 1, 0, grid->header_size, header);
    jpeg_header jpeg;
    byte_source bytes = {.data = header, .size = grid->header_size, .descriptor = -1};
    wpx_error fault;
    if (jpeg_parse(&bytes, 0, &jpeg, &fault) != WPX_OK || !jpeg_is_sequential_huffman(&jpeg) ||
        jpeg.scans[0].component_count != jpeg.component_count)
        return false;
    for (int i = 0; i < jpeg.component_count; i++) {
        grid->blends_across |= jpeg.components[i].across < jpeg.most_across;
        grid->blends_down |= jpeg.components[i].down < jpeg.most_down;
    }
    bool interleaved = jpeg.component_count > 1;
    uint32_t interval = jpeg.scans[0].restart_interval;
    grid->mcu_width = interleaved ? 8U * jpeg.most_across : 8;
    grid->height = interleaved ? 8U * jpeg.most_down : 8;
    grid->width = interval * grid->mcu_width;
    if (interval == 0 || grid->width > JPEG_LONGEST_SIDE ||
        divide_up(width, grid->mcu_width) % interval != 0)
        return false;
    grid->across = (uint32_t)divide_up(width, grid->width);
    grid->down = (uint32_t)divide_up(height, grid->height);
    return true;
}

wpx_status interval_grid_find(const byte_source *stream, uint32_t height, uint32_t width,
                              file_arena *arena, interval_grid *grid, wpx_error *error)
{
    *grid = (interval_grid){0};
    byte_source start;
    source_range(stream, 0, min_size(stream->size, LONGEST_HEADER), &start);
    wpx_error fault;
    wpx_status status = walk_header(&start, grid, &fault);
    source_close(&start);
    if (status != WPX_OK && status != WPX_ERROR_CORRUPT)
        return error_copy(error, &fault);
    if (grid->header_size == 0 || grid->sides_at == 0 || grid->interval_at == 0)
        return WPX_OK;
    uint8_t *header = file_arena_take(arena, grid->header_size, 1);
    if (!header)
        return FAIL_MEMORY(error);
    TRY(source_read(stream, 0, grid->header_size, header, error));
    grid->header = lay_out(grid, header, height, width) ? header : NULL;
    return WPX_OK;
}

void interval_grid_write_header(const interval_grid *grid, uint32_t count, uint32_t columns,
                                size_t offset, size_t size, uint8_t *to)
{
    size_t mcus = divide_up(min_size(columns + grid->blends_across, grid->width), grid->mcu_width);
    memcpy(to, grid->header + offset, size);
    put_number(grid->sides_at, (size_t)count * grid->height, offset, size, to);
    put_number(grid->sides_at + 2, mcus * grid->mcu_width, offset, size, to);
    put_number(grid->interval_at, mcus, offset, size, to);
}

size_t jpeg_find_restart(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + 1 < size; at++) {
        const uint8_t *found = memchr(bytes + at, 0xff, size - 1 - at);
        if (!found)
            break;
        at = (size_t)(found - bytes);
        if (found[1] >= MARKER_RST0 && found[1] <= MARKER_RST7)
            return at + JPEG_MARKER_BYTES;
    }
    return 0;
}
