#include "format/tiff/text.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

bool text_starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool text_real(const char *text, double *value)
{
    if (!text)
        return false;
    char digits[64] = "", *end = digits;
    memcpy(digits, text, strnlen(text, sizeof digits - 1));
    /* Some writers follow their own locale. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (plain) {
        *value = strtod_l(digits, &end, plain);
        freelocale(plain);
    }
    return end != digits;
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
