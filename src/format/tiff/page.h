/* One TIFF directory as plain data: all that reading its pixels needs. */
#ifndef WPX_FORMAT_TIFF_PAGE_H
#define WPX_FORMAT_TIFF_PAGE_H

#include "format/jpeg/header.h"

/* Compression numbers that mean the same are one codec. */
typedef enum tiff_codec {
    CODEC_NONE,
    CODEC_PACKBITS,
    CODEC_LZW,
    CODEC_DEFLATE,
    CODEC_ZSTD,
    CODEC_LZMA,
    /* These give finished samples: see `bits`. */
    CODEC_JPEG,
    CODEC_OLD_JPEG,
    CODEC_JPEG_2000,
    CODEC_WEBP,
    CODEC_LERC,
    CODEC_CCITT,
    CODEC_UNKNOWN
} tiff_codec;

enum {
    PHOTOMETRIC_WHITE_IS_ZERO = 0,
    PHOTOMETRIC_BLACK_IS_ZERO = 1,
    PHOTOMETRIC_RGB = 2,
    PHOTOMETRIC_PALETTE = 3,
    PHOTOMETRIC_CMYK = 5,
    PHOTOMETRIC_YCBCR = 6
};

/* It never changes, and lives as long as its file. The parser has checked that the sizes are not
 * zero, and that no product of them overflows 64 bits.
 *
 * Chunks are numbered as the file lists them: by plane, depth, row and column, the last fastest. */
typedef struct tiff_page {
    const byte_source *source; /* threads may copy from it side by side */
    uint64_t number;           /* among its file's top-level pages, for messages */

    uint32_t width, height, depth;
    uint32_t planes, samples; /* stored apart, and stored pixel by pixel; one of them is 1 */
    uint32_t chunk_width, chunk_height, chunk_depth; /* a strip is no higher than the page */
    bool tiled;

    wpx_dtype dtype;    /* of the result */
    uint8_t value_bits; /* BitsPerSample */
    tiff_codec codec;
    uint16_t compression;
    /* Why its pixels cannot be read at all, or NULL. That is a WPX_ERROR_UNSUPPORTED. */
    const char *obstacle;

    /* A decompressed chunk has rows of chunk_width * samples values of `bits` bits, padded to whole
     * bytes. With a codec that gives finished samples these are the dtype's bits (1 for CCITT), in
     * this machine's order and without a predictor. */
    uint8_t bits;
    uint8_t predictor; /* 1, 2 or 3 */
    bool big_endian;
    bool reversed_bits; /* FillOrder 2: of the stored bytes, before decompression */

    uint16_t photometric, orientation;
    uint16_t extra_samples;
    uint8_t alpha;            /* the first extra sample's ExtraSamples value: 0, 1 or 2 */
    const uint16_t *palette;  /* 3 << value_bits entries, or NULL */
    long double sparse_value; /* of a chunk whose offset or size is 0 */

    const uint8_t *jpeg_tables;
    size_t jpeg_tables_size;
    /* A JPEG file, seen as a page of one strip: its colours follow Pillow's rules, not TIFF's. */
    bool whole_jpeg;

    uint64_t directory; /* its offset, for the codecs that need more tags */
} tiff_page;

uint64_t page_chunk_count(const tiff_page *page);

typedef struct chunk_range {
    uint64_t offset, size;
} chunk_range;

/* The ranges of `count` chunks from number `first` on, as the file gives them: they may lie past
 * its end. Nothing is kept, and threads may call it side by side. */
wpx_status page_chunks(const tiff_page *page, uint64_t first, size_t count, chunk_range *ranges,
                       wpx_error *error);

/* How many of the page's chunks its tables list. page_chunks refuses the others. */
uint64_t page_listed_chunks(const tiff_page *page);

/* The first `most` values of an integer tag, and how many of those it has: 0 if it is absent. */
wpx_status page_numbers(const tiff_page *page, uint16_t tag, uint64_t *values, size_t most,
                        size_t *count, wpx_error *error);

/* Such as "lzw"; "unknown" for a number that has no name. */
const char *compression_name(uint16_t compression);

/* How tifffile interprets the components of a JPEG chunk, whose own header says `own`. Only for a
 * whole_jpeg are inks then inverted. */
jpeg_colour page_jpeg_colour(const tiff_page *page, const jpeg_header *own);

static inline size_t page_row_bytes(const tiff_page *page)
{
    return ((size_t)page->chunk_width * page->samples * page->bits + 7) / 8;
}

#endif
