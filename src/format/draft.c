#include "format/draft.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "format/tiff/text.h"

enum { CONTROL_PICTURES = 0x2400, REPLACEMENT = 0xfffd };

void draft_add(draft *to, const void *bytes, size_t size)
{
    if (!to->failed && size > to->room - to->size) {
        size_t room = to->size + max_size(size, max_size(to->size, 64));
        uint8_t *grown = size < SIZE_MAX / 4 ? realloc(to->bytes, room) : NULL;
        to->failed = !grown;
        if (grown) {
            to->bytes = grown;
            to->room = room;
        }
    }
    if (to->failed || size == 0)
        return;
    if (bytes)
        memcpy(to->bytes + to->size, bytes, size);
    else
        memset(to->bytes + to->size, 0, size);
    to->size += size;
}

void draft_number(draft *to, uint64_t value, size_t size)
{
    draft_add(to, &value, size);
}

void draft_text(draft *to, const char *text)
{
    draft_add(to, text, strlen(text));
}

void draft_print(draft *to, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    draft_text(to, text);
}

void draft_real(draft *to, double value)
{
    char text[48] = "nan";
    for (int digits = 15; !isnan(value) && digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, value);
        char *point = text + strspn(text, "-0123456789");
        if (isfinite(value) && *point && *point != 'e') {
            const char *rest = point + strcspn(point, "0123456789");
            *point = '.';
            memmove(point + 1, rest, strlen(rest) + 1);
        }
        double back;
        if (text_real(text, &back) && back == value)
            break;
    }
    draft_text(to, text);
}

static uint32_t next_character(const char **text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    int more = bytes[0] >= 0xf8 ? 0 : (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & 0x3fU >> more;
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return bytes[0];
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (more == 0 || code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        return bytes[0];
    *text += more;
    return code;
}

void draft_utf8(draft *to, const char *text)
{
    while (*text) {
        const char *start = text;
        uint32_t code = next_character(&text);
        if (code >= 0x80 && text == start + 1)
            draft_add(to, (uint8_t[]){(uint8_t)(0xc0 | code >> 6), 0x80 | (code & 0x3f)}, 2);
        else
            draft_add(to, start, (size_t)(text - start));
    }
}

void draft_xml(draft *to, const char *text)
{
    while (*text) {
        uint32_t code = next_character(&text);
        /* XML has no way to write these, not even by number. */
        if (code < ' ' && code != '\t' && code != '\n' && code != '\r')
            code += CONTROL_PICTURES;
        if (code == 0xfffe || code == 0xffff)
            code = REPLACEMENT;
        if (code < ' ' || code > '~' || strchr("<>&\"'", (int)code))
            draft_print(to, "&#%u;", code);
        else
            draft_number(to, code, 1);
    }
}

static int next_units(const char **text, uint16_t units[2])
{
    uint32_t code = next_character(text);
    units[0] = (uint16_t)(code < 0x10000 ? code : 0xd800 + ((code - 0x10000) >> 10));
    units[1] = 0xdc00 + (code & 0x3ff);
    return code < 0x10000 ? 1 : 2;
}

void draft_utf16(draft *to, const char *text)
{
    while (*text) {
        uint16_t units[2];
        size_t count = (size_t)next_units(&text, units);
        draft_add(to, units, count * sizeof *units);
    }
}

void draft_escaped(draft *to, const char *text)
{
    while (*text) {
        uint16_t units[2];
        for (int i = 0, count = next_units(&text, units); i < count; i++) {
            if (units[i] < ' ' || units[i] > '~' || units[i] == '\\' || units[i] == '"')
                draft_print(to, "\\u%04X", units[i]);
            else
                draft_number(to, units[i], 1);
        }
    }
}
