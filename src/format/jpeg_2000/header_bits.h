/* The bits of packet headers (B.10.1), and the tag trees that they code (B.10.2). */
#ifndef WPX_FORMAT_JPEG_2000_HEADER_BITS_H
#define WPX_FORMAT_JPEG_2000_HEADER_BITS_H

#include "format/jpeg_2000/boxes.h"

/* A file is read this far ahead: a slide's whole tile, and little of a large packet's body. */
#define J2K_READ_AHEAD (32 * KIB)

/* After a failure, which sets `status` and `error`, all bits are zeros. */
typedef struct header_bits {
    byte_source *stream;
    size_t offset, end; /* of the bytes that are left */
    reader ahead;       /* the first of those */
    unsigned byte, bits_left;
    wpx_status status;
    wpx_error *error;
} header_bits;

/* Makes sure that `ahead` has `count` bytes, if that many are left. */
static inline bool header_look_ahead(header_bits *from, size_t count)
{
    size_t left = from->end - from->offset;
    if (from->ahead.left < count && count <= left && from->status == WPX_OK)
        from->status = source_peek_range(from->stream, from->offset, min_size(left, J2K_READ_AHEAD),
                                         &from->ahead, from->error);
    return from->status == WPX_OK && from->ahead.left >= count;
}

static inline void header_skip(header_bits *from, size_t count)
{
    if (count > from->end - from->offset && from->status == WPX_OK)
        from->status = jpeg_2000_fail("a packet is longer than its tile", from->error);
    from->offset += min_size(count, from->end - from->offset);
    if (count > 0)
        read_bytes(&from->ahead, count);
}

static inline bool header_has_marker(header_bits *from, unsigned marker)
{
    return header_look_ahead(from, 2) && from->ahead.at[0] == 0xff &&
           from->ahead.at[1] == (marker & 0xff);
}

static inline unsigned header_bit(header_bits *from)
{
    if (from->bits_left == 0) {
        from->bits_left = from->byte == 0xff ? 7 : 8;
        from->byte = header_look_ahead(from, 1) ? *from->ahead.at : 0;
        header_skip(from, 1);
    }
    return from->byte >> --from->bits_left & 1;
}

static inline uint32_t header_number(header_bits *from, unsigned bits)
{
    uint32_t number = 0;
    while (bits-- > 0)
        number = number << 1 | header_bit(from);
    return number;
}

/* Steps to the end of a header, whose last byte is never 0xff. */
static inline void header_finish(header_bits *from)
{
    header_skip(from, from->byte == 0xff);
    from->byte = from->bits_left = 0;
}

/* A node holds the least value of the up to four below it. All start as zeros. */
typedef struct tag_node {
    uint16_t at_least;
    bool known; /* the value is `at_least` */
} tag_node;

/* The shape of a tree over `width` by `height` code-blocks. Its nodes lie level by level, from the
 * root on. */
typedef struct tag_shape {
    uint32_t width, height;
    unsigned root_level;
} tag_shape;

static inline size_t tag_level_nodes(tag_shape shape, unsigned level)
{
    return (size_t)(((shape.width - 1) >> level) + 1) * (((shape.height - 1) >> level) + 1);
}

/* Returns the shape of a tree, and the number of its nodes. */
static inline tag_shape tag_shape_of(uint32_t width, uint32_t height, size_t *nodes)
{
    tag_shape shape = {width, height, 0};
    for (*nodes = 1; tag_level_nodes(shape, shape.root_level) > 1; shape.root_level++)
        *nodes += tag_level_nodes(shape, shape.root_level);
    return shape;
}

/* Returns a code-block's value if that is below `bound`, and otherwise at least `bound`. */
static inline unsigned tag_read(header_bits *from, tag_shape shape, tag_node *nodes,
                                uint32_t column, uint32_t row, unsigned bound)
{
    unsigned value = 0;
    for (unsigned level = shape.root_level + 1; level-- > 0 && value < bound;) {
        size_t pitch = ((shape.width - 1) >> level) + 1;
        tag_node *node = &nodes[(row >> level) * pitch + (column >> level)];
        value = value > node->at_least ? value : node->at_least;
        while (!node->known && value < bound) {
            node->known = header_bit(from);
            value += !node->known;
        }
        node->at_least = (uint16_t)value;
        nodes += tag_level_nodes(shape, level);
    }
    return value;
}

#endif
