/* What a JPEG holds beside its pixels. */
#include "base/error.h"
#include "base/sizes.h"
#include "convert/conversion.h"
#include "format/jpeg/markers.h"
#include "format/open_file.h"
#include "format/orientation.h"
#include "format/tiff/tags.h"

enum { MARKER_APP2 = 0xe2, MOST_PROFILE_PARTS = 255 };

typedef struct jpeg_extras {
    reader exif, comment, profile[MOST_PROFILE_PARTS + 1];
    uint32_t unit, density[2];
    bool has_other, has_more_pictures, has_scan, has_trailer;
} jpeg_extras;

/* Keeps a segment, unless one of its kind came earlier. */
static wpx_status keep(conversion *c, reader segment, reader *to, jpeg_extras *found,
                       wpx_error *error)
{
    if (to->at) {
        found->has_other |= to->left != segment.left || memcmp(to->at, segment.at, to->left) != 0;
        return WPX_OK;
    }
    uint8_t *bytes = file_arena_take(&c->arena, segment.left + 1, 1);
    if (!bytes)
        return FAIL_MEMORY(error);
    *to = (reader){.at = memcpy(bytes, segment.at, segment.left), .left = segment.left};
    return WPX_OK;
}

/* Every application segment is kept, or says how the pixels are coded, or counts as other. */
static wpx_status take(conversion *c, uint8_t marker, reader segment, jpeg_extras *found,
                       wpx_error *error)
{
    reader body = segment;
    if (marker == MARKER_COM)
        return keep(c, segment, &found->comment, found, error);
    if (marker == MARKER_APP1 && read_match(&body, EXIF_LABEL, sizeof EXIF_LABEL))
        return keep(c, segment, &found->exif, found, error);
    if (marker == MARKER_APP2 && read_match(&body, "ICC_PROFILE", 12)) {
        uint8_t number = read_u8(&body);
        read_u8(&body);
        return keep(c, body, &found->profile[number], found, error);
    }
    if (marker == MARKER_APP0 && read_match(&body, "JFIF", 5)) {
        read_u16(&body);
        found->unit = read_u8(&body);
        found->density[0] = read_u16(&body);
        found->density[1] = read_u16(&body);
    } else if (marker == MARKER_APP2 && read_match(&body, "MPF", 4)) {
        found->has_more_pictures = true;
    } else if (marker >= MARKER_APP0 && marker <= MARKER_APP15) {
        found->has_other |= marker != MARKER_APP14 || !read_match(&body, "Adobe", 5);
    }
    return WPX_OK;
}

/* Finds whether more than padding follows the cursor. */
static wpx_status find_trailer(marker_cursor cursor, bool *found, wpx_error *error)
{
    for (size_t size; !*found && cursor.offset < cursor.source->size; cursor.offset += size) {
        const uint8_t *bytes;
        TRY(source_peek(cursor.source, cursor.offset, 64 * KIB, &bytes, &size, error));
        for (size_t i = 0; i < size; i++)
            *found |= bytes[i] != 0 && !strchr("\xff\r\n ", bytes[i]);
    }
    return WPX_OK;
}

static wpx_status walk(conversion *c, jpeg_extras *found, wpx_error *error)
{
    marker_cursor cursor = {.source = &c->source.file->source};
    for (;;) {
        uint8_t marker;
        reader segment;
        TRY(next_marker(&cursor, &marker, error));
        if (marker == MARKER_NONE)
            return WPX_OK;
        if (marker == MARKER_EOI && found->has_scan)
            return find_trailer(cursor, &found->has_trailer, error);
        if (marker == MARKER_SOI || marker == MARKER_EOI || marker == MARKER_TEM)
            continue;
        found->has_scan |= marker == MARKER_SOS;
        wpx_error fault;
        wpx_status status =
            next_segment(&cursor, marker >= MARKER_APP0 ? SIZE_MAX : 0, &segment, &fault);
        /* The read reports damage among the scans. */
        if (status != WPX_OK)
            return status == WPX_ERROR_CORRUPT && found->has_scan ? WPX_OK
                                                                  : error_copy(error, &fault);
        TRY(take(c, marker, segment, found, error));
    }
}

static wpx_status join_profile(conversion *c, const reader *parts, wpx_metadata *to,
                               wpx_error *error)
{
    size_t size = 0;
    for (int i = 0; i <= MOST_PROFILE_PARTS; i++)
        size += parts[i].left;
    if (size == 0)
        return WPX_OK;
    uint8_t *bytes = file_arena_take(&c->arena, size, 1);
    if (!bytes)
        return FAIL_MEMORY(error);
    to->icc_profile = bytes;
    to->icc_profile_size = size;
    for (int i = 0; i <= MOST_PROFILE_PARTS; i++)
        if (parts[i].left)
            bytes = mempcpy(bytes, parts[i].at, parts[i].left);
    return WPX_OK;
}

/* Resets EXIF's orientation, for pixels that have been turned. */
static void reset_orientation(reader exif)
{
    while (read_match(&exif, EXIF_LABEL, sizeof EXIF_LABEL))
        continue;
    reader header = exif;
    header.little_endian = exif.little_endian = read_u8(&header) == 'I';
    read_bytes(&header, 3);
    read_bytes(&exif, read_number(&header, 4));
    for (uint32_t count = read_u16(&exif); count > 0 && exif.left >= 12; count--) {
        uint8_t *entry = (uint8_t *)exif.at;
        bool found = read_u16(&exif) == TAG_ORIENTATION;
        read_bytes(&exif, 10);
        if (found)
            memcpy(entry + 2, exif.little_endian ? "\3\0\1\0\0\0\1\0\0" : "\0\3\0\0\0\1\0\1\0", 10);
    }
}

wpx_status keep_segments(conversion *c, wpx_metadata *to, wpx_error *error)
{
    jpeg_extras found = {0};
    wpx_file *file = c->source.file;
    TRY(file_lock(file, error));
    wpx_status status = walk(c, &found, error);
    file_unlock(file);
    if (status != WPX_OK) {
        error_prefix(error, file->name);
        return status;
    }
    c->has_more_pictures = found.has_more_pictures;
    to->description = found.comment.left ? (const char *)found.comment.at : NULL;
    if ((found.unit == 1 || found.unit == 2) && found.density[0] && found.density[1]) {
        memcpy(to->size_axes, "YX", sizeof "YX");
        for (int i = 0; i < 2; i++) {
            to->pixel_size[i] = 1.0 / found.density[!i];
            to->units[i] = found.unit == 1 ? "inch" : "cm";
        }
    } else if (found.density[0] && found.density[1] && found.density[0] != found.density[1]) {
        c->density[0] = found.density[0];
        c->density[1] = found.density[1];
    }
    if (found.has_other || has_text_after_nul((const char *)found.comment.at, found.comment.left))
        conversion_lose(c, "XMP and IPTC, vendors' segments or further comments are left out");
    if (found.has_trailer && !found.has_more_pictures)
        conversion_lose(c, "the data after the JPEG's end marker is left out");
    if (found.exif.at && c->writing.format == WPX_FORMAT_TIFF) {
        conversion_lose(c, "of the EXIF, only the orientation is kept");
    } else if (found.exif.at && !c->writing.exif) {
        if (c->reading.orient)
            reset_orientation(found.exif);
        c->writing.exif = found.exif.at;
        c->writing.exif_size = found.exif.left;
    }
    return join_profile(c, found.profile, to, error);
}

wpx_status keep_orientation(conversion *c, wpx_error *error)
{
    /* The label, a big-endian header, and a directory of that one tag. */
    static const char exif[] = "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0?\0\0\0\0\0";
    uint16_t orientation = c->plan.array.key->orientation;
    if (c->writing.exif || c->reading.orient || orientation < 2)
        return WPX_OK;
    char *bytes = file_arena_text(&c->arena, exif, sizeof exif);
    if (!bytes)
        return FAIL_MEMORY(error);
    *(char *)memchr(bytes, '?', sizeof exif) = (char)orientation;
    c->writing.exif = bytes;
    c->writing.exif_size = sizeof exif;
    return WPX_OK;
}
