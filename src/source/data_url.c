#include "source/data_url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/error.h"

#define BASE64_MARK "base64"

bool is_data_url(const char *path)
{
    return strncasecmp(path, "data:", 5) == 0 && strchr(path, ',') && access(path, F_OK) != 0;
}

static size_t unescape(const char *text, uint8_t *to)
{
    for (size_t size = 0;; text++) {
        size_t plain = strcspn(text, "%#");
        memcpy(to + size, text, plain);
        size += plain;
        text += plain;
        if (*text != '%')
            return size;
        bool escape = isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        to[size++] = escape ? (uint8_t)strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : '%';
        text += escape ? 2 : 0;
    }
}

/* Whether the text before the comma ends in ";base64". Browsers allow spaces around the word. */
static bool is_base64(const char *url, const char *comma)
{
    const char *word = memrchr(url, ';', (size_t)(comma - url));
    if (!word)
        return false;
    word += 1 + strspn(word + 1, " ");
    size_t length = strlen(BASE64_MARK);
    return strncasecmp(word, BASE64_MARK, length) == 0 &&
           word + length + strspn(word + length, " ") == comma;
}

wpx_status data_url_decode(const char *url, uint8_t **bytes, size_t *size, wpx_error *error)
{
    const char *comma = strchr(url, ',');
    *bytes = malloc(strlen(comma));
    if (!*bytes)
        return FAIL_MEMORY(error);
    *size = unescape(comma + 1, *bytes);
    return is_base64(url, comma) ? base64_decode(*bytes, size, error) : WPX_OK;
}
