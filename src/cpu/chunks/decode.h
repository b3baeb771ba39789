/* Decompresses a strip or tile through the codec libraries. */
#ifndef WPX_CPU_CHUNKS_DECODE_H
#define WPX_CPU_CHUNKS_DECODE_H

#include "cpu/image.h"

typedef struct cpu_chunk {
    const file_page *page;
    uint64_t number;      /* within the page */
    const uint8_t *input; /* as stored, but with reversed_bits already undone */
    size_t input_bytes;
    uint8_t *output; /* rows of page_row_bytes, as page.h describes them */
    /* The output has room for a whole chunk. These rows and columns of it lie within the page, and
     * must be written. (The rows of all its depths count as one run.) */
    size_t rows, columns;
    /* The chunk's box (run/slices/chunk.h). For a stack of slats, whose output has room only for
     * its rows, the columns before the box need not be written. For a page that has `list_ranges`,
     * only the box is written, from `output` on, and there is no `input`. */
    pixel_box box;

    bool salvage, strict; /* as in wpx_read_options; for JPEG and CCITT */
    bool luma; /* an image that is coded as YCbCr gives its luma in each of its three samples */
    uint32_t max_scans;
    const wpx_read_options *options; /* for the caller's decoder; or NULL */
} cpu_chunk;

/* A stream of bytes. What it holds beyond `capacity` is dropped; to end sooner is no error. */
typedef struct byte_stream {
    const uint8_t *input;
    size_t input_bytes;
    uint8_t *output;
    size_t capacity;
    size_t written; /* set by the decoder: the bytes that it wrote */
} byte_stream;

typedef wpx_status byte_decoder(byte_stream *stream, wpx_error *error);
typedef wpx_status chunk_decoder(const cpu_chunk *chunk, wpx_error *error);

/* How a library decodes a codec. One of the first three is set. */
typedef struct cpu_codec {
    byte_decoder *bytes;                   /* the stream holds bytes */
    const image_decoder *image;            /* the stream is an image, with headers of its own */
    chunk_decoder *chunk;                  /* the stream holds rows, and needs its page's tags */
    wpx_status (*check)(wpx_error *error); /* refuses the codec if this build lacks it; or NULL */
    /* Refuses a page that the caller would have to decode, and cannot; or NULL. */
    wpx_status (*check_caller)(const wpx_read_options *options, const file_page *page,
                               wpx_error *error);
} cpu_codec;

/* Refuses, by name, a compression that this build cannot decode. */
wpx_status cpu_chunk_check(const cpu_codec *codec, const file_page *page, wpx_error *error);

/* Decodes a chunk. A message gives the cause, without the page or chunk. On success, error->status
 * is WPX_ERROR_CORRUPT if damage was tolerated, and otherwise WPX_OK. */
wpx_status cpu_chunk_decode(const cpu_codec *codec, const cpu_chunk *chunk, wpx_error *error);

/* Does what a row_counter does (page.h), for input whose reversed_bits are already undone. */
wpx_status cpu_count_rows(const cpu_codec *codec, const file_page *page, const uint8_t *input,
                          size_t input_bytes, size_t *rows, wpx_error *error);

#endif
