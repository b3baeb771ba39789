/* How many rows a strip holds, whatever its page declares. */
#include <stdlib.h>

#include "cpu/chunks/decoders.h"

/* Trials decode a strip up to 17 times, so they stop at this size. */
#define MOST_TRIED_ROWS ((size_t)1 << 16)
#define MOST_TRIED_BYTES (8 * MIB)

static wpx_status count_by_header(const image_decoder *decoder, cpu_chunk *strip, wpx_error *error)
{
    byte_source source = {.data = strip->input, .size = strip->input_bytes, .descriptor = -1};
    image_header header;
    TRY(parse_page_image(decoder->parse, strip->page, &source, 0, &header, error));
    strip->rows = min_size(header.facts.height, strip->page->chunk_height);
    return WPX_OK;
}

static wpx_status count_by_bytes(byte_decoder *decode, cpu_chunk *strip, wpx_error *error)
{
    byte_stream stream = {strip->input, strip->input_bytes, strip->output,
                          whole_chunk_bytes(strip->page)};
    TRY(decode(&stream, error));
    strip->rows = stream.written / page_row_bytes(strip->page);
    return WPX_OK;
}

/* Searches for the most rows that the decoder gives without a complaint. */
static wpx_status count_by_trial(const cpu_codec *codec, cpu_chunk *strip, wpx_error *error)
{
    size_t height = strip->page->chunk_height;
    size_t most =
        min_size(min_size(height, MOST_TRIED_ROWS), MOST_TRIED_BYTES / page_row_bytes(strip->page));
    size_t good = 0, bad = most + 1;
    while (bad - good > 1) {
        strip->rows = good + (bad - good) / 2;
        wpx_status status = cpu_chunk_decode(codec, strip, error);
        if (status != WPX_OK && status != WPX_ERROR_CORRUPT)
            return status;
        *(status == WPX_OK ? &good : &bad) = strip->rows;
    }
    strip->rows = good == most && most < height ? 0 : good;
    return WPX_OK;
}

wpx_status cpu_count_rows(const cpu_codec *codec, const file_page *page, const uint8_t *input,
                          size_t input_bytes, size_t *rows, wpx_error *error)
{
    cpu_chunk strip = {.page = page,
                       .input = input,
                       .input_bytes = input_bytes,
                       .output = codec->image ? NULL : malloc(whole_chunk_bytes(page)),
                       .columns = page->width,
                       .strict = true};
    if (!codec->image && !strip.output)
        return FAIL_MEMORY(error);
    wpx_error fault;
    wpx_status status = codec->image ? count_by_header(codec->image, &strip, &fault)
                        : codec->bytes && !page->subsampled
                            ? count_by_bytes(codec->bytes, &strip, &fault)
                            : count_by_trial(codec, &strip, &fault);
    free(strip.output);
    *rows = status == WPX_OK ? strip.rows : 0;
    return status == WPX_ERROR_MEMORY ? error_copy(error, &fault) : WPX_OK;
}
