/* Numbers and settings in the text of tags. */
#ifndef WPX_FORMAT_TIFF_TEXT_H
#define WPX_FORMAT_TIFF_TEXT_H

#include "format/file_arena.h"

bool text_starts(const char *text, const char *start);

/* The most characters of a number. Any double, printed in full without an exponent, has fewer than
 * 1,100. */
#define LONGEST_NUMBER 4096

/* Parses the number with which `text` starts, whatever the process's locale is. `text` may be
 * NULL. */
bool text_real(const char *text, double *value);
int64_t text_integer(const char *text, int64_t otherwise);

/* Returns where the key's value starts in "key=value" settings that `separator` parts, or NULL. */
const char *text_setting(const char *text, char separator, const char *key);

/* Appends a UTF-16 unit as UTF-8, in at most 3 bytes a unit. `pending` starts as 0, and holds the
 * first half of a pair. */
char *text_put_unit(char *to, uint16_t unit, uint16_t *pending);

/* Returns a copy in the arena, with JSON's and Java's backslash escapes resolved; NULL if memory
 * runs out. */
char *text_unescape(file_arena *arena, const char *text, size_t length);

/* Returns where the value of a JSON object's own member starts, or NULL. */
const char *json_member(const char *object, const char *key);
/* Gives the opening quote of the key of an object's next member, or NULL, and moves `cursor` to its
 * value. `cursor` starts at the object, and `depth` as 0. */
const char *json_next_member(const char **cursor, int64_t *depth);
/* Returns the length of the string whose opening quote is at `quote`, as it is written. */
size_t json_string_length(const char *quote);
/* Returns the opening quote of a list's next string after the bracket or string at `before`, or
 * NULL. */
const char *json_next_string(const char *before);

/* Returns the next `"key": value` of tifffile's JSON description that warpix does not read and
 * write itself, or NULL. `from` is the description, or the end of the member before. */
const char *shaped_other_member(const char *from, size_t *length);
/* Whether the text has the ending by which readers know OME-XML. */
bool ends_as_ome(const char *text);
/* Returns what is left of a description, which may be NULL, without a part by which readers would
 * take the file for a slide in its vendor's own layout; NULL if that is nothing. */
const char *without_slide_header(const char *description);
/* Whether readers take a file with this Software tag for one in a vendor's own layout. */
bool software_claims_layout(const char *software);
/* Whether the text starts as tifffile writes its JSON. */
bool starts_as_shaped(const char *text);

#endif
