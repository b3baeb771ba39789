/* Only the chunks that decide the pixels have their CRC checked. The image data has a checksum of
 * its own, and damaged metadata is ignored. */
#include "format/png/header.h"

#include <libdeflate.h>

#include "base/error.h"
#include "format/png/samples.h"
#include "format/png/text.h"

#define CHUNK_HEADER_BYTES 8
#define CRC_BYTES 4
/* Deflate spends at least two bits on 258 bytes. */
#define DEFLATE_HIGHEST_RATIO 1032
#define OPAQUE_BLACK 0xff000000U

#define DAMAGED(error, ...)                                                                        \
    FAIL(error, WPX_ERROR_CORRUPT, "the PNG is truncated or damaged: " __VA_ARGS__)

typedef struct png_chunk {
    char name[5];
    byte_range body; /* as far as the file has it */
} png_chunk;

typedef struct png_parser {
    byte_source *source;
    image_facts *facts;
    png_stream *stream;
    stored_colours colours;
    bool has_palette;
    bool searched[TEXT_HEX_EXIF + 1]; /* only the first text of each topic counts */
    orientation_search orientation;
    wpx_error *error;
} png_parser;

bool png_probe(const uint8_t *start, size_t size)
{
    return size >= 4 && memcmp(start, PNG_SIGNATURE, 4) == 0;
}

static bool is_named(const png_chunk *chunk, const char *name)
{
    return memcmp(chunk->name, name, 4) == 0;
}

/* Gives the bytes of a range, as far as the source has them. They last until the next call. */
static wpx_status look_at(const png_parser *parser, size_t offset, size_t size, reader *bytes)
{
    return source_peek_range(parser->source, offset, size, bytes, parser->error);
}

/* Gives the body of a chunk that may have `most` bytes, if its CRC is right. */
static wpx_status checked_body(const png_parser *parser, const png_chunk *chunk, size_t most,
                               reader *body)
{
    size_t size = chunk->body.size, covered = 4 + size;
    if (size > most)
        return DAMAGED(parser->error, "its %s chunk is too long", chunk->name);
    reader from;
    TRY(look_at(parser, chunk->body.offset - 4, covered + CRC_BYTES, &from));
    const uint8_t *bytes = read_bytes(&from, covered);
    uint32_t stated = read_number(&from, CRC_BYTES);
    if (from.overrun)
        return DAMAGED(parser->error, "it ends in its %s chunk", chunk->name);
    if (libdeflate_crc32(0, bytes, covered) != stated)
        return DAMAGED(parser->error, "the checksum of its %s chunk is wrong", chunk->name);
    *body = (reader){bytes + 4, size};
    return WPX_OK;
}

static wpx_status read_ihdr(png_parser *parser, const png_chunk *chunk)
{
    /* By colour type: the samples of a pixel, and the sum of the depths that it may have. */
    static const struct {
        uint8_t samples, depths;
    } types[] = {[0] = {1, 31}, [2] = {3, 24}, [3] = {1, 15}, [4] = {2, 24}, [6] = {4, 24}};
    reader from;
    TRY(checked_body(parser, chunk, KIB, &from));
    uint32_t width = read_number(&from, 4), height = read_number(&from, 4);
    uint8_t depth = read_u8(&from), type = read_u8(&from);
    uint16_t methods = read_u16(&from);
    uint8_t interlacing = read_u8(&from);
    if (from.overrun || methods != 0 || interlacing > 1 || parser->facts->width > 0)
        return DAMAGED(parser->error, "its IHDR chunk is invalid or repeated");
    if (width == 0 || height == 0 || width > INT32_MAX || height > INT32_MAX)
        return DAMAGED(parser->error, "it declares %u x %u pixels", height, width);
    if (type >= COUNT_OF(types) || !(types[type].depths & depth) || depth & (depth - 1))
        return DAMAGED(parser->error, "there is no colour type %u with %u bits", type, depth);
    if ((uint64_t)width * height > SIZE_MAX / 16)
        return FAIL(parser->error, WPX_ERROR_LIMIT, "%u x %u pixels cannot be addressed", height,
                    width);
    parser->facts->width = width;
    parser->facts->height = height;
    parser->stream->form = (png_form){
        .depth = depth, .stored_samples = types[type].samples, .interlaced = interlacing};
    parser->colours.indexed = type == 3;
    for (size_t i = 0; type == 3 && i < PALETTE_ENTRIES; i++)
        parser->stream->palette[i] = OPAQUE_BLACK;
    return WPX_OK;
}

static wpx_status read_palette(png_parser *parser, const png_chunk *chunk)
{
    reader from;
    TRY(checked_body(parser, chunk, (size_t)3 * PALETTE_ENTRIES, &from));
    from.little_endian = true;
    for (uint32_t *entry = parser->stream->palette; from.left >= 3; entry++)
        *entry = (*entry & OPAQUE_BLACK) | read_number(&from, 3);
    parser->has_palette = true;
    return WPX_OK;
}

static wpx_status read_transparency(png_parser *parser, const png_chunk *chunk)
{
    png_form *form = &parser->stream->form;
    uint32_t *palette = parser->stream->palette;
    reader from;
    TRY(checked_body(parser, chunk, KIB, &from));
    for (size_t i = 0; parser->colours.indexed && i < PALETTE_ENTRIES && from.left > 0; i++)
        palette[i] = (palette[i] & ~OPAQUE_BLACK) | read_number(&from, 1) << 24;
    for (size_t i = 0; !parser->colours.indexed && i < form->stored_samples; i++)
        form->key[i] = (uint16_t)(read_u16(&from) & ((1U << form->depth) - 1));
    parser->colours.transparent = !from.overrun;
    return from.overrun ? DAMAGED(parser->error, "its tRNS chunk is too short") : WPX_OK;
}

static bool may_have_transparency_chunk(const png_parser *parser)
{
    return parser->stream->form.stored_samples % 2 == 1 && !parser->colours.transparent;
}

/* A tRNS chunk belongs before the image data, but Pillow applies one behind it too. */
static wpx_status read_late_transparency(png_parser *parser, const png_chunk *chunk)
{
    if (!is_named(chunk, "tRNS") || !may_have_transparency_chunk(parser))
        return WPX_OK;
    wpx_error cause, *error = parser->error;
    parser->error = &cause;
    wpx_status status = read_transparency(parser, chunk);
    parser->error = error;
    return status == WPX_OK || status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &cause);
}

/* Takes a chunk before the image data, if the pixels depend on it. */
static wpx_status read_setup(png_parser *parser, const png_chunk *chunk)
{
    if (is_named(chunk, "IHDR"))
        return read_ihdr(parser, chunk);
    if (is_named(chunk, "PLTE") && parser->colours.indexed)
        return read_palette(parser, chunk);
    if (is_named(chunk, "tRNS") && may_have_transparency_chunk(parser))
        return read_transparency(parser, chunk);
    if (is_named(chunk, "CgBI"))
        return FAIL(parser->error, WPX_ERROR_UNSUPPORTED,
                    "this is Apple's CgBI variant of PNG, which is not read");
    if (is_named(chunk, "IDAT"))
        parser->stream->data.offset = chunk->body.offset - CHUNK_HEADER_BYTES;
    return WPX_OK;
}

static wpx_status read_text(png_parser *parser, byte_range body, text_chunk kind)
{
    reader from;
    TRY(look_at(parser, body.offset, min_size(body.size, KEYWORD_BYTES), &from));
    size_t seen = from.left;
    text_topic topic = png_text_topic(&from);
    parser->facts->has_notes |= topic == TEXT_OTHER;
    if (topic == TEXT_OTHER || parser->searched[topic])
        return WPX_OK;
    parser->searched[topic] = parser->facts->has_exif_or_xmp = true;
    size_t keyword = seen - from.left;
    TRY(look_at(parser, body.offset + keyword, body.size - keyword, &from));
    return png_search_text(kind, topic, from, &parser->orientation, parser->error);
}

/* The profile follows its name, a NUL and the compression method. */
static wpx_status find_profile(png_parser *parser, byte_range body)
{
    reader from;
    TRY(look_at(parser, body.offset, min_size(body.size, KEYWORD_BYTES), &from));
    size_t before = strnlen((const char *)from.at, from.left) + 2;
    if (before < body.size)
        parser->facts->icc_profile = (byte_range){body.offset + before, body.size - before};
    return WPX_OK;
}

static wpx_status read_metadata(png_parser *parser, const png_chunk *chunk)
{
    static const char texts[][5] = {
        [PLAIN_TEXT] = "tEXt", [DEFLATED_TEXT] = "zTXt", [INTERNATIONAL_TEXT] = "iTXt"};
    image_facts *facts = parser->facts;
    reader from;
    for (size_t kind = 0; kind < COUNT_OF(texts); kind++)
        if (is_named(chunk, texts[kind]))
            return read_text(parser, chunk->body, (text_chunk)kind);
    if (is_named(chunk, "iCCP"))
        return find_profile(parser, chunk->body);
    if (is_named(chunk, "eXIf")) {
        TRY(look_at(parser, chunk->body.offset, chunk->body.size, &from));
        orientation_look_in_exif(&parser->orientation, from);
        facts->has_exif_or_xmp = true;
    }
    facts->has_notes |= is_named(chunk, "pHYs");
    facts->has_more_frames |= is_named(chunk, "fdAT");
    return WPX_OK;
}

static bool has_found_all(const png_parser *parser, unsigned wants)
{
    return parser->stream->data.offset > 0 && !(wants & PARSE_METADATA) &&
           !(wants & PARSE_ALPHA && may_have_transparency_chunk(parser));
}

static wpx_status walk(png_parser *parser, unsigned wants)
{
    size_t end = parser->source->size;
    for (size_t offset = PNG_SIGNATURE_BYTES; !has_found_all(parser, wants);) {
        reader from;
        TRY(look_at(parser, offset, CHUNK_HEADER_BYTES, &from));
        size_t size = read_number(&from, 4), start = offset + CHUNK_HEADER_BYTES;
        png_chunk chunk = {0};
        for (size_t i = 0; i < 4; i++)
            chunk.name[i] = (char)read_u8(&from);
        if (from.overrun || chunk.name[0] < '0' || is_named(&chunk, "IEND"))
            break;
        chunk.body = (byte_range){start, min_size(size, end - start)};
        TRY((parser->stream->data.offset == 0 ? read_setup : read_late_transparency)(parser,
                                                                                     &chunk));
        if (wants & PARSE_METADATA)
            TRY(read_metadata(parser, &chunk));
        offset = start + size + CRC_BYTES;
    }
    return WPX_OK;
}

static size_t filtered_bytes(const png_form *form, const image_facts *facts)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < png_pass_count(form); i++) {
        png_pass pass = png_pass_at(form, i);
        size_t row = png_row_bytes(form, png_pass_length(facts->width, pass.left, pass.across));
        bytes += (row + (row > 0)) * png_pass_length(facts->height, pass.top, pass.down);
    }
    return bytes;
}

wpx_status png_parse_image(byte_source *source, const void *setup, unsigned wants,
                           image_header *header, wpx_error *error)
{
    (void)setup;
    wants |= wants & PARSE_CHUNK ? PARSE_FULL_DEPTH : 0;
    image_facts *facts = &header->facts;
    png_stream *stream = &header->png;
    *facts =
        (image_facts){.codec = CODEC_PNG, .is_chunk = wants & PARSE_CHUNK, .icc_is_deflated = true};
    stream->form = (png_form){0};
    stream->data = (byte_range){0};
    png_parser parser = {source, facts, stream, .error = error};
    reader start;
    TRY(look_at(&parser, 0, PNG_SIGNATURE_BYTES, &start));
    if (!read_match(&start, PNG_SIGNATURE, PNG_SIGNATURE_BYTES))
        return DAMAGED(error, "its signature is wrong, as after a transfer as text");
    TRY(walk(&parser, wants));
    const char *missing = facts->width == 0                               ? "IHDR"
                          : stream->data.offset == 0                      ? "IDAT"
                          : parser.colours.indexed && !parser.has_palette ? "PLTE"
                                                                          : NULL;
    if (missing)
        return DAMAGED(error, "it has no %s chunk", missing);

    png_choose_samples(parser.colours, wants, &stream->form, facts);
    facts->compression = stream->form.interlaced ? "interlaced" : "deflate";
    facts->orientation = orientation_result(&parser.orientation);
    facts->data_bytes = stream->data.size = source->size - stream->data.offset;
    stream->filtered_bytes = filtered_bytes(&stream->form, facts);
    facts->too_short = stream->filtered_bytes / DEFLATE_HIGHEST_RATIO > facts->data_bytes;
    facts->blank_pixels = facts->too_short ? (uint64_t)facts->width * facts->height : 0;
    return WPX_OK;
}
