#include "format/tiff/text.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"

bool text_starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool text_real(const char *text, double *value)
{
    if (!text)
        return false;
    text += strspn(text, " \t\r\n");
    char digits[LONGEST_NUMBER + 1], *end = digits;
    size_t length = strnlen(text, LONGEST_NUMBER);
    memcpy(digits, text, length);
    digits[length] = '\0';
    /* Some writers follow their own locale. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    double found = strtod_l(digits, &end, plain);
    freelocale(plain);
    if (end == digits || end == digits + LONGEST_NUMBER)
        return false;
    /* Microsoft's older C libraries print "1.#INF", "1.#IND", "1.#QNAN" and "1.#SNAN". */
    if (*end == '#' && fabs(found) == 1)
        found = text_starts(end, "#INF") ? found * INFINITY : NAN;
    *value = found;
    return true;
}

int64_t text_integer(const char *text, int64_t otherwise)
{
    if (!text)
        return otherwise;
    char *end;
    long long value = strtoll(text, &end, 10);
    return end == text ? otherwise : value;
}

const char *text_setting(const char *text, char separator, const char *key)
{
    for (const char *at = text; at; at = strchr(at, separator)) {
        while (*at == separator || *at == ' ')
            at++;
        if (!text_starts(at, key))
            continue;
        at += strlen(key);
        at += strspn(at, " ");
        if (*at == '=')
            return at + 1 + strspn(at + 1, " ");
    }
    return NULL;
}

char *text_put_unit(char *to, uint16_t unit, uint16_t *pending)
{
    uint32_t point = unit, first = *pending;
    *pending = unit >> 10 == 0xd800 >> 10 ? unit : 0;
    if (unit >> 10 == 0xdc00 >> 10 && first)
        point = 0x10000 + ((first & 0x3ff) << 10 | (unit & 0x3ff));
    if (point >> 11 == 0xd800 >> 11)
        return to;
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (char)(leads[more] | point >> 6 * more);
    while (more-- > 0)
        *to++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return to;
}

char *text_unescape(file_arena *arena, const char *text, size_t length)
{
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    char *copy = file_arena_take(arena, length + 1, 1), *to = copy;
    uint16_t pending = 0;
    for (size_t at = 0; copy && at < length; at++) {
        if (text[at] != '\\' || at + 1 == length) {
            *to++ = text[at];
        } else if (text[at + 1] == 'u' && length - at > 5) {
            char digits[5] = "";
            memcpy(digits, text + at + 2, 4);
            to = text_put_unit(to, (uint16_t)strtoul(digits, NULL, 16), &pending);
            at += 5;
        } else {
            const char *letter = strchr(letters, text[++at]);
            *to++ = *(letter ? &controls[letter - letters] : &text[at]);
        }
    }
    return copy;
}

size_t json_string_length(const char *quote)
{
    const char *at = quote + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return (size_t)(at - quote - 1);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

const char *json_next_member(const char **cursor, int64_t *depth)
{
    for (const char *at = *cursor; *at; at++) {
        *depth += *at == '{' || *at == '[';
        if ((*at == '}' || *at == ']') && --*depth == 0)
            break;
        if (*at != '"')
            continue;
        const char *quote = at;
        at += json_string_length(at) + 1;
        if (!*at)
            break;
        const char *colon = skip_spaces(at + 1);
        if (*depth == 1 && *colon == ':') {
            *cursor = skip_spaces(colon + 1);
            return quote;
        }
    }
    return NULL;
}

static bool is_key(const char *quote, const char *key)
{
    return json_string_length(quote) == strlen(key) && text_starts(quote + 1, key);
}

const char *json_member(const char *object, const char *key)
{
    int64_t depth = 0;
    for (const char *quote; (quote = json_next_member(&object, &depth));)
        if (is_key(quote, key))
            return object;
    return NULL;
}

const char *json_next_string(const char *before)
{
    const char *at = *before == '"' ? before + 1 + json_string_length(before) : before;
    if (*at == '"')
        at = skip_spaces(at + 1);
    if (*at != (*before == '"' ? ',' : '['))
        return NULL;
    at = skip_spaces(at + 1);
    return *at == '"' ? at : NULL;
}

static bool is_known_member(const char *quote, const char *value)
{
    if (is_key(quote, "pixel_size") || is_key(quote, "units")) {
        const char *axis = *value == '{' ? skip_spaces(value + 1) : "";
        return *axis == '"' && json_string_length(axis) == 1 && strchr("TZYX", axis[1]);
    }
    if (is_key(quote, "channel_names"))
        return *value == '[' && json_next_string(value);
    if (is_key(quote, "name"))
        return *value == '"';
    return is_key(quote, "shape") || is_key(quote, "axes") || is_key(quote, "truncated");
}

const char *shaped_other_member(const char *from, size_t *length)
{
    int64_t depth = *from != '{';
    for (const char *quote; (quote = json_next_member(&from, &depth));) {
        if (is_known_member(quote, from))
            continue;
        const char *end = from;
        for (int64_t inner = 0; *end && (inner > 0 || !strchr(",}", *end)); end += *end != 0) {
            inner += (*end == '{' || *end == '[') - (*end == '}' || *end == ']');
            if (*end == '"')
                end += json_string_length(end) + 1;
        }
        *length = (size_t)(end - quote);
        return *end ? quote : NULL;
    }
    return NULL;
}

bool ends_as_ome(const char *text)
{
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t\r\n", text[length - 1]))
        length--;
    return length >= 4 && strncmp(text + length - 4, "OME>", 4) == 0;
}

bool starts_as_shaped(const char *text)
{
    return text_starts(text, "{\"shape\": [");
}

bool software_claims_layout(const char *software)
{
    static const char *const vendors[] = {"SI.",
                                          "ScanOutputManager",
                                          "PerkinElmer-QPI",
                                          "Philips DP",
                                          "IndicaLabsImageWriter",
                                          "MetaSeries",
                                          "ISS Vista",
                                          "TVX TIFF",
                                          "EPICS areaDetector"};
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (text_starts(software, vendors[i]))
            return true;
    return strstr(software, "Ventana") != NULL;
}

const char *without_slide_header(const char *description)
{
    if (!description || strstr(description, "</scn>") || strstr(description, "DPUfsImport") ||
        strstr(description, "<PerkinElmer-QPI-ImageDescription"))
        return NULL;
    /* Aperio's settings follow its header, which has the old sizes, tiles and compression. */
    while (description && text_starts(description, "Aperio")) {
        const char *bar = strchr(description, '|');
        description = bar ? bar + 1 : NULL;
    }
    return description;
}
