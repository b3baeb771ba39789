/* LERC through Esri's library. Masked floats are NaN, as libtiff and GDAL read them; masked
 * integers are 0. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include <Lerc_c_api.h>

#include "base/reader.h"
#include "cpu/chunks/decoders.h"

/* As lerc_getBlobInfo orders them. */
enum { VERSION, TYPE, DEPTH, COLUMNS, ROWS, BANDS, VALID_PIXELS, BLOB_SIZE, MASKS, FACTS };

static const wpx_dtype lerc_types[] = {WPX_INT8,  WPX_UINT8,  WPX_INT16,   WPX_UINT16,
                                       WPX_INT32, WPX_UINT32, WPX_FLOAT32, WPX_FLOAT64};

/* How a blob holds a pixel's samples. libtiff writes all three. */
typedef enum arrangement {
    INTERLEAVED,  /* bands, if there are several, are the depths of a tile */
    MASK_AS_LAST, /* an alpha of 0 and 255 */
    BAND_BY_BAND  /* floats whose samples have different masks */
} arrangement;

static wpx_status fail_damaged(wpx_error *error)
{
    return FAIL(error, WPX_ERROR_CORRUPT, "its lerc data is truncated or damaged");
}

static wpx_status arrange(const cpu_chunk *chunk, const unsigned *facts, arrangement *kind,
                          wpx_error *error)
{
    const file_page *page = chunk->page;
    size_t height = facts[ROWS];
    bool typed = facts[TYPE] < COUNT_OF(lerc_types) && lerc_types[facts[TYPE]] == page->dtype;
    if (typed && facts[DEPTH] == page->samples) {
        *kind = INTERLEAVED;
        height *= facts[BANDS];
    } else if (typed && facts[DEPTH] == page->samples - 1 && facts[BANDS] == 1 && page->bits == 8) {
        *kind = MASK_AS_LAST;
    } else if (typed && facts[DEPTH] == 1 && facts[BANDS] == page->samples) {
        *kind = BAND_BY_BAND;
    } else {
        return FAIL(error, WPX_ERROR_CORRUPT, "its lerc data does not hold %u samples of %s",
                    page->samples, wpx_dtype_name(page->dtype));
    }
    return check_image_size(chunk, facts[COLUMNS], height, error);
}

static void place_row(const cpu_chunk *chunk, const unsigned *facts, arrangement kind, size_t row,
                      const uint8_t *values, const uint8_t *mask)
{
    size_t samples = chunk->page->samples, size = chunk->page->bits / 8;
    size_t first = row * facts[COLUMNS], band = (size_t)facts[COLUMNS] * facts[ROWS];
    uint8_t *to = chunk->output + row * page_row_bytes(chunk->page);
    if (kind == INTERLEAVED) {
        memcpy(to, values + first * samples * size, chunk->columns * samples * size);
        return;
    }
    for (size_t pixel = first; pixel < first + chunk->columns; pixel++) {
        if (kind == MASK_AS_LAST) {
            to = mempcpy(to, values + pixel * (samples - 1), samples - 1);
            *to++ = mask[pixel] ? 255 : 0;
        } else {
            for (size_t sample = 0; sample < samples; sample++)
                to = mempcpy(to, values + (sample * band + pixel) * size, size);
        }
    }
}

/* The bands share one mask, unless there are as many of those. */
static void mask_floats(const unsigned *facts, size_t masks, const uint8_t *mask, void *values)
{
    size_t pixels = (size_t)facts[COLUMNS] * facts[ROWS], depth = facts[DEPTH];
    wpx_dtype dtype = lerc_types[facts[TYPE]];
    if (dtype != WPX_FLOAT32 && dtype != WPX_FLOAT64)
        return;
    for (size_t pixel = 0; pixel < pixels * facts[BANDS]; pixel++) {
        if (mask[pixel % (masks * pixels)])
            continue;
        for (size_t i = pixel * depth; i < (pixel + 1) * depth; i++) {
            if (dtype == WPX_FLOAT32)
                ((float *)values)[i] = NAN;
            else
                ((double *)values)[i] = NAN;
        }
    }
}

static bool is_blob(const uint8_t *data, size_t size)
{
    return read_match(&(reader){data, size}, "Lerc2 ", 6);
}

static wpx_status decode_blob(const cpu_chunk *chunk, const uint8_t *blob, size_t size,
                              wpx_error *error)
{
    unsigned facts[FACTS] = {0};
    size = min_size(size, INT_MAX);
    if (!is_blob(blob, size) || lerc_getBlobInfo(blob, (unsigned)size, facts, NULL, FACTS, 0) != 0)
        return fail_damaged(error);
    arrangement kind;
    TRY(arrange(chunk, facts, &kind, error));
    size_t pixels = (size_t)facts[COLUMNS] * facts[ROWS];
    size_t value_bytes = pixels * facts[BANDS] * facts[DEPTH] * (chunk->page->bits / 8);
    size_t masks = facts[MASKS] > 1 ? facts[BANDS] : 1;
    uint8_t *values = calloc(value_bytes + masks * pixels, 1);
    if (!values)
        return FAIL_MEMORY(error);
    uint8_t *mask = values + value_bytes;
    bool sound =
        lerc_decode(blob, (unsigned)size, (int)masks, mask, (int)facts[DEPTH], (int)facts[COLUMNS],
                    (int)facts[ROWS], (int)facts[BANDS], facts[TYPE], values) == 0;
    if (sound && facts[MASKS] > 0)
        mask_floats(facts, masks, mask, values);
    for (size_t row = 0; sound && row < chunk->rows; row++)
        place_row(chunk, facts, kind, row, values, mask);
    free(values);
    return sound ? WPX_OK : fail_damaged(error);
}

/* The blob may be compressed once more. Its first bytes say so, as the LercParameters tag does. */
wpx_status decode_lerc(const cpu_chunk *chunk, wpx_error *error)
{
    if (is_blob(chunk->input, chunk->input_bytes))
        return decode_blob(chunk, chunk->input, chunk->input_bytes, error);
    bool zstd = read_match(&(reader){chunk->input, chunk->input_bytes}, "\x28\xb5\x2f\xfd", 4);
    /* At worst a blob holds the plain values, a mask and a few bytes for each band and block. */
    size_t whole = whole_chunk_bytes(chunk->page), capacity = whole + surplus_limit(whole);
    byte_stream stream = {chunk->input, chunk->input_bytes, malloc(capacity), capacity};
    if (!stream.output)
        return FAIL_MEMORY(error);
    wpx_status status = zstd ? decode_zstd(&stream, error) : decode_deflate(&stream, error);
    if (status == WPX_OK)
        status = decode_blob(chunk, stream.output, stream.written, error);
    else if (status == WPX_ERROR_CORRUPT)
        status = fail_damaged(error);
    free(stream.output);
    return status;
}
