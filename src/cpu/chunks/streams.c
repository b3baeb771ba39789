/* Deflate, Zstandard and LZMA.
 *
 * The first two decode in one call, with state that each thread keeps. That call fails on a stream
 * that outruns its chunk, so a streaming decoder then gives the verdict. */
#include <limits.h>
#include <stdlib.h>

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/reader.h"
#include "cpu/chunks/decoders.h"
#include "cpu/contexts.h"

/* Twice what the highest preset needs. Only as much of it is touched as is decoded. */
#define LZMA_MEMORY_LIMIT (130 * MIB)

/* Returns this thread's contexts with both decoders, or NULL if memory runs out. */
static thread_contexts *own_decoders(void)
{
    thread_contexts *state = own_contexts();
    if (state && !state->deflate_decoder)
        state->deflate_decoder = libdeflate_alloc_decompressor();
    if (state && !state->zstd_decoder)
        state->zstd_decoder = ZSTD_createDCtx();
    return state && state->deflate_decoder && state->zstd_decoder ? state : NULL;
}

/* Where a streaming decoder writes: the output, and after that a buffer that nobody reads. */
typedef struct sink {
    byte_stream *stream;
    size_t total;
    uint8_t surplus[16 * KIB];
} sink;

/* Gives the next place to write to. Returns false once the surplus has reached its limit. */
static bool next_room(sink *to, uint8_t **at, size_t *size)
{
    byte_stream *stream = to->stream;
    bool full = to->total >= stream->capacity;
    *at = full ? to->surplus : stream->output + to->total;
    *size = full ? sizeof to->surplus : min_size(stream->capacity - to->total, UINT_MAX);
    return to->total < stream->capacity + surplus_limit(stream->capacity);
}

static void advance(sink *to, size_t size)
{
    to->total += size;
    to->stream->written = min_size(to->total, to->stream->capacity);
}

static wpx_status fail_truncated(const char *codec, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_CORRUPT, "its %s data is truncated or damaged: it has no end",
                codec);
}

static wpx_status fail_damaged(const char *codec, const char *cause, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_CORRUPT, "its %s data is damaged: %s", codec, cause);
}

static wpx_status stream_deflate(byte_stream *stream, wpx_error *error)
{
    z_stream zlib = {.next_in = stream->input};
    int result = inflateInit(&zlib);
    sink to = {stream};
    size_t room;
    while (result == Z_OK && next_room(&to, &zlib.next_out, &room)) {
        zlib.avail_in = (uInt)min_size(stream->input_bytes - zlib.total_in, UINT_MAX);
        zlib.avail_out = (uInt)room;
        result = inflate(&zlib, Z_NO_FLUSH);
        advance(&to, room - zlib.avail_out);
    }
    const char *cause = zlib.msg ? zlib.msg : "it asks for a dictionary";
    if (strcmp(cause, "incorrect data check") == 0)
        cause = "its checksum is wrong";
    inflateEnd(&zlib);
    if (result == Z_OK || result == Z_STREAM_END)
        return WPX_OK;
    if (result == Z_MEM_ERROR)
        return FAIL_MEMORY(error);
    return result == Z_BUF_ERROR ? fail_truncated("deflate", error)
                                 : fail_damaged("deflate", cause, error);
}

wpx_status decode_deflate(byte_stream *stream, wpx_error *error)
{
    thread_contexts *state = own_decoders();
    if (!state)
        return FAIL_MEMORY(error);
    size_t used;
    if (libdeflate_zlib_decompress_ex(state->deflate_decoder, stream->input, stream->input_bytes,
                                      stream->output, stream->capacity, &used,
                                      &stream->written) == LIBDEFLATE_SUCCESS)
        return WPX_OK;
    return stream_deflate(stream, error);
}

static bool starts_zstd_frame(const ZSTD_inBuffer *input)
{
    reader from = {(const uint8_t *)input->src + input->pos, input->size - input->pos, true};
    uint32_t magic = read_number(&from, 4);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

/* Streams Zstandard with a context of its own, so that no thread keeps the window. Ignores padding
 * after a frame. */
static wpx_status stream_zstd(byte_stream *stream, wpx_error *error)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return FAIL_MEMORY(error);
    ZSTD_inBuffer input = {stream->input, stream->input_bytes};
    sink to = {stream};
    uint8_t *at;
    size_t room, result = 0;
    bool starved = false;
    while (!starved && next_room(&to, &at, &room)) {
        ZSTD_outBuffer output = {at, room};
        result = ZSTD_decompressStream(context, &output, &input);
        advance(&to, output.pos);
        if (ZSTD_isError(result) || (result == 0 && !starts_zstd_frame(&input)))
            break;
        starved = input.pos == input.size && output.pos < room;
    }
    ZSTD_freeDCtx(context);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return FAIL_MEMORY(error);
    if (ZSTD_isError(result))
        return fail_damaged("zstd", ZSTD_getErrorName(result), error);
    return starved ? fail_truncated("zstd", error) : WPX_OK;
}

wpx_status decode_zstd(byte_stream *stream, wpx_error *error)
{
    thread_contexts *state = own_decoders();
    if (!state)
        return FAIL_MEMORY(error);
    stream->written = ZSTD_decompressDCtx(state->zstd_decoder, stream->output, stream->capacity,
                                          stream->input, stream->input_bytes);
    return ZSTD_isError(stream->written) ? stream_zstd(stream, error) : WPX_OK;
}

wpx_status decode_lzma(byte_stream *stream, wpx_error *error)
{
    lzma_stream lzma = {.next_in = stream->input, .avail_in = stream->input_bytes};
    lzma_ret result = lzma_auto_decoder(&lzma, LZMA_MEMORY_LIMIT + stream->capacity, 0);
    sink to = {stream};
    size_t room;
    while (result == LZMA_OK && next_room(&to, &lzma.next_out, &room)) {
        lzma.avail_out = room;
        result = lzma_code(&lzma, LZMA_RUN);
        advance(&to, room - lzma.avail_out);
    }
    lzma_end(&lzma);
    switch (result) {
    case LZMA_OK:
    case LZMA_STREAM_END:
        return WPX_OK;
    case LZMA_MEM_ERROR:
        return FAIL_MEMORY(error);
    case LZMA_BUF_ERROR:
        return fail_truncated("lzma", error);
    case LZMA_MEMLIMIT_ERROR:
        return fail_damaged("lzma", "it asks for a dictionary far larger than its chunk", error);
    default:
        return fail_damaged("lzma", "it is invalid, or its checksum is wrong", error);
    }
}
