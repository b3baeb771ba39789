#include "format/jpeg_2000/boxes.h"

#include "base/error.h"

#define SIGNATURE_BOX "\0\0\0\x0cjP  "
#define GEOTIFF_UUID "\xb1\x4b\xf8\xbd\x08\x3d\x4b\x43\xa5\xae\x8c\xd7\xd5\xa6\xce\x03"
#define UUID_BYTES 16
#define GML_ROOT_LABEL "gml.root-instance"

/* Of a box's contents, no more is read here. A channel definition has 6 bytes for each channel. */
#define PEEKED_BYTES 256
/* GMLJP2 nests its boxes two deep. */
#define DEEPEST_BOX 2

typedef struct box_walk {
    byte_source *stream;
    bool all, has_colour, after_gml_label;
    j2k_boxes *found;
} box_walk;

wpx_status jpeg_2000_fail(const char *cause, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_CORRUPT, "its jpeg2000 data is truncated or damaged: %s", cause);
}

bool jpeg_2000_probe(const uint8_t *start, size_t size)
{
    reader from = {start, size};
    return read_match(&from, JPEG_2000_START, 4) || read_match(&from, SIGNATURE_BOX, 8);
}

/* Only the first colour box of a known method counts (I.5.3.3). */
static void read_colour(box_walk *walk, reader from, byte_range contents)
{
    unsigned method = read_u8(&from);
    read_bytes(&from, 2);
    if (walk->has_colour || from.overrun || method < 1 || method > 3)
        return;
    walk->has_colour = true;
    if (method == 1)
        walk->found->colour_space = read_number(&from, 4);
    else
        walk->found->icc_profile = (byte_range){contents.offset + 3, contents.size - 3};
}

/* A channel definition (I.5.3.6) says which component is alpha, and which colour each other is. */
static void read_channels(j2k_boxes *found, reader from)
{
    enum { COLOUR, OPACITY, PREMULTIPLIED };
    uint8_t *order = found->colours.order;
    found->names_channels = true;
    for (size_t left = read_u16(&from); left > 0 && from.left >= 6; left--) {
        unsigned component = read_u16(&from), type = read_u16(&from), colour = read_u16(&from);
        if (type == OPACITY || type == PREMULTIPLIED)
            found->alpha = type == OPACITY ? ALPHA_STRAIGHT : ALPHA_PREMULTIPLIED;
        if (type != COLOUR || colour < 1 || colour > MOST_CHANNELS || component >= MOST_CHANNELS)
            continue;
        *(uint8_t *)memchr(order, (int)component, MOST_CHANNELS) = order[colour - 1];
        order[colour - 1] = (uint8_t)component;
    }
}

/* Some writers give the codestream's box a wrong size. Unless the box ends in the end marker, the
 * codestream may take the rest of the file. */
static wpx_status take_codestream(box_walk *walk, byte_range contents, wpx_error *error)
{
    size_t rest = walk->stream->size - contents.offset;
    reader last = {0};
    if (contents.size >= 2 && contents.size < rest)
        TRY(source_peek_range(walk->stream, contents.offset + contents.size - 2, 2, &last, error));
    walk->found->codestream =
        read_match(&last, "\xff\xd9", 2) ? contents : (byte_range){contents.offset, rest};
    return WPX_OK;
}

static wpx_status read_box(box_walk *walk, const char *type, byte_range contents, wpx_error *error)
{
    j2k_boxes *found = walk->found;
    bool is_gml = walk->after_gml_label;
    walk->after_gml_label = false;
    if (strcmp(type, "jp2c") == 0)
        return found->codestream.size ? WPX_OK : take_codestream(walk, contents, error);
    reader from;
    TRY(source_peek_range(walk->stream, contents.offset, min_size(contents.size, PEEKED_BYTES),
                          &from, error));
    if (strcmp(type, "colr") == 0)
        read_colour(walk, from, contents);
    else if (strcmp(type, "cdef") == 0)
        read_channels(found, from);
    else if (strcmp(type, "pclr") == 0)
        found->palette = contents;
    else if (strcmp(type, "cmap") == 0)
        found->palette_columns = contents;
    else if (strcmp(type, "uuid") == 0 && read_match(&from, GEOTIFF_UUID, UUID_BYTES))
        found->geotiff = (byte_range){contents.offset + UUID_BYTES, contents.size - UUID_BYTES};
    else if (strcmp(type, "lbl ") == 0)
        walk->after_gml_label = read_match(&from, GML_ROOT_LABEL, sizeof GML_ROOT_LABEL - 1);
    else if (strcmp(type, "xml ") == 0 && is_gml)
        found->gml = contents;
    return WPX_OK;
}

/* Reads the boxes (I.4) from `at` to `end`. A box that is longer than that is cut short. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_BOX bounds it */
static wpx_status walk_boxes(box_walk *walk, size_t at, size_t end, int depth, wpx_error *error)
{
    while (end - at >= 8 && (walk->all || walk->found->codestream.size == 0)) {
        reader from;
        TRY(source_peek_range(walk->stream, at, min_size(end - at, 16), &from, error));
        size_t size = read_number(&from, 4), header = size == 1 ? 16 : 8;
        char type[5] = "";
        for (int i = 0; i < 4; i++)
            type[i] = (char)read_u8(&from);
        if (size == 1) {
            size = (size_t)read_number(&from, 4) << 32;
            size |= read_number(&from, 4);
        }
        size = size == 0 ? end - at : min_size(size, end - at);
        if (size < header)
            return WPX_OK;
        byte_range contents = {at + header, size - header};
        bool holds_boxes = strcmp(type, "jp2h") == 0 || (walk->all && strcmp(type, "asoc") == 0);
        if (holds_boxes && depth < DEEPEST_BOX)
            TRY(walk_boxes(walk, contents.offset, at + size, depth + 1, error));
        else
            TRY(read_box(walk, type, contents, error));
        at += size;
    }
    return WPX_OK;
}

wpx_status j2k_read_boxes(byte_source *stream, bool all, j2k_boxes *boxes, wpx_error *error)
{
    *boxes = (j2k_boxes){.colours.order = {0, 1, 2, 3}};
    reader start;
    TRY(source_peek_range(stream, 0, min_size(stream->size, 4), &start, error));
    if (read_match(&start, JPEG_2000_START, 4))
        boxes->codestream = (byte_range){0, stream->size};
    else
        TRY(walk_boxes(&(box_walk){stream, all, .found = boxes}, 0, stream->size, 0, error));
    return boxes->codestream.size ? WPX_OK : jpeg_2000_fail("it has no codestream", error);
}
