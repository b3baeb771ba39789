/* The codecs, and what parsers and plans need to know of each. run/codecs.c has their decoders. */
#ifndef WPX_FORMAT_CODEC_H
#define WPX_FORMAT_CODEC_H

#include <stdbool.h>
#include <stdint.h>

/* The order means nothing. TIFF's compression numbers that mean the same are one codec. */
typedef enum codec_id {
    CODEC_NONE,
    CODEC_PACKBITS,
    CODEC_LZW,
    CODEC_DEFLATE,
    CODEC_ZSTD,
    CODEC_LZMA,
    CODEC_JPEG,
    CODEC_OLD_JPEG,
    CODEC_JPEG_2000,
    CODEC_PNG,
    CODEC_WEBP,
    CODEC_LERC,
    CODEC_CCITT,
    CODEC_UNKNOWN, /* only the caller may have a decoder for it */
    CODEC_COUNT
} codec_id;

/* The `setup` of a page whose codec is unknown. */
typedef struct unknown_setup {
    uint16_t compression, parameters[3]; /* as in wpx_foreign_chunk */
    const char *refusal;                 /* for when the caller lacks it too */
} unknown_setup;

typedef struct codec_traits {
    const char *title; /* for messages */
    /* The decoder gives finished samples, in this machine's byte order and without a predictor.
     * Other decoders give back the bytes that the writer compressed. */
    bool gives_samples;
    bool knows_colours; /* the stream says how its colours are coded, and YCbCr comes out as RGB */
    bool may_have_luma; /* mode Y takes the luma that the stream holds, and not grey from RGB */
    /* Any box of an image can be decoded by itself, and the kernels write its rows themselves. Such
     * images are always read as slices. */
    bool decodes_boxes;
    bool checksummed; /* the stream ends in a checksum of all its output */
    /* An earlier release left this codec's files to the caller's decoder, which is still asked
     * first. */
    bool other_first;
} codec_traits;

extern const codec_traits codec_traits_of[CODEC_COUNT];

#endif
