/* What decode.c and the codecs beside it share. */
#ifndef WPX_CPU_CHUNKS_CODECS_H
#define WPX_CPU_CHUNKS_CODECS_H

#include "base/error.h"
#include "base/sizes.h"
#include "cpu/chunks/decode.h"

/* A stream of bytes. What it holds beyond `capacity` is dropped; to end sooner is no error. */
typedef struct byte_stream {
    const uint8_t *input;
    size_t input_bytes;
    uint8_t *output;
    size_t capacity;
    size_t written; /* the result */
} byte_stream;

wpx_status decode_packbits(byte_stream *stream, wpx_error *error);
wpx_status decode_lzw(byte_stream *stream, wpx_error *error);
wpx_status decode_deflate(byte_stream *stream, wpx_error *error);
wpx_status decode_zstd(byte_stream *stream, wpx_error *error);
wpx_status decode_lzma(byte_stream *stream, wpx_error *error);

/* These know rows and columns. */
wpx_status decode_jpeg(const cpu_chunk *chunk, wpx_error *error);
wpx_status decode_old_jpeg(const cpu_chunk *chunk, wpx_error *error);
wpx_status decode_jpeg_2000(const cpu_chunk *chunk, wpx_error *error);
wpx_status decode_webp(const cpu_chunk *chunk, wpx_error *error);
wpx_status decode_lerc(const cpu_chunk *chunk, wpx_error *error);
wpx_status decode_ccitt(const cpu_chunk *chunk, wpx_error *error);

#define JPEG_2000_START "\xff\x4f\xff\x51" /* of a bare codestream */

/* Refuses a stream that does not fit its chunk, or would cost far more than its size. */
wpx_status jpeg_2000_check_headers(const cpu_chunk *chunk, bool bare, wpx_error *error);
wpx_status jpeg_2000_fail(const char *cause, wpx_error *error);

/* Refuses CCITT if the linked libtiff cannot be kept from printing. */
wpx_status check_ccitt(wpx_error *error);

/* Refuses a chunk's image unless it covers the chunk's part of the page, is no wider than the
 * chunk, and is at most surplus_limit larger. */
wpx_status check_image_size(const cpu_chunk *chunk, size_t width, size_t height, wpx_error *error);

/* How far past its chunk a stream is followed, as to a checksum. An over-long last strip stays
 * within the chunk, except where the page is lower than one strip. */
static inline size_t surplus_limit(size_t chunk_bytes)
{
    return max_size(chunk_bytes, MIB);
}

static inline size_t whole_chunk_bytes(const tiff_page *page)
{
    return page_row_bytes(page) * page->chunk_height * page->chunk_depth;
}

#endif
