#include "format/sniff.h"

#include <string.h>

#include "base/error.h"
#include "base/sizes.h"

#define SIGNATURE(offset, text, name) {offset, sizeof(text) - 1, text, name}

static const struct {
    size_t offset, size;
    const char *bytes, *name;
} others[] = {
    SIGNATURE(0, "\x89PNG", "a PNG image"),
    SIGNATURE(0, "GIF8", "a GIF image"),
    SIGNATURE(8, "WEBP", "a WebP image"),
    SIGNATURE(4, "ftypavi", "an AVIF image"),
    SIGNATURE(4, "ftyphei", "a HEIF (HEIC) image"),
    SIGNATURE(4, "ftypmif1", "a HEIF image"),
    SIGNATURE(4, "ftyp", "an MP4 or QuickTime file"),
    SIGNATURE(4, "jP  ", "a JPEG 2000 image"),
    SIGNATURE(0, "\xff\x4f\xff\x51", "a JPEG 2000 image"),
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

wpx_status sniff_jpeg(byte_source *source, wpx_error *error)
{
    const uint8_t *start;
    size_t size;
    TRY(source_peek(source, 0, 32, &start, &size, error));
    if (size == 0)
        return FAIL(error, WPX_ERROR_CORRUPT, "the file is empty");
    if (start[0] == 0xff && (size == 1 || start[1] == 0xd8))
        return WPX_OK;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (size >= others[i].offset + others[i].size &&
            memcmp(start + others[i].offset, others[i].bytes, others[i].size) == 0)
            return FAIL(error, WPX_ERROR_UNSUPPORTED, "this is %s, not a JPEG or TIFF",
                        others[i].name);
    if (size == 1)
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "not a JPEG: its only byte is %02x", start[0]);
    return FAIL(error, WPX_ERROR_UNSUPPORTED,
                "not a JPEG, a TIFF or any other known format (it starts with %02x %02x)", start[0],
                start[1]);
}

wpx_status sniff_format(byte_source *source, file_format *format, wpx_error *error)
{
    const uint8_t *start;
    size_t size;
    TRY(source_peek(source, 0, 2, &start, &size, error));
    bool tiff = size >= 2 && start[0] == start[1] && (start[0] == 'I' || start[0] == 'M');
    *format = tiff ? FORMAT_TIFF : FORMAT_JPEG;
    return tiff ? WPX_OK : sniff_jpeg(source, error);
}
