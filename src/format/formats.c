/* The table of formats. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/format.h"
#include "format/jpeg/parse.h"
#include "format/jpeg_2000/file.h"
#include "format/jpeg_2000/header.h"
#include "format/png/header.h"
#include "format/tiff/file.h"
#include "format/webp/header.h"

static const file_format formats[] = {
    {"jpeg", "JPEG", ".jpg .jpeg .jpe .jfif ", ".mpo ", jpeg_probe, &single_image_methods,
     jpeg_parse_image, .written_as = WPX_FORMAT_JPEG},
    {"tiff", "TIFF", ".tif .tiff .btf .tf2 .tf8 ", ".svs .ndpi .scn .qptiff .lsm .stk ", tiff_probe,
     &tiff_methods, .written_as = WPX_FORMAT_TIFF},
    {"png", "PNG", ".png ", ".apng ", png_probe, &single_image_methods, png_parse_image,
     .other_first = true, .written_as = WPX_FORMAT_PNG},
    {"webp", "WebP", "", ".webp ", webp_probe, &single_image_methods, webp_parse_image,
     .other_first = true},
    {"jpeg2000", "JPEG 2000", "", ".jp2 .j2k .j2c .jpc .jpf .jpx .jph .jhc ", jpeg_2000_probe,
     &jpeg_2000_methods, jpeg_2000_parse_image, .other_first = true},
};

#define SIGNATURE(offset, text, name) {offset, sizeof(text) - 1, text, name}

/* Other files that people hand in, so that an error can name them. */
static const struct {
    size_t offset, size;
    const char *bytes, *name;
} others[] = {
    SIGNATURE(0, "GIF8", "a GIF image"),
    SIGNATURE(4, "ftypavi", "an AVIF image"),
    SIGNATURE(4, "ftyphei", "a HEIF (HEIC) image"),
    SIGNATURE(4, "ftypmif1", "a HEIF image"),
    SIGNATURE(4, "ftyp", "an MP4 or QuickTime file"),
    SIGNATURE(4, "JXL ", "a JPEG XL image"),
    SIGNATURE(0, "\xff\x0a", "a JPEG XL image"),
    SIGNATURE(0, "BM", "a BMP image"),
    SIGNATURE(0, "8BPS", "a Photoshop document"),
    SIGNATURE(0, "P5", "a PGM image"),
    SIGNATURE(0, "P6", "a PPM image"),
    SIGNATURE(0, "%PDF", "a PDF document"),
    SIGNATURE(0, "PK\3\4", "a ZIP archive"),
    SIGNATURE(0, "\x1f\x8b", "gzip data"),
    SIGNATURE(0, "\0\5\x16\7", "an AppleDouble file"),
    SIGNATURE(0, "version https://git-lfs", "a Git LFS pointer"),
    SIGNATURE(0, "<", "HTML or XML text"),
};

/* Such as "JPEG, TIFF or WebP". */
static void list_titles(char *text, size_t room)
{
    for (size_t i = 0, length = 0; i < COUNT_OF(formats) && length < room; i++) {
        const char *before = i == 0 ? "" : i + 1 < COUNT_OF(formats) ? ", " : " or ";
        length += (size_t)snprintf(text + length, room - length, "%s%s", before, formats[i].title);
    }
}

static wpx_status refuse(const uint8_t *start, size_t size, wpx_error *error)
{
    char ours[128];
    list_titles(ours, sizeof ours);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (size >= others[i].offset + others[i].size &&
            memcmp(start + others[i].offset, others[i].bytes, others[i].size) == 0)
            return FAIL(error, WPX_ERROR_UNSUPPORTED, "this is %s, not a %s", others[i].name, ours);
    if (size == 1)
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "not a %s: its only byte is %02x", ours,
                    start[0]);
    return FAIL(error, WPX_ERROR_UNSUPPORTED,
                "not a %s, nor any other known format (it starts with %02x %02x)", ours, start[0],
                start[1]);
}

wpx_status format_identify(byte_source *source, const file_format **format, wpx_error *error)
{
    const uint8_t *start;
    size_t size;
    TRY(source_peek(source, 0, PROBED_BYTES, &start, &size, error));
    if (size == 0)
        return FAIL(error, WPX_ERROR_CORRUPT, "the file is empty");
    for (*format = formats; *format < formats + COUNT_OF(formats); ++*format)
        if ((*format)->probe(start, min_size(size, PROBED_BYTES)))
            return WPX_OK;
    return refuse(start, size, error);
}

static bool lists_suffix(const char *list, const char *suffix)
{
    const char *at = strchr(suffix, ' ') ? NULL : list;
    while (at && (at = strcasestr(at, suffix)) && at[strlen(suffix)] != ' ')
        at++;
    return at != NULL;
}

const file_format *format_of_name(const char *name, wpx_format *written_as)
{
    const char *suffix = name ? strrchr(name, '.') : NULL;
    const file_format *found = NULL;
    bool writes = false;
    for (size_t i = 0; suffix && !found && i < COUNT_OF(formats); i++) {
        writes = lists_suffix(formats[i].written_suffixes, suffix);
        if (writes || lists_suffix(formats[i].other_suffixes, suffix))
            found = &formats[i];
    }
    if (written_as)
        *written_as = writes ? found->written_as : WPX_FORMAT_DEFAULT;
    return found;
}

const char *format_title(wpx_format written_as)
{
    const file_format *format = formats;
    while (format->written_as != written_as)
        format++;
    return format->title;
}

const char *wpx_format_of_name(const char *name, wpx_format *written_as)
{
    const file_format *format = format_of_name(name, written_as);
    return format ? format->name : NULL;
}
