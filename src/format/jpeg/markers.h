/* Walks a JPEG's markers and segments (T.81, B.1). */
#ifndef WPX_FORMAT_JPEG_MARKERS_H
#define WPX_FORMAT_JPEG_MARKERS_H

#include "base/reader.h"
#include "source/source.h"

enum {
    MARKER_NONE = 0, /* the file has ended */
    MARKER_TEM = 0x01,
    MARKER_SOF0 = 0xc0,
    MARKER_DHT = 0xc4,
    MARKER_JPG = 0xc8,
    MARKER_DAC = 0xcc,
    MARKER_SOF15 = 0xcf,
    MARKER_RST0 = 0xd0,
    MARKER_RST7 = 0xd7,
    MARKER_SOI = 0xd8,
    MARKER_EOI = 0xd9,
    MARKER_SOS = 0xda,
    MARKER_DQT = 0xdb,
    MARKER_DNL = 0xdc,
    MARKER_DRI = 0xdd,
    MARKER_DHP = 0xde,
    MARKER_APP0 = 0xe0,
    MARKER_APP1 = 0xe1,
    MARKER_APP14 = 0xee,
    MARKER_APP15 = 0xef,
    MARKER_JPEG_LS = 0xf7,
    MARKER_COM = 0xfe
};

typedef struct marker_cursor {
    byte_source *source;
    size_t offset;
    bool bad_length; /* the last segment's length was below 2, and was taken for 2 */
} marker_cursor;

/* Moves just past the next marker that is not a restart. Entropy-coded data, junk and fill bytes
 * on the way are skipped. */
wpx_status next_marker(marker_cursor *cursor, uint8_t *marker, wpx_error *error);

/* Moves past the segment that follows a marker, and gives its first `most` bytes, which are valid
 * until the cursor is used again. */
wpx_status next_segment(marker_cursor *cursor, size_t most, reader *segment, wpx_error *error);

#endif
