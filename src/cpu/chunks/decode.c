#include <stdlib.h>
#include <string.h>

#include "cpu/chunks/decoders.h"
#include "cpu/chunks/subsampled.h"
#include "cpu/library_errors.h"

wpx_status cpu_chunk_check(const cpu_codec *codec, const file_page *page, wpx_error *error)
{
    if (codec->check)
        return codec->check(error);
    chroma_unit unit;
    return page_chroma_unit(page, &unit, error);
}

wpx_status check_image_size(const cpu_chunk *chunk, size_t width, size_t height, wpx_error *error)
{
    const file_page *page = chunk->page;
    size_t whole = whole_chunk_bytes(page);
    if (width >= chunk->columns && width <= page->chunk_width && height >= chunk->rows &&
        height <= (whole + surplus_limit(whole)) / page_row_bytes(page))
        return WPX_OK;
    return FAIL(error, WPX_ERROR_CORRUPT,
                "its %s image is %zu wide and %zu high, but should be %u wide and %zu high",
                page->compression, width, height, page->chunk_width,
                page->tiled ? page->chunk_height : chunk->rows);
}

wpx_status decode_none(byte_stream *stream, wpx_error *error)
{
    (void)error;
    stream->written = min_size(stream->input_bytes, stream->capacity);
    if (stream->written > 0)
        memmove(stream->output, stream->input, stream->written);
    return WPX_OK;
}

/* Some writers store only the part of an edge tile that lies within the page. If the `written`
 * bytes are that, moves them to their places in a whole tile. */
static bool spread_cropped_tile(const cpu_chunk *chunk, size_t written)
{
    const file_page *page = chunk->page;
    size_t across = divide_up(page->width, page->chunk_width);
    size_t top = chunk->number / across % divide_up(page->height, page->chunk_height);
    size_t height = min_size(page->chunk_height, page->height - top * page->chunk_height);
    size_t rows = divide_up(chunk->rows, page->chunk_height) * height;
    size_t pitch = page_row_bytes(page);
    size_t stored = divide_up(chunk->columns * page->samples * page->bits, 8);
    if (written == rows * pitch)
        stored = pitch;
    if (!page->tiled || written != rows * stored)
        return false;
    /* Predictor 3 stores a row as byte planes. Zeros after each keep its running sums. */
    size_t byte_planes = page->predictor == 3 ? max_size(page->bits / 8, 1) : 1;
    size_t size = stored / byte_planes, room = pitch / byte_planes;
    for (size_t row = rows; row-- > 0;) {
        uint8_t *to = chunk->output + (row / height * page->chunk_height + row % height) * pitch;
        for (size_t plane = byte_planes; plane-- > 0;) {
            memmove(to + plane * room, chunk->output + row * stored + plane * size, size);
            memset(to + plane * room + size, 0, room - size);
        }
    }
    return true;
}

static wpx_status fail_short(const file_page *page, size_t written, size_t needed, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_CORRUPT,
                "its %s data is truncated or damaged: it gives %zu of %zu bytes",
                page->codec == CODEC_NONE ? "uncompressed" : page->compression, written, needed);
}

static wpx_status decode_subsampled(const cpu_chunk *chunk, chroma_unit unit, byte_decoder *decode,
                                    wpx_error *error)
{
    size_t needed = chroma_units_bytes(chunk->page, unit, chunk->rows);
    byte_stream stream = {chunk->input, chunk->input_bytes, malloc(needed), needed};
    wpx_status status = stream.output ? decode(&stream, error) : FAIL_MEMORY(error);
    if (status == WPX_OK && stream.written < needed)
        status = fail_short(chunk->page, stream.written, needed, error);
    if (status == WPX_OK)
        chroma_units_expand(chunk, unit, stream.output);
    free(stream.output);
    return status;
}

static wpx_status decode_bytes(const cpu_chunk *chunk, byte_decoder *decode, wpx_error *error)
{
    const file_page *page = chunk->page;
    chroma_unit unit;
    TRY(page_chroma_unit(page, &unit, error));
    if (unit.width * unit.height > 1)
        return decode_subsampled(chunk, unit, decode, error);
    size_t needed = chunk->rows * page_row_bytes(page);
    /* Only a checksum makes the rows below the page worth decoding. */
    bool summed = codec_traits_of[page->codec].checksummed;
    byte_stream stream = {chunk->input, chunk->input_bytes, chunk->output,
                          summed ? whole_chunk_bytes(page) : needed};
    TRY(decode(&stream, error));
    if (stream.written >= needed || spread_cropped_tile(chunk, stream.written))
        return WPX_OK;
    return fail_short(page, stream.written, needed, error);
}

wpx_status cpu_chunk_decode(const cpu_codec *codec, const cpu_chunk *chunk, wpx_error *error)
{
    TRY(cpu_chunk_check(codec, chunk->page, error));
    if (codec->image)
        return decode_image_chunk(codec->image, chunk, error);
    library_errors_begin(error);
    return library_errors_end(codec->bytes ? decode_bytes(chunk, codec->bytes, error)
                                           : codec->chunk(chunk, error),
                              error);
}
