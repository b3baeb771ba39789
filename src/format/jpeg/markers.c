#include "format/jpeg/markers.h"

#include "base/error.h"
#include "base/sizes.h"

wpx_status next_marker(marker_cursor *cursor, uint8_t *marker, wpx_error *error)
{
    /* The marker is usually right here; a search peeks at more bytes at a time. */
    for (size_t wanted = 2;; wanted = 256 * KIB) {
        const uint8_t *bytes;
        size_t size;
        TRY(source_peek(cursor->source, cursor->offset, wanted, &bytes, &size, error));
        if (size < 2) {
            cursor->offset = cursor->source->size;
            *marker = MARKER_NONE;
            return WPX_OK;
        }
        const uint8_t *last = bytes + size - 1;
        for (const uint8_t *at = bytes; (at = memchr(at, 0xff, (size_t)(last - at))); at++) {
            uint8_t code = at[1];
            if (code != 0 && code != 0xff && (code < MARKER_RST0 || code > MARKER_RST7)) {
                cursor->offset += (size_t)(at - bytes) + 2;
                *marker = code;
                return WPX_OK;
            }
        }
        cursor->offset += size - 1;
    }
}

wpx_status next_segment(marker_cursor *cursor, size_t most, reader *segment, wpx_error *error)
{
    *segment = (reader){0};
    TRY(source_peek(cursor->source, cursor->offset, 2, &segment->at, &segment->left, error));
    size_t length = read_u16(segment);
    cursor->bad_length = length < 2;
    length = max_size(length, 2);
    if (length > cursor->source->size - cursor->offset)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "the JPEG is truncated: it ends inside the segment at byte %zu",
                    cursor->offset - 2);
    size_t wanted = min_size(length - 2, most);
    TRY(source_peek(cursor->source, cursor->offset + 2, wanted, &segment->at, &segment->left,
                    error));
    segment->left = wanted;
    cursor->offset += length;
    return WPX_OK;
}
