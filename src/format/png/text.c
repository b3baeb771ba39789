#include "format/png/text.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/inflate.h"

/* Only so much of a compressed text is searched. Pillow refuses a file with a longer one. */
#define LONGEST_TEXT MIB

text_topic png_text_topic(reader *chunk)
{
    static const char xmp[] = "XML:com.adobe.xmp", exif[] = "Raw profile type exif";
    return read_match(chunk, xmp, sizeof xmp)     ? TEXT_XMP
           : read_match(chunk, exif, sizeof exif) ? TEXT_HEX_EXIF
                                                  : TEXT_OTHER;
}

static void skip_past(reader *from, uint8_t end, int times)
{
    while (times > 0 && from->left > 0)
        times -= read_u8(from) == end;
}

/* ImageMagick writes three lines that give the profile's name and size, and then hexadecimal
 * digits. `to` may be the text's own memory. */
static reader from_hex(reader text, uint8_t *to)
{
    size_t digits = 0;
    skip_past(&text, '\n', 3);
    while (text.left > 0) {
        int digit = read_u8(&text);
        if (!isxdigit(digit))
            continue;
        int value = isdigit(digit) ? digit - '0' : (digit | ' ') - 'a' + 10;
        to[digits / 2] = (uint8_t)(digits % 2 ? to[digits / 2] | value : value << 4);
        digits++;
    }
    return (reader){to, digits / 2};
}

wpx_status png_search_text(text_chunk kind, text_topic topic, reader rest,
                           orientation_search *search, wpx_error *error)
{
    bool deflated = kind == DEFLATED_TEXT || (kind == INTERNATIONAL_TEXT && read_u8(&rest));
    if (kind != PLAIN_TEXT)
        read_u8(&rest); /* the compression method */
    if (kind == INTERNATIONAL_TEXT)
        skip_past(&rest, 0, 2); /* the language, and the keyword in it */
    uint8_t *own = malloc(deflated ? LONGEST_TEXT : rest.left + 1);
    if (!own)
        return FAIL_MEMORY(error);
    reader text = deflated ? (reader){own, inflate_metadata(rest, own, LONGEST_TEXT)} : rest;
    if (topic == TEXT_XMP)
        orientation_look_in_xmp(search, text);
    else
        orientation_look_in_exif(search, from_hex(text, own));
    free(own);
    return WPX_OK;
}
