/* The headers of a stream that is a whole image, be that a file or one of a page's chunks. */
#ifndef WPX_FORMAT_IMAGE_H
#define WPX_FORMAT_IMAGE_H

#include "format/jpeg/header.h"
#include "format/jpeg_2000/stream.h"
#include "format/page.h"
#include "format/png/stream.h"
#include "format/webp/frame.h"

/* What is known of an image whatever its codec. */
typedef struct image_facts {
    codec_id codec;
    const char *compression; /* as wpx_info.compression */
    uint32_t width, height;
    uint32_t samples; /* for each pixel; without alpha, one, three and four are grey, RGB, CMYK */
    wpx_dtype dtype;  /* of the decoded samples */
    uint8_t bits, orientation;
    bool is_chunk;       /* of a container, whose rules for colours and damage then hold */
    bool has_alpha;      /* the last sample is straight alpha */
    bool indexed;        /* the one sample is an index; image_palette has the colours */
    uint8_t varies_with; /* the flags among PARSE_SAMPLES that change this image's samples */
    /* Pillow, as the Loader calls it, gives other values or another shape for these samples. */
    bool unlike_pillow;
    bool inverted;    /* the decoders give four inks inverted, as JPEG files store them */
    bool has_luma;    /* the colours are coded as YCbCr, and the decoders can give Y alone */
    bool progressive; /* decoding keeps coefficients for the whole image */
    bool hybrid;      /* the scheduler has left the entropy-coded data to the CPU's threads */
    /* Set if the data, of `data_bytes`, is too short for the image, whatever it holds. */
    bool too_short;
    size_t data_bytes;
    uint64_t blank_pixels; /* those that the headers declare and no data stands for */

    /* What else a file holds. A JPEG leaves these unset, and src/convert walks its segments. */
    byte_range icc_profile;
    bool icc_is_deflated;
    bool has_exif_or_xmp, has_more_frames;
    bool has_notes; /* text or a resolution */
} image_facts;

/* A parsed image's facts, and what its codec keeps of the headers. The latter is a union so that no
 * image costs an allocation. A codec that keeps nothing has no member. */
typedef struct image_header {
    image_facts facts;
    union {
        jpeg_header jpeg;
        j2k_stream jpeg_2000;
        png_stream png;
        webp_frame webp;
    };
} image_header;

/* How much of a header is used, but for a JPEG's own Huffman tables and its progression. */
#define USUAL_HEADER_BYTES offsetof(image_header, jpeg.own_pairs)

enum {
    PARSE_METADATA = 1,    /* also find the orientation and what else a file holds */
    PARSE_FOR_KERNELS = 2, /* also find all that the kernels need */
    PARSE_CHUNK = 4,       /* the stream is a container's chunk, and not a file */

    /* These flags choose among the samples that a decoder can make of the same pixels. */
    PARSE_COLOURS = 8,     /* grey, RGB or RGBA of whole bytes, which a mode can convert */
    PARSE_ALPHA = 16,      /* with PARSE_COLOURS: RGBA if any pixel can be transparent */
    PARSE_FULL_DEPTH = 32, /* all bits of each sample, also where Pillow keeps only 8 */
    PARSE_SAMPLES = PARSE_COLOURS | PARSE_ALPHA | PARSE_FULL_DEPTH
};

/* Returns the flags for the samples that a read needs. */
static inline unsigned parse_flags_for(const wpx_read_options *options)
{
    return (options->mode != WPX_MODE_DEFAULT ? PARSE_COLOURS : 0) |
           (options->mode == WPX_MODE_RGBA || options->has_background ? PARSE_ALPHA : 0) |
           (options->full_depth ? PARSE_FULL_DEPTH : 0);
}

/* Returns the PALETTE_ENTRIES colours of an `indexed` image, with red in the lowest byte. */
static inline const uint32_t *image_palette(const image_header *header)
{
    return header->png.palette;
}

/* Parses an image's headers. `setup` is that of a chunk's page, or NULL. `wants` is a
 * set of the flags above. */
typedef wpx_status image_parser(byte_source *stream, const void *setup, unsigned wants,
                                image_header *header, wpx_error *error);

/* Parses the headers of one of a page's chunks. */
static inline wpx_status parse_page_image(image_parser *parse, const file_page *page,
                                          byte_source *stream, unsigned wants, image_header *header,
                                          wpx_error *error)
{
    return parse(stream, page->setup, wants | (page->image ? page->sample_flags : PARSE_CHUNK),
                 header, error);
}

#endif
