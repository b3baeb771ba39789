/* libpng inflates and unfilters. It is shown only the image's size and its data, so that our parser
 * alone judges the other chunks, and png_pixel makes the samples on both routes. */
#include "cpu/png/decode.h"

#include <stdlib.h>

#include <png.h>

#include "base/error.h"
#include "base/reader.h"
#include "base/view.h"
#include "format/png/header.h"

#define IDAT_NAME 0x49444154U
#define IEND_NAME 0x49454e44U
/* Behind the last row, libpng inflates all the rest to find the checksum. It gets only this much.
 */
#define MOST_SURPLUS (64 * KIB)

typedef struct png_reading {
    const image_stream *stream;
    sample_rows to;
    reader parts[2];    /* the headers that we made, and the file's data */
    uint32_t pass, row; /* the next row to be placed */
    size_t surplus;     /* the bytes that were read behind the last row */
    bool tolerable;     /* Pillow reads past the damage */
    wpx_error *error;
} png_reading;

static png_pass current_pass(const png_reading *reading)
{
    return png_pass_at(&reading->stream->header->png.form, reading->pass);
}

static bool has_all_rows(const png_reading *reading)
{
    return reading->pass == png_pass_count(&reading->stream->header->png.form);
}

static void skip_ended_passes(png_reading *reading)
{
    const image_facts *facts = &reading->stream->header->facts;
    for (; !has_all_rows(reading); reading->pass++, reading->row = 0) {
        png_pass pass = current_pass(reading);
        if (facts->width > pass.left &&
            reading->row < png_pass_length(facts->height, pass.top, pass.down))
            return;
    }
}

static void write_samples(const image_stream *stream, png_pass pass, const uint8_t *from,
                          uint8_t *to)
{
    const png_stream *png = &stream->header->png;
    const png_form form = png->form;
    uint32_t count = png_pass_length(stream->header->facts.width, pass.left, pass.across);
    size_t samples = stream->samples;
    if (form.depth == 8 && pass.across == 0 && samples == form.stored_samples) {
        memcpy(to, from, count * samples);
        return;
    }
    for (uint32_t x = 0; x < count; x++) {
        uint32_t pixel[MOST_CHANNELS];
        png_pixel(&form, png->palette, from, x, pixel);
        size_t first = (pass.left + (x << pass.across)) * samples;
        for (size_t i = 0; i < samples && i < MOST_CHANNELS; i++)
            if (form.sample_bytes == 1)
                to[first + i] = (uint8_t)pixel[i];
            else
                ((uint16_t *)to)[first + i] = (uint16_t)pixel[i];
    }
}

static void place_row(png_reading *reading, const uint8_t *row)
{
    png_pass pass = current_pass(reading);
    size_t y = pass.top + (reading->row++ << pass.down);
    if (y < reading->stream->box.height)
        write_samples(reading->stream, pass, row, reading->to.data + y * reading->to.pitch);
    skip_ended_passes(reading);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libpng's */
static void on_row(png_structp png, png_row_infop info, png_bytep row)
{
    (void)info;
    place_row(png_get_error_ptr(png), row);
}

static void on_error(png_structp png, const char *cause)
{
    png_reading *reading = png_get_error_ptr(png);
    bool ended = strcmp(cause, "Not enough image data") == 0;
    uint32_t chunk = png_get_io_chunk_type(png);
    /* The stream, or the file, may end properly but rows early. */
    reading->tolerable =
        has_all_rows(reading) || (ended && (chunk == IDAT_NAME || chunk == IEND_NAME));
    error_set(reading->error, WPX_ERROR_CORRUPT, "the PNG is truncated or damaged: %s",
              ended                         ? "its image data ends too soon"
              : strstr(cause, "data check") ? "the checksum of its image data is wrong"
                                            : cause);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *cause)
{
    /* Data behind the last row harms no pixel. Other warnings are of damage behind that row. */
    if (!strstr(cause, "Too much image data") && !strstr(cause, "Extra compressed data") &&
        has_all_rows(png_get_error_ptr(png)))
        on_error(png, cause);
}

/* A chunk's CRC is never checked, and so may be missing. */
static void on_read(png_structp png, png_bytep to, size_t size)
{
    png_reading *reading = png_get_error_ptr(png);
    reading->surplus += has_all_rows(reading) ? size : 0;
    if (reading->surplus > MOST_SURPLUS)
        png_longjmp(png, 1);
    const uint8_t *bytes = read_bytes(&reading->parts[reading->parts[0].left == 0], size);
    if (bytes)
        memcpy(to, bytes, size);
    else if (png_get_io_state(png) & PNG_IO_CHUNK_CRC)
        memset(to, 0, size);
    else
        png_error(png, "the file ends within its image data");
    if (!(png_get_io_state(png) & PNG_IO_CHUNK_HDR) || reading->parts[0].left > 0)
        return;
    /* A chunk that is cut short is shown with its real length, so that all its rows are read. */
    size_t left = reading->parts[1].left;
    if (png_get_uint_32(to) > left)
        png_save_uint_32(to, (uint32_t)left);
}

enum { PREAMBLE_BYTES = 33 };

/* Writes a signature and an IHDR chunk without its CRC. Indices pass for grey. */
static void write_preamble(const image_header *header, uint8_t to[PREAMBLE_BYTES])
{
    static const uint8_t start[16] = PNG_SIGNATURE "\0\0\0\15IHDR";
    static const uint8_t types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                    PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    const png_form *form = &header->png.form;
    const uint8_t rest[9] = {form->depth, types[form->stored_samples - 1], 0, 0, form->interlaced};
    memcpy(to, start, sizeof start);
    png_save_uint_32(to + 16, header->facts.width);
    png_save_uint_32(to + 20, header->facts.height);
    memcpy(to + 24, rest, sizeof rest);
}

static void read_rows(png_structp png, png_infop info, png_reading *reading)
{
    if (setjmp(png_jmpbuf(png)))
        return;
    png_set_read_fn(png, reading, on_read);
    png_set_read_user_transform_fn(png, on_row);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(png, 0);
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
    png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
    png_read_info(png, info);
    while (!has_all_rows(reading))
        png_read_row(png, NULL, NULL);
}

static wpx_status place_zeros(png_reading *reading)
{
    const image_header *header = reading->stream->header;
    uint8_t *zeros = calloc(1, png_row_bytes(&header->png.form, header->facts.width));
    if (!zeros)
        return FAIL_MEMORY(reading->error);
    while (!has_all_rows(reading))
        place_row(reading, zeros);
    free(zeros);
    return WPX_OK;
}

static wpx_status decode(const image_stream *stream, sample_rows to, wpx_error *error)
{
    const image_facts *facts = &stream->header->facts;
    byte_range data = stream->header->png.data;
    if (facts->is_chunk && (stream->samples != facts->samples || stream->dtype != facts->dtype))
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "its PNG has %u samples of %s, but should have %u of %s", facts->samples,
                    dtype_name(facts->dtype), stream->samples, dtype_name(stream->dtype));
    /* An open file is parsed again for each read. */
    if (data.offset > stream->size || stream->samples > facts->samples ||
        stream->dtype != facts->dtype)
        return source_fail_changed(error);
    uint8_t preamble[PREAMBLE_BYTES];
    write_preamble(stream->header, preamble);
    png_reading reading = {
        stream,
        to,
        {{preamble, sizeof preamble}, {stream->data + data.offset, stream->size - data.offset}},
        .error = error};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &reading, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    if (info)
        read_rows(png, info, &reading);
    else
        (void)FAIL_MEMORY(error);
    png_destroy_read_struct(&png, &info, NULL);
    bool tolerated = stream->salvage || (reading.tolerable && !stream->strict);
    return error->status == WPX_ERROR_CORRUPT && tolerated ? place_zeros(&reading) : error->status;
}

const image_decoder cpu_png = {.parse = png_parse_image, .decode = decode};
