/* Bytes and text that grow as they are written. */
#ifndef WPX_FORMAT_TIFF_WRITE_DRAFT_H
#define WPX_FORMAT_TIFF_WRITE_DRAFT_H

#include "warpix.h"

/* Starts as zeros; the owner frees `bytes`. Once memory has run out, nothing more is added. */
typedef struct draft {
    uint8_t *bytes;
    size_t size, room;
    bool failed;
} draft;

/* `bytes` NULL adds zeros. */
void draft_add(draft *to, const void *bytes, size_t size);
/* Little-endian, as this machine is. */
void draft_number(draft *to, uint64_t value, size_t size);
void draft_text(draft *to, const char *text);
/* For up to 255 bytes. */
void draft_print(draft *to, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Digits that read back as the same number, whatever the process's locale is. */
void draft_real(draft *to, double value);

/* Each takes UTF-8, and any byte that is not part of it as Latin-1. */
void draft_xml(draft *to, const char *text);
void draft_utf16(draft *to, const char *text);
/* Printable ASCII, with JSON's and Java's \u escapes for the rest. */
void draft_escaped(draft *to, const char *text);

#endif
