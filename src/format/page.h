/* A page of any format as plain data: all that reading its pixels needs. A page is one image, or
 * one plane or volume of a stack, and is stored in chunks. */
#ifndef WPX_FORMAT_PAGE_H
#define WPX_FORMAT_PAGE_H

#include "base/sizes.h"
#include "format/codec.h"
#include "source/source.h"

/* What a page's samples mean. The numbers are TIFF's, whose other values may occur too. */
enum {
    PHOTOMETRIC_WHITE_IS_ZERO = 0,
    PHOTOMETRIC_BLACK_IS_ZERO = 1,
    PHOTOMETRIC_RGB = 2,
    PHOTOMETRIC_PALETTE = 3,
    PHOTOMETRIC_MASK = 4,
    PHOTOMETRIC_CMYK = 5,
    PHOTOMETRIC_YCBCR = 6
};

/* What a page's first extra sample is. */
enum { ALPHA_UNSPECIFIED = 0, ALPHA_PREMULTIPLIED = 1, ALPHA_STRAIGHT = 2 };

typedef struct byte_range {
    uint64_t offset, size;
} byte_range;

typedef void range_taker(void *context, const byte_source *source, byte_range range);

struct file_page;

/* A slat is a few rows of a tile that are stored by themselves. Slats are numbered like tiles of
 * their size. Those of a stack lie one below the other in one tile, and are decoded as one stream.
 */
typedef struct slat_stack {
    uint64_t first;
    uint32_t count;
    uint32_t columns; /* the stream's image has at least so many of the tile's */
} slat_stack;

/* Threads may call these side by side. */
typedef struct slat_methods {
    /* Finds a slat, which lies within the file. */
    wpx_status (*locate)(const struct file_page *page, uint64_t slat, byte_range *range,
                         wpx_error *error);
    /* Makes a range of the stack's stream. `file` has the bytes of the page's source. */
    wpx_status (*read)(const struct file_page *page, const byte_source *file, slat_stack stack,
                       size_t offset, size_t size, uint8_t *to, wpx_error *error);
} slat_methods;

typedef struct page_slats {
    const slat_methods *methods; /* NULL if the page has none */
    uint32_t height;             /* it divides the tiles' height */
    uint32_t frame_bytes;        /* what a stack's stream has beyond the bytes of its slats */
} page_slats;

/* A page never changes, and lives as long as its file. The parser has checked that the sizes are
 * not zero, and that no product of them overflows 64 bits.
 *
 * Chunks are numbered by plane, depth, row and column, the last fastest. */
typedef struct file_page {
    const byte_source *source; /* threads may copy from it side by side */
    uint64_t number;           /* the page's place in its file, for messages */

    uint32_t width, height, depth;
    uint32_t planes, samples; /* stored apart, and stored pixel by pixel; one of them is 1 */
    uint32_t chunk_width, chunk_height, chunk_depth; /* a strip is no higher than the page */
    bool tiled;

    wpx_dtype dtype;    /* of the result */
    uint8_t value_bits; /* how many bits of a sample hold its value */
    codec_id codec;
    const char *compression; /* as wpx_info.compression */
    /* Why the pixels cannot be read at all, or NULL. A read then fails with
     * WPX_ERROR_UNSUPPORTED. */
    const char *obstacle;

    /* A decompressed chunk has rows of chunk_width * samples values of `bits` bits, padded to whole
     * bytes. With a codec that gives finished samples these are the dtype's bits (1 for CCITT). */
    uint8_t bits;
    uint8_t predictor; /* 1, 2 or 3 */
    bool big_endian;
    bool reversed_bits; /* each stored byte has its bits in reverse, before decompression */
    /* Set if pixels share their chroma and the codec does not undo that. `chroma_steps` says how
     * many do, across and down. */
    bool subsampled;
    uint8_t chroma_steps[2];

    uint16_t photometric, orientation;
    uint16_t extra_samples;
    uint8_t alpha;            /* one of the ALPHA_ values */
    const uint16_t *palette;  /* 3 << value_bits entries, or NULL */
    long double sparse_value; /* fills a chunk whose size is 0 */

    const void *setup; /* the codec's own struct, if it needs more than a chunk's bytes; or NULL */
    /* Set if the page is a file of one image, whose only chunk is the whole file. */
    const struct image_header *image;
    uint8_t sample_flags;   /* those among PARSE_SAMPLES that `image` was parsed with */
    const char *chunk_name; /* "tile" or "strip", for messages; NULL if the file is the chunk */

    uint64_t listed_chunks; /* `locate` refuses chunks from this number on */
    /* Finds `count` chunks from number `first` on, as the file gives them: they may lie past its
     * end. A sparse chunk has the size 0. Threads may call this side by side. */
    wpx_status (*locate)(const struct file_page *page, uint64_t first, size_t count,
                         byte_range *ranges, wpx_error *error);
    /* Set if the chunks are only boxes of one stream, which is the whole source and which `locate`
     * gives for each. It lists the ranges that a box of the page is decoded from. */
    void (*list_ranges)(const struct file_page *page, pixel_box box, range_taker *take,
                        void *context);
    /* If not 0, the page's strips are one uncompressed block at this offset, within the file. That
     * also finds the strips that `locate` refuses. */
    uint64_t block_offset;
    /* Set if the strips could be higher than chunk_height, which a read would notice only in the
     * last one. It decodes the strip with this row once, and fails if they are. Threads may call
     * this side by side. */
    wpx_status (*confirm_height)(const struct file_page *page, uint64_t row, wpx_error *error);
    /* A page with slats has one plane, its codec's streams are images, and its `locate` and
     * `listed_chunks` are not used. */
    page_slats slats;
} file_page;

/* Counts the whole rows that a compressed strip holds, up to the page's chunk_height: 0 if it
 * cannot be decoded. It may change `stored`. Parsers have no decoders, so they are given this
 * function. */
typedef wpx_status row_counter(const file_page *page, uint8_t *stored, size_t size, size_t *rows,
                               wpx_error *error);

/* Returns the photometric interpretation that the samples have once they are decoded. */
uint16_t page_colours(const file_page *page);

/* Whether the samples of two pages of one shape and dtype stand for the same colours. */
bool pages_share_colours(const file_page *a, const file_page *b);

/* Returns where a strip lies in a page that has a block_offset. */
byte_range page_strip_in_block(const file_page *page, uint64_t strip);

static inline uint64_t page_chunk_count(const file_page *page)
{
    return page->planes * divide_up(page->depth, page->chunk_depth) *
           divide_up(page->height, page->chunk_height) * divide_up(page->width, page->chunk_width);
}

/* Returns the fewest rows that can be decoded by themselves. */
static inline uint32_t page_least_rows(const file_page *page)
{
    return page->slats.methods ? page->slats.height : page->chunk_height;
}

/* Returns the number of the slat at this place in a stack. */
static inline uint64_t stack_slat(const file_page *page, slat_stack stack, uint32_t place)
{
    return stack.first + place * divide_up(page->width, page->chunk_width);
}

static inline size_t page_row_bytes(const file_page *page)
{
    return ((size_t)page->chunk_width * page->samples * page->bits + 7) / 8;
}

static inline bool page_decodes_boxes(const file_page *page)
{
    return codec_traits_of[page->codec].decodes_boxes;
}

static inline bool page_gives_samples(const file_page *page)
{
    return codec_traits_of[page->codec].gives_samples;
}

#endif
