#include "format/png/write.h"

#include <stdlib.h>

#include <libdeflate.h>

#include "base/error.h"
#include "format/draft.h"
#include "format/orientation.h"
#include "format/png/stream.h"
#include "format/units.h"

#define PROFILE_LEVEL 6

static uint8_t *put_u32(uint8_t *to, size_t value)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        *to++ = (uint8_t)(value >> shift);
    return to;
}

/* Writes a chunk, and returns its end. */
static uint8_t *put_chunk(uint8_t *to, const char *name, const void *body, size_t size)
{
    uint8_t *covered = put_u32(to, size), *end = mempcpy(mempcpy(covered, name, 4), body, size);
    return put_u32(end, libdeflate_crc32(0, covered, 4 + size));
}

static wpx_status add_chunk(draft *to, const char *name, const void *body, size_t size,
                            wpx_error *error)
{
    if (size > INT32_MAX)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a PNG's %s chunk cannot hold %zu bytes", name,
                    size);
    size_t start = to->size;
    draft_add(to, NULL, size + PNG_CHUNK_FRAME_BYTES);
    if (to->failed)
        return FAIL_MEMORY(error);
    put_chunk(to->bytes + start, name, body, size);
    return WPX_OK;
}

static wpx_status add_profile(draft *to, const void *icc, size_t size, wpx_error *error)
{
    /* The profile's name, and 0 for zlib. */
    static const char label[] = "ICC Profile\0";
    size_t room = libdeflate_zlib_compress_bound(NULL, size);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(PROFILE_LEVEL);
    uint8_t *body = malloc(sizeof label + room);
    wpx_status status = compressor && body ? WPX_OK : FAIL_MEMORY(error);
    if (status == WPX_OK) {
        size = libdeflate_zlib_compress(compressor, icc, size, mempcpy(body, label, sizeof label),
                                        room);
        status = add_chunk(to, "iCCP", body, sizeof label + size, error);
    }
    libdeflate_free_compressor(compressor);
    free(body);
    return status;
}

static wpx_status add_palette(draft *to, const wpx_write_options *options, wpx_error *error)
{
    uint8_t body[3 * PALETTE_ENTRIES];
    if (options->colormap_count != sizeof body)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a PNG's colormap has 3 x %d values, not %zu",
                    PALETTE_ENTRIES, options->colormap_count);
    for (size_t i = 0; i < sizeof body; i++)
        body[i] = (uint8_t)(options->colormap[i % 3 * PALETTE_ENTRIES + i / 3] >> 8);
    return add_chunk(to, "PLTE", body, sizeof body, error);
}

static wpx_status add_resolution(draft *to, const double per_inch[2], wpx_error *error)
{
    uint8_t body[9] = {[8] = 1}; /* the unit is the metre */
    for (size_t i = 0; i < 2; i++) {
        double per_metre = floor(per_inch[i] / INCH + 0.5);
        if (!(per_metre >= 1 && per_metre <= INT32_MAX))
            return FAIL(error, WPX_ERROR_ARGUMENT,
                        "the resolution is %g x %g pixels an inch, but a PNG holds 1 to %d a metre",
                        per_inch[0], per_inch[1], INT32_MAX);
        put_u32(body + 4 * i, (size_t)per_metre);
    }
    return add_chunk(to, "pHYs", body, sizeof body, error);
}

static wpx_status add_comment(draft *to, const char *comment, size_t size, wpx_error *error)
{
    /* The keyword; no compression; no language, and no translated keyword. */
    static const char label[] = "Comment\0\0\0\0";
    if (memchr(comment, 0, size))
        return FAIL(error, WPX_ERROR_ARGUMENT, "a PNG's comment cannot hold a NUL character");
    char *text = strndup(comment, size);
    if (!text)
        return FAIL_MEMORY(error);
    draft body = {0};
    draft_add(&body, label, sizeof label);
    draft_utf8(&body, text);
    wpx_status status =
        body.failed ? FAIL_MEMORY(error) : add_chunk(to, "iTXt", body.bytes, body.size, error);
    free(body.bytes);
    free(text);
    return status;
}

static wpx_status add_all(draft *to, const wpx_write_options *options, const void *icc,
                          size_t icc_size, wpx_error *error)
{
    if (icc_size > 0)
        TRY(add_profile(to, icc, icc_size, error));
    if (options->colormap)
        TRY(add_palette(to, options, error));
    if (options->resolution[0] != 0 || options->resolution[1] != 0)
        TRY(add_resolution(to, options->resolution, error));
    reader exif = {options->exif, options->exif ? options->exif_size : 0};
    while (read_match(&exif, EXIF_LABEL, sizeof EXIF_LABEL))
        continue;
    if (exif.left > 0)
        TRY(add_chunk(to, "eXIf", exif.at, exif.left, error));
    if (options->comment && options->comment_size > 0)
        TRY(add_comment(to, options->comment, options->comment_size, error));
    return WPX_OK;
}

wpx_status png_make_preamble(const wpx_write_options *options, const void *icc, size_t icc_size,
                             uint8_t **preamble, size_t *size, wpx_error *error)
{
    draft chunks = {0};
    wpx_status status = add_all(&chunks, options, icc, icc_size, error);
    if (status != WPX_OK) {
        free(chunks.bytes);
        return status;
    }
    *preamble = chunks.bytes;
    *size = chunks.size;
    return WPX_OK;
}

png_rows png_rows_of(const png_settings *settings, const encode_box *box)
{
    size_t pixel = box->samples * divide_up(settings->depth, 8), plain = pixel * box->columns;
    return (png_rows){.count = box->rows,
                      .depth = settings->depth,
                      .pixel_bytes = (uint8_t)pixel,
                      .filtered = settings->depth > 1 && !settings->indexed,
                      .plain_bytes = plain,
                      .stored_bytes = settings->depth == 1 ? divide_up(plain, 8) : plain};
}

void png_write_start(const png_settings *settings, const encode_box *box,
                     uint8_t to[PNG_START_BYTES])
{
    static const uint8_t colour_types[] = {[1] = 0, [2] = 4, [3] = 2, [4] = 6};
    uint8_t body[13] = {[8] = settings->depth, settings->indexed ? 3 : colour_types[box->samples]};
    put_u32(put_u32(body, box->columns), box->rows);
    put_chunk(mempcpy(to, PNG_SIGNATURE, PNG_SIGNATURE_BYTES), "IHDR", body, sizeof body);
}

void png_write_file(const png_settings *settings, const encode_box *box, const uint8_t *stream,
                    size_t size, uint8_t *to)
{
    png_write_start(settings, box, to);
    to += PNG_START_BYTES;
    if (settings->preamble_size > 0)
        to = mempcpy(to, settings->preamble, settings->preamble_size);
    for (size_t at = 0; at < size; at += PNG_IDAT_BYTES)
        to = put_chunk(to, "IDAT", stream + at, min_size(PNG_IDAT_BYTES, size - at));
    put_chunk(to, "IEND", "", 0);
}
