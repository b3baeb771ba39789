#include "base/base64.h"

#include <string.h>

#include "base/error.h"

wpx_status base64_decode(uint8_t *bytes, size_t *size, wpx_error *error)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    int8_t values[256];
    memset(values, -1, sizeof values);
    for (int8_t i = 0; i < 64; i++)
        values[(uint8_t)digits[i]] = i;
    values['-'] = values['+'];
    values['_'] = values['/'];
    size_t length = *size, done = 0;
    uint32_t bits = 0, count = 0;
    bool padded = false;
    for (size_t i = 0; i < length; i++) {
        if (values[bytes[i]] >= 0 && !padded) {
            bits = bits << 6 | (uint32_t)values[bytes[i]];
            count += 6;
            if (count >= 8)
                bytes[done++] = (uint8_t)(bits >> (count -= 8));
        } else if (bytes[i] == '=') {
            padded = true;
        } else if (!bytes[i] || !strchr(" \t\n\f\r", bytes[i])) {
            return FAIL(error, WPX_ERROR_CORRUPT, "its base64 is invalid at character %zu", i);
        }
    }
    *size = done;
    return WPX_OK;
}
