/* Compression 6 (TIFF 6.0, section 22). A chunk is as a rule bare entropy-coded data. Its headers
 * are at JPEGInterchangeFormat, at the start of the first chunk, or in tags. Each chunk starts a
 * restart interval, so with those headers before it, it is a JPEG of its own. (libtiff decodes all
 * the chunks before the one that is asked for.) */
#include <stdlib.h>

#include "base/reader.h"
#include "cpu/chunks/decoders.h"
#include "cpu/jpeg/decode.h"
#include "format/tiff/record.h"

enum {
    TAG_PROCESS = 512,
    TAG_INTERCHANGE = 513,
    TAG_RESTART_INTERVAL = 515,
    TAG_QUANT_TABLES = 519,
    TAG_DC_TABLES = 520,
    TAG_AC_TABLES = 521,
    TAG_SUBSAMPLING = 530
};
enum { SOF0 = 0xc0, SOF1 = 0xc1, SOF3 = 0xc3, DHT = 0xc4, RST0 = 0xd0 };
enum { SOI = 0xd8, EOI = 0xd9, SOS = 0xda, DQT = 0xdb, DRI = 0xdd };

#define MOST_SEGMENTS 256
/* Eight Huffman and four quantisation tables take under 3 KiB, and may come up to three times. */
#define TABLES_ROOM (16 * KIB)

/* Whole segments, with their markers. */
typedef struct headers {
    uint8_t frame[10 + 3 * JPEG_MOST_COMPONENTS], scan[8 + 2 * JPEG_MOST_COMPONENTS];
    uint8_t tables[TABLES_ROOM];
    size_t frame_size, scan_size, tables_size;
} headers;

static wpx_status read_at(const byte_source *source, size_t offset, size_t size, uint8_t *to,
                          wpx_error *error)
{
    if (offset > source->size || size > source->size - offset)
        return FAIL(error, WPX_ERROR_CORRUPT, "its old JPEG headers are truncated");
    return source_read(source, offset, size, to, error);
}

/* Finds where a segment goes: NULL for one that does not matter. Counts it as stored. */
static wpx_status place_segment(headers *found, uint8_t marker, size_t size, uint8_t **to,
                                wpx_error *error)
{
    size_t room = SIZE_MAX;
    *to = NULL;
    if (marker >= SOF0 && marker <= SOF3) {
        *to = found->frame;
        room = sizeof found->frame;
        found->frame_size = size;
    } else if (marker == SOS) {
        *to = found->scan;
        room = sizeof found->scan;
        found->scan_size = size;
    } else if (marker == DHT || marker == DQT || marker == DRI) {
        *to = found->tables + found->tables_size;
        room = TABLES_ROOM - found->tables_size;
        found->tables_size += size;
    }
    return size <= room ? WPX_OK
                        : FAIL(error, WPX_ERROR_CORRUPT, "its old JPEG headers are too long");
}

/* Moves `offset` past the segments there, but not past a scan's header. */
static wpx_status take_segments(headers *found, const byte_source *source, size_t *offset,
                                wpx_error *error)
{
    for (int i = 0; i < MOST_SEGMENTS && *offset < source->size && source->size - *offset >= 4;
         i++) {
        uint8_t head[4], *to;
        TRY(read_at(source, *offset, sizeof head, head, error));
        uint8_t marker = head[1];
        if (head[0] != 0xff || marker < SOF0 || marker == EOI)
            break;
        if (marker == 0xff || (marker >= RST0 && marker <= SOI)) {
            *offset += marker == 0xff ? 1 : 2;
            continue;
        }
        size_t size = 2 + (size_t)(head[2] << 8 | head[3]);
        TRY(place_segment(found, marker, size, &to, error));
        if (to)
            TRY(read_at(source, *offset, size, to, error));
        *offset += size;
        if (marker == SOS)
            break;
    }
    return WPX_OK;
}

static wpx_status add_segment(headers *found, uint8_t marker, const uint8_t *body, size_t size,
                              wpx_error *error)
{
    uint8_t *to, head[] = {0xff, marker, (uint8_t)((size + 2) >> 8), (uint8_t)(size + 2)};
    TRY(place_segment(found, marker, sizeof head + size, &to, error));
    memcpy(to, head, sizeof head);
    memcpy(to + sizeof head, body, size);
    return WPX_OK;
}

/* Reads a tag's numbers, and leaves the values that the tag lacks as they are. */
static wpx_status read_tag(const file_page *page, uint16_t tag, uint64_t *values, size_t most,
                           wpx_error *error)
{
    size_t count;
    return record_numbers(record_of(page), tag, values, most, &count, error);
}

/* The tag has an offset for each component, whose number becomes the table's slot. */
static wpx_status add_tag_tables(headers *found, const file_page *page, uint16_t tag,
                                 wpx_error *error)
{
    uint64_t offsets[JPEG_MOST_COMPONENTS] = {0}, offset = 0;
    TRY(read_tag(page, tag, offsets, page->samples, error));
    for (unsigned slot = 0; slot < page->samples; slot++) {
        offset = offsets[slot] ? offsets[slot] : offset;
        if (offset == 0)
            return FAIL(error, WPX_ERROR_CORRUPT, "its old JPEG tables (tag %u) are missing", tag);
        uint8_t body[1 + 16 + 256] = {(uint8_t)((tag == TAG_AC_TABLES) << 4 | slot)};
        size_t size = 64;
        if (tag != TAG_QUANT_TABLES) {
            TRY(read_at(page->source, offset, size = 16, body + 1, error));
            for (size_t i = 1; i <= 16; i++)
                size = min_size(size + body[i], sizeof body - 1);
        }
        TRY(read_at(page->source, offset, size, body + 1, error));
        TRY(add_segment(found, tag == TAG_QUANT_TABLES ? DQT : DHT, body, 1 + size, error));
    }
    return WPX_OK;
}

/* Makes a frame header from the tags. The frame's size is left at zero. */
static wpx_status add_tag_frame(headers *found, const file_page *page, wpx_error *error)
{
    uint64_t process = 1, interval = 0, sampling[2] = {2, 2};
    TRY(read_tag(page, TAG_PROCESS, &process, 1, error));
    TRY(read_tag(page, TAG_RESTART_INTERVAL, &interval, 1, error));
    TRY(read_tag(page, TAG_SUBSAMPLING, sampling, 2, error));
    if (process != 1)
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "lossless old JPEG is not supported");
    for (int tag = TAG_QUANT_TABLES; tag <= TAG_AC_TABLES; tag++)
        TRY(add_tag_tables(found, page, (uint16_t)tag, error));
    TRY(add_segment(found, DRI, (uint8_t[]){(uint8_t)(interval >> 8), (uint8_t)interval}, 2,
                    error));
    uint8_t body[sizeof found->frame] = {8, [5] = (uint8_t)page->samples};
    for (unsigned i = 0; i < JPEG_MOST_COMPONENTS; i++) {
        bool luma = i == 0 && page->samples == 3;
        body[6 + 3 * i] = (uint8_t)(i + 1);
        body[7 + 3 * i] = luma ? (uint8_t)(sampling[0] << 4 | sampling[1]) : 0x11;
        body[8 + 3 * i] = (uint8_t)i;
    }
    TRY(add_segment(found, SOF1, body, 6 + 3 * (size_t)page->samples, error));
    /* A scan's header that came without a frame names the components in its own way. */
    for (size_t i = 0; i < page->samples && 5 + 2 * i < found->scan_size; i++)
        found->frame[10 + 3 * i] = found->scan[5 + 2 * i];
    return WPX_OK;
}

static wpx_status add_scan(headers *found, size_t components, wpx_error *error)
{
    uint8_t body[sizeof found->scan] = {(uint8_t)components};
    for (size_t i = 0; i < min_size(components, JPEG_MOST_COMPONENTS); i++) {
        body[1 + 2 * i] = found->frame[10 + 3 * i];
        body[2 + 2 * i] = (uint8_t)(found->frame[12 + 3 * i] * 0x11);
    }
    body[2 + 2 * components] = 63;
    return add_segment(found, SOS, body, 4 + 2 * components, error);
}

/* Collects a chunk's headers, and sets `start` to where the chunk's entropy-coded data begins. */
static wpx_status gather(headers *found, const cpu_chunk *chunk, size_t *start, wpx_error *error)
{
    const file_page *page = chunk->page;
    uint64_t interchange = 0;
    TRY(read_tag(page, TAG_INTERCHANGE, &interchange, 1, error));
    if (interchange)
        TRY(take_segments(found, page->source, &(size_t){interchange}, error));
    if (!found->scan_size && chunk->number > 0) {
        byte_range first;
        TRY(record_chunks(record_of(page), 0, 1, &first, error));
        TRY(take_segments(found, page->source, &(size_t){first.offset}, error));
    }
    byte_source own = {.data = chunk->input, .size = chunk->input_bytes, .descriptor = -1};
    TRY(take_segments(found, &own, start, error));
    *start = min_size(*start, own.size);
    if (!found->frame_size)
        TRY(add_tag_frame(found, page, error));
    if (!found->scan_size)
        TRY(add_scan(found, page->samples, error));

    size_t height = page->tiled ? page->chunk_height : chunk->rows, width = page->chunk_width;
    if (max_size(height, width) > UINT16_MAX)
        return FAIL(error, WPX_ERROR_CORRUPT, "it is too large for an old JPEG");
    uint8_t size[] = {(uint8_t)(height >> 8), (uint8_t)height, (uint8_t)(width >> 8),
                      (uint8_t)width};
    memcpy(found->frame + 5, size, sizeof size);
    return WPX_OK;
}

/* Renumbers the restart markers, which count on from the chunks before. */
static void renumber_restarts(uint8_t *data, size_t size)
{
    for (size_t i = 1, count = 0; i < size; i++)
        if (data[i - 1] == 0xff && data[i] >= RST0 && data[i] < SOI)
            data[i] = (uint8_t)(RST0 + count++ % 8);
}

static bool has_own_headers(const cpu_chunk *chunk)
{
    byte_source own = {.data = chunk->input, .size = chunk->input_bytes, .descriptor = -1};
    jpeg_header header;
    wpx_error ignored;
    return read_match(&(reader){own.data, own.size}, "\xff\xd8", 2) &&
           jpeg_parse(&own, 0, &header, &ignored) == WPX_OK &&
           header.height <= chunk->page->chunk_height && header.width <= chunk->page->chunk_width;
}

wpx_status decode_old_jpeg(const cpu_chunk *chunk, wpx_error *error)
{
    const file_page *page = chunk->page;
    if (has_own_headers(chunk))
        return decode_image_chunk(&cpu_jpeg, chunk, error);
    if (page->planes > 1 || page->samples > JPEG_MOST_COMPONENTS)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "old JPEG with separate planes or over 4 samples is not supported");
    headers found = {0};
    size_t start = 0;
    TRY(gather(&found, chunk, &start, error));

    size_t size = chunk->input_bytes - start;
    uint8_t *stream = malloc(2 + sizeof found + size);
    if (!stream)
        return FAIL_MEMORY(error);
    uint8_t *at = mempcpy(stream, (uint8_t[]){0xff, SOI}, 2);
    at = mempcpy(at, found.tables, found.tables_size);
    at = mempcpy(at, found.frame, found.frame_size);
    at = mempcpy(at, found.scan, found.scan_size);
    memcpy(at, chunk->input + start, size);
    renumber_restarts(at, size);
    cpu_chunk whole = *chunk;
    whole.input = stream;
    whole.input_bytes = (size_t)(at - stream) + size;
    wpx_status status = decode_image_chunk(&cpu_jpeg, &whole, error);
    free(stream);
    return status;
}
