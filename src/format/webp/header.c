/* Walks the container here, so that a file's facts cost only its headers. libwebp reads the
 * bitstream's own header. Where chunks and flags disagree, this gives what Pillow gives. */
#include "format/webp/header.h"

#include <webp/decode.h>

#include "base/error.h"
#include "format/orientation.h"

#define RIFF_HEADER_BYTES 12
#define TAG_HEADER_BYTES 8
#define FRAME_HEADER_BYTES 16
/* A RIFF chunk's header, and enough of a bitstream for its size. */
#define FEATURE_BYTES 32

/* The flags of the VP8X chunk. */
enum { HAS_FRAMES = 2, HAS_XMP = 4, HAS_EXIF = 8, HAS_ALPHA = 16, HAS_PROFILE = 32 };

#define DAMAGED(error, cause)                                                                      \
    FAIL(error, WPX_ERROR_CORRUPT, "the WebP is truncated or damaged: " cause)

typedef struct webp_parser {
    byte_source *stream;
    image_facts *facts;
    webp_frame *frame;
    bool extended;
    unsigned flags;
    size_t alpha_offset; /* of the first ALPH chunk, or 0 */
    size_t frames;       /* ANMF chunks so far */
    orientation_search orientation;
    wpx_error *error;
} webp_parser;

bool webp_probe(const uint8_t *start, size_t size)
{
    return size >= RIFF_HEADER_BYTES && memcmp(start, "RIFF", 4) == 0 &&
           memcmp(start + 8, "WEBP", 4) == 0;
}

wpx_status webp_status(int code, wpx_error *error)
{
    if (code == VP8_STATUS_OK)
        return WPX_OK;
    /* libwebp calls a damaged alpha plane a lack of memory too. cpu_image_decode tells them apart.
     */
    return code == VP8_STATUS_NOT_ENOUGH_DATA ? DAMAGED(error, "its image data ends too soon")
                                              : DAMAGED(error, "its image data is invalid");
}

/* Gives the bytes of a range, as far as the stream has them. They last until the next call. */
static wpx_status look_at(const webp_parser *parser, byte_range range, reader *bytes)
{
    TRY(source_peek_range(parser->stream, range.offset, range.size, bytes, parser->error));
    bytes->little_endian = true;
    return WPX_OK;
}

static wpx_status read_canvas(webp_parser *parser, byte_range body)
{
    reader from;
    TRY(look_at(parser, (byte_range){body.offset, min_size(body.size, 10)}, &from));
    parser->extended = true;
    parser->flags = read_number(&from, 4);
    parser->facts->width = read_number(&from, 3) + 1;
    parser->facts->height = read_number(&from, 3) + 1;
    return from.overrun ? DAMAGED(parser->error, "its VP8X chunk is too short") : WPX_OK;
}

/* `range` is the first bitstream, with its chunk's header if it has one. */
static wpx_status read_bitstream(webp_parser *parser, byte_range range)
{
    image_facts *facts = parser->facts;
    pixel_box *place = &parser->frame->place;
    reader from;
    WebPBitstreamFeatures features;
    TRY(look_at(parser, (byte_range){range.offset, min_size(range.size, FEATURE_BYTES)}, &from));
    TRY(webp_status(WebPGetFeatures(from.at, from.left, &features), parser->error));
    place->width = (uint32_t)features.width;
    place->height = (uint32_t)features.height;
    if (!parser->extended) {
        facts->width = place->width;
        facts->height = place->height;
    }
    bool animated = parser->flags & HAS_FRAMES, lossless = features.format == 2;
    if (animated ? place->left + place->width > facts->width ||
                       place->top + place->height > facts->height
                 : place->width != facts->width || place->height != facts->height)
        return DAMAGED(parser->error, "its image does not fit its canvas");

    bool flagged = parser->flags & HAS_ALPHA;
    facts->compression = lossless ? "lossless" : "lossy";
    facts->has_alpha = animated   ? flagged
                       : lossless ? features.has_alpha
                                  : flagged || parser->alpha_offset;
    /* Without the flag, a file's alpha is all opaque. */
    bool uses_alpha = parser->alpha_offset && (flagged || animated || facts->is_chunk);
    size_t start = uses_alpha ? parser->alpha_offset : range.offset;
    parser->frame->data = (byte_range){start, range.offset + range.size - start};
    return WPX_OK;
}

static wpx_status read_frame_place(webp_parser *parser, byte_range body)
{
    reader from;
    TRY(look_at(parser, (byte_range){body.offset, min_size(body.size, FRAME_HEADER_BYTES)}, &from));
    parser->frame->place.left = 2 * read_number(&from, 3);
    parser->frame->place.top = 2 * read_number(&from, 3);
    return body.size < FRAME_HEADER_BYTES ? DAMAGED(parser->error, "its ANMF chunk is too short")
                                          : WPX_OK;
}

/* A chunk of metadata counts only with its flag, and only the first of its kind. */
static bool takes_metadata(webp_parser *parser, reader *tag, const char *name, unsigned flag)
{
    bool takes = parser->flags & flag && read_match(tag, name, 4);
    parser->flags &= takes ? ~flag : ~0U;
    return takes;
}

static wpx_status read_metadata(webp_parser *parser, reader tag, byte_range body)
{
    if (takes_metadata(parser, &tag, "ICCP", HAS_PROFILE))
        parser->facts->icc_profile = body;
    bool exif = takes_metadata(parser, &tag, "EXIF", HAS_EXIF);
    if (!exif && !takes_metadata(parser, &tag, "XMP ", HAS_XMP))
        return WPX_OK;
    reader text;
    TRY(look_at(parser, body, &text));
    (exif ? orientation_look_in_exif : orientation_look_in_xmp)(&parser->orientation, text);
    parser->facts->has_exif_or_xmp = true;
    return WPX_OK;
}

static bool has_found_all(const webp_parser *parser, unsigned wants)
{
    bool seeks_more = parser->flags & (HAS_PROFILE | HAS_EXIF | HAS_XMP) || parser->frames == 1;
    return parser->frame->data.size > 0 && !(wants & PARSE_METADATA && seeks_more);
}

/* Goes through the chunks before `end`, and into those of the first frame. */
static wpx_status walk(webp_parser *parser, size_t end, unsigned wants)
{
    size_t offset = RIFF_HEADER_BYTES;
    while (offset + TAG_HEADER_BYTES <= end && !has_found_all(parser, wants)) {
        reader header;
        TRY(look_at(parser, (byte_range){offset, TAG_HEADER_BYTES}, &header));
        uint8_t name[4];
        for (size_t i = 0; i < sizeof name; i++)
            name[i] = read_u8(&header);
        reader tag = {name, sizeof name};
        size_t size = read_number(&header, 4), start = offset + TAG_HEADER_BYTES;
        size_t next = min_size(start + round_up(size, 2), end);
        byte_range body = {start, min_size(size, end - start)};
        bool seeks_image = parser->frame->data.size == 0;
        if (offset == RIFF_HEADER_BYTES && read_match(&tag, "VP8X", 4)) {
            TRY(read_canvas(parser, body));
        } else if (parser->flags & HAS_FRAMES && read_match(&tag, "ANMF", 4)) {
            if (parser->frames++ == 0) {
                TRY(read_frame_place(parser, body));
                next = start + FRAME_HEADER_BYTES;
            }
        } else if (seeks_image && !parser->alpha_offset && read_match(&tag, "ALPH", 4)) {
            parser->alpha_offset = offset;
        } else if (seeks_image && (read_match(&tag, "VP8 ", 4) || read_match(&tag, "VP8L", 4))) {
            TRY(read_bitstream(parser, (byte_range){offset, next - offset}));
        } else if (wants & PARSE_METADATA) {
            TRY(read_metadata(parser, tag, body));
        }
        offset = next;
    }
    return parser->frame->data.size > 0 ? WPX_OK : DAMAGED(parser->error, "it has no image data");
}

wpx_status webp_parse_image(byte_source *stream, const void *setup, unsigned wants,
                            image_header *header, wpx_error *error)
{
    (void)setup;
    image_facts *facts = &header->facts;
    *facts = (image_facts){
        .codec = CODEC_WEBP, .dtype = WPX_UINT8, .bits = 8, .is_chunk = wants & PARSE_CHUNK};
    header->webp = (webp_frame){0};
    webp_parser parser = {stream, facts, &header->webp, .error = error};
    reader start;
    TRY(look_at(&parser, (byte_range){0, RIFF_HEADER_BYTES}, &start));
    if (webp_probe(start.at, start.left)) {
        read_bytes(&start, 4);
        size_t end = TAG_HEADER_BYTES + (size_t)read_number(&start, 4);
        header->webp.truncated = end > stream->size;
        TRY(walk(&parser, min_size(end, stream->size), wants));
    } else { /* a strip or tile may be a bare bitstream */
        TRY(read_bitstream(&parser, (byte_range){0, stream->size}));
    }
    facts->samples = facts->has_alpha ? 4 : 3;
    facts->orientation = orientation_result(&parser.orientation);
    facts->has_more_frames = parser.frames > 1;
    pixel_box place = header->webp.place;
    facts->blank_pixels =
        (uint64_t)facts->width * facts->height - (uint64_t)place.width * place.height;
    return WPX_OK;
}
