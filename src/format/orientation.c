#include "format/orientation.h"

enum { TAG_ORIENTATION = 274 };
enum {
    TYPE_SHORT = 3,
    TYPE_LONG = 4,
    TYPE_SIGNED_BYTE = 6,
    TYPE_SIGNED_SHORT = 8,
    TYPE_SIGNED_LONG = 9
};

/* Returns the size of an integer type, or 0 for the other types. Pillow takes a BYTE for a string,
 * and so does not turn the image. */
static size_t integer_size(uint16_t type)
{
    if (type == TYPE_LONG || type == TYPE_SIGNED_LONG)
        return 4;
    return type == TYPE_SHORT || type == TYPE_SIGNED_SHORT ? 2 : type == TYPE_SIGNED_BYTE;
}

/* EXIF is a TIFF file, whose first directory holds the tag. Returns whether the tag is there. */
static bool from_exif(reader file, uint32_t *value)
{
    reader directory = file;
    file.little_endian = directory.little_endian = read_match(&file, "II", 2);
    if (!file.little_endian && !read_match(&file, "MM", 2))
        return false;
    /* Some writers get this number's byte order wrong. */
    if (!read_match(&file, "*\0", 2) && !read_match(&file, "\0*", 2))
        return false;
    read_bytes(&directory, read_number(&file, 4));
    for (uint32_t count = read_u16(&directory); count > 0 && !directory.overrun; count--) {
        uint16_t tag = read_u16(&directory), type = read_u16(&directory);
        uint32_t values = read_number(&directory, 4);
        if (tag == TAG_ORIENTATION && values > 0) {
            *value = read_number(&directory, integer_size(type));
            return true;
        }
        read_bytes(&directory, 4);
    }
    return false;
}

static uint32_t from_xmp(reader text)
{
    static const char name[] = "tiff:Orientation";
    for (const uint8_t *at; (at = memmem(text.at, text.left, name, sizeof name - 1));) {
        read_bytes(&text, (size_t)(at - text.at) + sizeof name - 1);
        if (read_match(&text, "=\"", 2) || read_match(&text, ">", 1)) {
            uint8_t digit = read_u8(&text);
            if (digit >= '0' && digit <= '9')
                return digit - '0';
        }
    }
    return 0;
}

void orientation_look_in_exif(orientation_search *search, reader exif)
{
    if (search->exif_seen)
        return;
    search->exif_seen = true;
    while (read_match(&exif, EXIF_LABEL, sizeof EXIF_LABEL)) /* some writers repeat the label */
        continue;
    search->exif_has_tag = from_exif(exif, &search->exif);
}

void orientation_look_in_xmp(orientation_search *search, reader xmp)
{
    search->xmp = from_xmp(xmp);
}

uint8_t orientation_result(const orientation_search *search)
{
    uint32_t value = search->exif_has_tag ? search->exif : search->xmp;
    return value >= 1 && value <= 8 ? (uint8_t)value : 1;
}
