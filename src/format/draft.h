/* Bytes and text that grow as they are written. */
#ifndef WPX_FORMAT_DRAFT_H
#define WPX_FORMAT_DRAFT_H

#include "warpix.h"

/* A growing buffer, which starts as zeros; the owner frees `bytes`. Once memory has run out,
 * nothing more is added. */
typedef struct draft {
    uint8_t *bytes;
    size_t size, room;
    bool failed;
} draft;

/* Appends bytes, or zeros if `bytes` is NULL. */
void draft_add(draft *to, const void *bytes, size_t size);
/* Appends a number in little-endian order, which is this machine's. */
void draft_number(draft *to, uint64_t value, size_t size);
void draft_text(draft *to, const char *text);
/* Appends up to 255 bytes of formatted text. */
void draft_print(draft *to, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Appends digits that read back as the same number, whatever the process's locale is. */
void draft_real(draft *to, double value);

/* These append text in UTF-8, with XML's escapes, and in UTF-16. They and draft_escaped take UTF-8,
 * and any byte that is not part of it as Latin-1. */
void draft_utf8(draft *to, const char *text);
void draft_xml(draft *to, const char *text);
void draft_utf16(draft *to, const char *text);
/* Appends text as printable ASCII, with JSON's and Java's \u escapes for the rest. */
void draft_escaped(draft *to, const char *text);

#endif
