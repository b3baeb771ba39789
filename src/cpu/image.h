/* What a library offers for a codec whose stream is an image, be that a file or a chunk. */
#ifndef WPX_CPU_IMAGE_H
#define WPX_CPU_IMAGE_H

#include "format/image.h"

/* Rows of samples, pixel by pixel. */
typedef struct sample_rows {
    uint8_t *data;
    size_t pitch;
} sample_rows;

/* A parsed image in memory, and what is wanted of it. */
typedef struct image_stream {
    const uint8_t *data;
    size_t size;
    const void *setup; /* the setup with which the stream was parsed */
    const image_header *header;

    /* The pixels to write. A box that is not the image's top rows has been through `widen`. */
    pixel_box box;
    uint32_t spare_rows; /* the output has room for so many more, which the decoder may write */
    /* The samples wanted for each pixel. Fewer than the image has means its luma alone, or its
     * colours without alpha. A decoder refuses a count or a dtype that it cannot give. */
    uint32_t samples;
    wpx_dtype dtype;

    bool salvage, strict; /* as in wpx_read_options */
    uint32_t max_scans;
} image_stream;

/* Does the serial part of decoding on the thread pool, and leaves at `to` what the codec's kernels
 * make pixels of. The stream begins at `base` in the source. Damage is passed on to the kernels. */
typedef wpx_status entropy_decoder(const image_header *header, const byte_source *source,
                                   size_t base, uint8_t *to, wpx_error *error);

typedef struct image_decoder {
    image_parser *parse;
    /* Refuses an image that the linked library cannot decode. NULL if it decodes all. */
    wpx_status (*check)(const image_header *header, wpx_error *error);
    /* Grows a box to one that the library can decode by itself. NULL means the whole image. */
    void (*widen)(const image_header *header, pixel_box *box);
    /* Decodes the stream's box into `to`. On success, error->status becomes WPX_ERROR_CORRUPT if
     * damage was tolerated. */
    wpx_status (*decode)(const image_stream *stream, sample_rows to, wpx_error *error);
} image_decoder;

wpx_status cpu_image_check(const image_decoder *decoder, const image_header *header,
                           wpx_error *error);
pixel_box cpu_image_widen(const image_decoder *decoder, const image_header *header, pixel_box box);
/* Decodes the stream's box into `to`. On success, error->status is WPX_ERROR_CORRUPT if damage was
 * tolerated, and otherwise WPX_OK. */
wpx_status cpu_image_decode(const image_decoder *decoder, const image_stream *stream,
                            sample_rows to, wpx_error *error);

#endif
