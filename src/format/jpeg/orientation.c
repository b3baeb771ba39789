#include "format/jpeg/orientation.h"

enum { TAG_ORIENTATION = 274, TYPE_BYTE = 1, TYPE_LONG = 4, TYPE_SIGNED_LONG = 9 };

/* EXIF is a TIFF file, whose first directory holds the tag. */
static uint32_t from_exif(reader file)
{
    file.little_endian = file.left > 0 && file.at[0] == 'I';
    reader directory = file;
    read_bytes(&file, 4);
    read_bytes(&directory, read_number(&file, 4));
    for (uint32_t count = read_u16(&directory); count > 0 && !directory.overrun; count--) {
        uint16_t tag = read_u16(&directory), type = read_u16(&directory);
        read_bytes(&directory, 4);
        if (tag == TAG_ORIENTATION) {
            bool wide = type == TYPE_LONG || type == TYPE_SIGNED_LONG;
            return read_number(&directory, wide ? 4 : type == TYPE_BYTE ? 1 : 2);
        }
        read_bytes(&directory, 4);
    }
    return 0;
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

void orientation_look(orientation_search *search, reader app1)
{
    static const char exif[] = "Exif\0", xmp[] = "http://ns.adobe.com/xap/1.0/";
    if (!search->exif && read_match(&app1, exif, sizeof exif))
        search->exif = from_exif(app1);
    else if (read_match(&app1, xmp, sizeof xmp))
        search->xmp = from_xmp(app1);
}

uint8_t orientation_result(const orientation_search *search)
{
    uint32_t value = search->exif ? search->exif : search->xmp;
    return value >= 1 && value <= 8 ? (uint8_t)value : 1;
}
