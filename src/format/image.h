/* The headers of a stream that is a whole image, be that a file or one of a page's chunks. */
#ifndef WPX_FORMAT_IMAGE_H
#define WPX_FORMAT_IMAGE_H

#include "format/jpeg/header.h"
#include "format/page.h"
#include "format/webp/frame.h"

/* What is known of an image whatever its codec. */
typedef struct image_facts {
    codec_id codec;
    const char *compression; /* as wpx_info.compression */
    uint32_t width, height;
    uint32_t samples; /* for each pixel: grey, RGB, RGB and alpha, or CMYK */
    uint8_t bits, orientation;
    bool has_alpha;   /* the fourth sample is straight alpha, and no ink */
    bool inverted;    /* the decoders give four inks inverted, as JPEG files store them */
    bool has_luma;    /* the colours are coded as YCbCr, and the decoders can give Y alone */
    bool progressive; /* decoding keeps coefficients for the whole image */
    /* Set if the data, of `data_bytes`, is too short for the image, whatever it holds. */
    bool too_short;
    size_t data_bytes;

    /* What else a file holds. A JPEG leaves these unset, and src/convert walks its segments. */
    byte_range icc_profile;
    bool has_exif_or_xmp, has_more_frames;
} image_facts;

/* A parsed image's facts, and what its codec keeps of the headers. The latter is a union so that no
 * image costs an allocation. A codec that keeps nothing has no member. */
typedef struct image_header {
    image_facts facts;
    union {
        jpeg_header jpeg;
        webp_frame webp;
    };
} image_header;

/* What a parser is to find beyond the facts that every caller needs. */
enum { PARSE_METADATA = 1, PARSE_FOR_KERNELS = 2 };

/* Parses an image's headers. `setup` is that of the chunk's page, and NULL for a file. `wants` is a
 * set of the flags above. */
typedef wpx_status image_parser(byte_source *stream, const void *setup, unsigned wants,
                                image_header *header, wpx_error *error);

#endif
