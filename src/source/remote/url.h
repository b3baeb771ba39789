/* The text of URLs and headers. */
#ifndef WPX_SOURCE_REMOTE_URL_H
#define WPX_SOURCE_REMOTE_URL_H

#include <stdbool.h>

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LOWER_CASE DIGITS

/* Formats a text. This function and url_escape allocate, and return NULL if memory runs out. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Percent-encodes all but letters, digits and the characters of `kept`. */
char *url_escape(const char *text, const char *kept);

/* Whether the text is not empty, and made of `allowed` alone. */
bool text_is_of(const char *text, const char *allowed);
/* Whether the text has no control character but tabs. */
bool text_is_line(const char *text);

/* Returns what follows "scheme://", or NULL if the URL has another scheme. */
const char *url_after(const char *url, const char *scheme);
/* Returns what follows "http://" or "https://", or NULL. */
const char *url_after_http(const char *url);

#endif
