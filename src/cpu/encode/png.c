#include "cpu/encode/png.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/encode/codec.h"
#include "cpu/encode/cut.h"

/* A row has this many zeros before it, which are the two pixels to the left of its first. */
#define MARGIN 16
/* Below this level, libdeflate makes some masks over a tenth larger than zlib's default does. */
#define DEFAULT_LEVEL 8

/* `filter` is a constant, so that the loop is vectorised. */
PORTABLE_INLINE void apply(int filter, png_rows rows, const uint8_t *restrict own,
                           const uint8_t *restrict above, uint8_t *restrict to)
{
    const uint8_t *left = own - rows.pixel_bytes, *corner = above - rows.pixel_bytes;
    for (size_t i = 0; i < rows.stored_bytes; i++)
        to[i] = png_filtered(filter, own[i], left[i], above[i], corner[i]);
}

static int choose_filter(png_rows rows, const uint8_t *own, const uint8_t *above)
{
    const uint8_t *left = own - rows.pixel_bytes, *far_left = left - rows.pixel_bytes;
    const uint8_t *corner = above - rows.pixel_bytes;
    png_survey sums = {0};
    for (size_t i = 0; i < rows.stored_bytes; i++)
        png_survey_byte(&sums, own[i], left[i], far_left[i], above[i], corner[i]);
    return png_choose_filter(&sums, rows.stored_bytes);
}

/* Writes a row's filter byte and filtered bytes. */
static void filter_row(png_rows rows, const uint8_t *own, const uint8_t *above, uint8_t *to)
{
    int filter = rows.filtered ? choose_filter(rows, own, above) : FILTER_NONE;
    *to++ = (uint8_t)filter;
    if (filter == FILTER_NONE)
        memcpy(to, own, rows.stored_bytes);
    else if (filter == FILTER_SUB)
        apply(FILTER_SUB, rows, own, above, to);
    else if (filter == FILTER_UP)
        apply(FILTER_UP, rows, own, above, to);
    else if (filter == FILTER_AVERAGE)
        apply(FILTER_AVERAGE, rows, own, above, to);
    else
        apply(FILTER_PAETH, rows, own, above, to);
}

static bool filter_rows(png_rows rows, const encode_box *box, uint8_t *to)
{
    size_t size = rows.stored_bytes, pitch = MARGIN + size;
    uint8_t *plain = calloc(rows.plain_bytes + 2 * pitch, 1);
    if (!plain)
        return false;
    uint8_t *pair = plain + rows.plain_bytes + MARGIN;
    cut_rule rule = {rows.depth == 16 ? 2 : 1, 1};
    for (uint32_t row = 0; row < rows.count; row++, to += 1 + size) {
        uint8_t *own = pair + row % 2 * pitch;
        cpu_cut_row(box, rule, row, rows.depth == 8 ? own : plain);
        for (size_t i = 0; rows.depth != 8 && i < size; i++)
            own[i] = (uint8_t)png_stored_byte(&rows, plain, i);
        filter_row(rows, own, pair + (row + 1) % 2 * pitch, to);
    }
    free(plain);
    return true;
}

wpx_status cpu_png_encode(const png_settings *settings, int level, const encode_box *box,
                          uint8_t **file, size_t *size, wpx_error *error)
{
    png_rows rows = png_rows_of(settings, box);
    size_t pitch = 1 + rows.stored_bytes, bytes = pitch * rows.count, stream_size = 0;
    uint8_t *filtered = malloc(bytes), *stream = malloc(cpu_deflate_encoder.bound(bytes, pitch));
    wpx_status status =
        filtered && stream && filter_rows(rows, box, filtered)
            ? cpu_deflate_encoder.compress(
                  &(raw_chunk){filtered, bytes, pitch, level ? level : DEFAULT_LEVEL}, stream,
                  &stream_size, error)
            : FAIL_MEMORY(error);
    free(filtered);
    *size = png_file_bytes(settings->preamble_size, stream_size);
    if (status == WPX_OK && !(*file = malloc(*size)))
        status = FAIL_MEMORY(error);
    if (status == WPX_OK)
        png_write_file(settings, box, stream, stream_size, *file);
    free(stream);
    return status;
}
