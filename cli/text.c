/* Text for people and for JSON readers. File names are arbitrary bytes, and both get them safely.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli.h"

void *allocated(void *memory)
{
    if (!memory) {
        fputs("warpix: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

__attribute__((format(printf, 1, 0))) static char *format_values(const char *format, va_list values)
{
    char *text = NULL;
    return allocated(vasprintf(&text, format, values) < 0 ? NULL : text);
}

char *format_text(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = format_values(format, values);
    va_end(values);
    return text;
}

/* The bytes in the UTF-8 character at `text`, or 0 if there is no valid one. */
static int read_character(const unsigned char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    *code = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xC0 || text[0] >= 0xF8)
        return 0;
    int length = text[0] < 0xE0 ? 2 : text[0] < 0xF0 ? 3 : 4;
    *code &= 0x7Fu >> length;
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3Fu);
    }
    bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code < smallest[length] || *code > 0x10FFFF || surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7F && code < 0xA0);
}

void print_plain(FILE *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        uint32_t code;
        int length = read_character(at, &code);
        if (length == 0 || is_control(code)) {
            fprintf(out, "\\x%02x", *at++);
        } else {
            fwrite(at, 1, length, out);
            at += length;
        }
    }
}

bool print_json_string(FILE *out, const char *text)
{
    bool exact = true;
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        uint32_t code;
        int length = read_character(at, &code);
        if (length == 0) {
            fputs("\\ufffd", out);
            exact = false;
            length = 1;
        } else if (is_control(code)) {
            fprintf(out, "\\u%04x", code);
        } else {
            if (code == '"' || code == '\\')
                fputc('\\', out);
            fwrite(at, 1, length, out);
        }
        at += length;
    }
    fputc('"', out);
    return exact;
}

void print_shape(const int64_t *shape, int ndim, const char *separator)
{
    for (int i = 0; i < ndim; i++)
        printf("%s%" PRId64, i ? separator : "", shape[i]);
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static bool progress_is_showing;

void clear_progress(void)
{
    if (progress_is_showing)
        fputs("\r\033[K", stderr);
    progress_is_showing = false;
    fflush(stderr);
}

void show_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    va_list values;
    va_start(values, format);
    char *line = format_values(format, values);
    va_end(values);
    fprintf(stderr, "\r%s\033[K", line);
    fflush(stderr);
    free(line);
    progress_is_showing = true;
}

/* The library's advice to raise a limit ends a message. */
static bool is_advice(const char *message, const char *name, const char *rest)
{
    static const char verb[] = "raise ";
    if (*rest)
        return strcmp(rest, " raises it") == 0 || strcmp(rest, " raises the limit") == 0;
    return (size_t)(name - message) >= strlen(verb) &&
           strncmp(name - strlen(verb), verb, strlen(verb)) == 0;
}

char *with_flag(char *message)
{
    char *name = NULL;
    for (char *found = message; (found = strstr(found, " max_")); found++)
        name = found + 1;
    size_t length = name ? strspn(name, "abcdefghijklmnopqrstuvwxyz_") : 0;
    if (!name || !is_advice(message, name, name + length))
        return message;
    for (size_t i = 0; i < length; i++)
        name[i] = name[i] == '_' ? '-' : name[i];
    char *changed = format_text("%.*s--%s", (int)(name - message), message, name);
    free(message);
    return changed;
}

void complain(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *message = with_flag(format_values(format, values));
    va_end(values);
    clear_progress();
    fputs("warpix: ", stderr);
    print_plain(stderr, message);
    fputc('\n', stderr);
    free(message);
}
