/* Numbers and settings in the text of tags. */
#ifndef WPX_FORMAT_TIFF_TEXT_H
#define WPX_FORMAT_TIFF_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool text_starts(const char *text, const char *start);

/* The number with which `text` starts, whatever the process's locale is. `text` may be NULL. */
bool text_real(const char *text, double *value);
int64_t text_integer(const char *text, int64_t otherwise);

/* In "key=value" settings that `separator` parts: where the key's value starts, or NULL. */
const char *text_setting(const char *text, char separator, const char *key);

#endif
