/* The decoders in this folder, and what they share. */
#ifndef WPX_CPU_CHUNKS_DECODERS_H
#define WPX_CPU_CHUNKS_DECODERS_H

#include "base/error.h"
#include "base/sizes.h"
#include "cpu/chunks/decode.h"

byte_decoder decode_none, decode_packbits, decode_lzw, decode_deflate, decode_zstd, decode_lzma;
chunk_decoder decode_old_jpeg, decode_lerc, decode_ccitt, decode_unknown;

/* Decodes a chunk whose stream is an image. */
wpx_status decode_image_chunk(const image_decoder *decoder, const cpu_chunk *chunk,
                              wpx_error *error);

/* Refuses a compression for which the caller has no decoder. */
wpx_status check_unknown(const wpx_read_options *options, const file_page *page, wpx_error *error);

/* Refuses CCITT if the linked libtiff cannot be kept from printing. */
wpx_status check_ccitt(wpx_error *error);

/* Refuses a chunk's image unless it covers the chunk's part of the page, is no wider than the
 * chunk, and is at most surplus_limit larger. */
wpx_status check_image_size(const cpu_chunk *chunk, size_t width, size_t height, wpx_error *error);

/* Returns how far past its chunk a stream is followed, as to a checksum. An over-long last strip
 * stays within the chunk, except where the page is lower than one strip. */
static inline size_t surplus_limit(size_t chunk_bytes)
{
    return max_size(chunk_bytes, MIB);
}

static inline size_t whole_chunk_bytes(const file_page *page)
{
    return page_row_bytes(page) * page->chunk_height * page->chunk_depth;
}

#endif
