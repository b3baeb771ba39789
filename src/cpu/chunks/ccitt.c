/* CCITT through libtiff, which is shown each chunk as a TIFF of one strip. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tiffvers.h>

#include "cpu/chunks/decoders.h"
#include "format/tiff/record.h"

/* Only from 4.5 on can a handle have its own message handlers. */
#ifdef TIFFLIB_AT_LEAST

/* tiffio.h defines some names that page.h has too, with the same values. */
#include <tiffio.h>

#define FIELDS 6

/* A classic TIFF in this machine's byte order, up to its strip. */
typedef struct __attribute__((packed)) tiff_head {
    uint16_t order, magic;
    uint32_t directory;
    uint16_t field_count;
    struct __attribute__((packed)) {
        uint16_t tag, type;
        uint32_t count, value;
    } fields[FIELDS];
    uint32_t next_directory;
} tiff_head;

typedef struct strip_file {
    tiff_head head;
    const cpu_chunk *chunk;
    size_t offset;
    char cause[160];    /* the first complaint */
    size_t restart_row; /* where libtiff ran out of Group 3 data and began again, or 0 */
} strip_file;

static toff_t on_size(thandle_t handle)
{
    const strip_file *file = handle;
    return sizeof file->head + file->chunk->input_bytes;
}

/* No read spans the head and the strip. */
static tmsize_t on_read(thandle_t handle, void *to, tmsize_t wanted)
{
    strip_file *file = handle;
    size_t head = sizeof file->head, offset = file->offset;
    size_t size = min_size((size_t)wanted, (offset < head ? head : on_size(file)) - offset);
    memcpy(to,
           offset < head ? (const uint8_t *)&file->head + offset
                         : file->chunk->input + (offset - head),
           size);
    file->offset += size;
    return (tmsize_t)size;
}

static toff_t on_seek(thandle_t handle, toff_t offset, int whence)
{
    strip_file *file = handle;
    size_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->offset : on_size(file);
    return file->offset = min_size(base + offset, on_size(file));
}

static tmsize_t on_write(thandle_t handle, void *from, tmsize_t size)
{
    (void)handle, (void)from, (void)size;
    return -1;
}

static int on_close(thandle_t handle)
{
    (void)handle;
    return 0;
}

/* Returns the number after these words in a message of libtiff's, or 0. */
static size_t number_after(const char *words, const char *message)
{
    const char *found = strstr(message, words);
    return found ? strtoul(found + strlen(words), NULL, 10) : 0;
}

/* libtiff only warns of a row of the wrong length or an early end, and makes up the pixels. */
__attribute__((format(printf, 4, 0))) static int
on_message(TIFF *tiff, void *context, const char *module, const char *format, va_list arguments)
{
    (void)tiff, (void)module;
    strip_file *file = context;
    char text[sizeof file->cause];
    (void)vsnprintf(text, sizeof text, format, arguments);
    if (strstr(text, "without EOL"))
        file->restart_row = number_after("at line ", text);
    else if (!file->cause[0])
        memcpy(file->cause, text, sizeof text);
    return 1; /* keeps it from the process's handlers */
}

static wpx_status make_head(const cpu_chunk *chunk, tiff_head *head, wpx_error *error)
{
    const file_page *page = chunk->page;
    uint16_t compression = record_of(page)->compression;
    uint16_t options_tag =
        compression == COMPRESSION_CCITTFAX4 ? TIFFTAG_GROUP4OPTIONS : TIFFTAG_GROUP3OPTIONS;
    uint64_t options = 0;
    size_t count;
    TRY(record_numbers(record_of(page), options_tag, &options, 1, &count, error));
    *head =
        (tiff_head){__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? TIFF_LITTLEENDIAN : TIFF_BIGENDIAN,
                    TIFF_VERSION_CLASSIC,
                    offsetof(tiff_head, field_count),
                    FIELDS,
                    {{TIFFTAG_IMAGEWIDTH, TIFF_LONG, 1, page->chunk_width},
                     {TIFFTAG_IMAGELENGTH, TIFF_LONG, 1, (uint32_t)chunk->rows},
                     {TIFFTAG_COMPRESSION, TIFF_LONG, 1, compression},
                     {TIFFTAG_STRIPOFFSETS, TIFF_LONG, 1, sizeof *head},
                     {TIFFTAG_STRIPBYTECOUNTS, TIFF_LONG, 1,
                      (uint32_t)min_size(chunk->input_bytes, UINT32_MAX)},
                     {options_tag, TIFF_LONG, 1, (uint32_t)options}}};
    return WPX_OK;
}

wpx_status check_ccitt(wpx_error *error)
{
    (void)error;
    return WPX_OK;
}

/* Whether the only damage is that the data ends too soon. If so, this clears all pixels from
 * there on, as tifffile leaves them. */
static bool clear_missing_rows(const strip_file *file)
{
    const cpu_chunk *chunk = file->chunk;
    size_t pitch = page_row_bytes(chunk->page), row = number_after("at line ", file->cause);
    size_t end = file->restart_row ? min_size(file->restart_row, chunk->rows) : chunk->rows;
    bool ended = strstr(file->cause, "Premature") || file->restart_row == row + 1;
    if (!ended || row >= chunk->rows)
        return false;
    for (size_t i = (row + 1) * pitch; i < end * pitch; i++)
        if (chunk->output[i] != 0)
            return false;
    size_t column = number_after("(x ", file->cause) + number_after("(got ", file->cause);
    size_t bit = 8 * row * pitch + min_size(column, 8 * pitch), whole = divide_up(bit, 8);
    if (bit % 8 != 0)
        chunk->output[bit / 8] &= (uint8_t)(0xff00 >> bit % 8);
    memset(chunk->output + whole, 0, chunk->rows * pitch - whole);
    return true;
}

wpx_status decode_ccitt(const cpu_chunk *chunk, wpx_error *error)
{
    const file_page *page = chunk->page;
    if (page->bits != 1 || page->samples != 1)
        return FAIL(error, WPX_ERROR_CORRUPT, "CCITT cannot hold %u samples of %u bits",
                    page->samples, page->value_bits);
    strip_file file = {.chunk = chunk};
    TRY(make_head(chunk, &file.head, error));
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return FAIL_MEMORY(error);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, &file);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, &file);
    TIFF *tiff = TIFFClientOpenExt("chunk", "rm", &file, on_read, on_write, on_seek, on_close,
                                   on_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    bool opened = tiff != NULL, sound = false;
    if (opened) {
        size_t size = chunk->rows * page_row_bytes(page);
        memset(chunk->output, 0, size);
        file.cause[0] = 0; /* remarks on our own directory */
        sound = TIFFReadEncodedStrip(tiff, 0, chunk->output, (tmsize_t)size) == (tmsize_t)size;
        TIFFClose(tiff);
    }
    if (sound && !file.cause[0])
        return WPX_OK;
    error_set(error, WPX_ERROR_CORRUPT, "its %s data is truncated or damaged: %s",
              page->compression, file.cause[0] ? file.cause : "libtiff cannot decode it");
    /* A fax with a few bad rows is still worth reading. */
    bool tolerated = chunk->salvage || (!chunk->strict && clear_missing_rows(&file));
    return opened && tolerated ? WPX_OK : WPX_ERROR_CORRUPT;
}

#else

wpx_status check_ccitt(wpx_error *error)
{
    return FAIL(error, WPX_ERROR_UNSUPPORTED,
                "CCITT compression needs libtiff 4.5, and this build has an older one");
}

wpx_status decode_ccitt(const cpu_chunk *chunk, wpx_error *error)
{
    (void)chunk;
    return check_ccitt(error);
}

#endif
