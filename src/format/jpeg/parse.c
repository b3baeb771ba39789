#include "format/jpeg/parse.h"

#include "base/error.h"

bool jpeg_probe(const uint8_t *start, size_t size)
{
    return start[0] == 0xff && (size == 1 || start[1] == 0xd8);
}

/* A file's start marker has been probed, and the parser takes it for granted. */
static wpx_status check_start(byte_source *stream, wpx_error *error)
{
    const uint8_t *bytes;
    size_t size;
    TRY(source_peek(stream, 0, 2, &bytes, &size, error));
    return size >= 2 && jpeg_probe(bytes, size)
               ? WPX_OK
               : FAIL(error, WPX_ERROR_CORRUPT, "its JPEG is damaged: it has no start marker");
}

/* A chunk's colours follow tifffile's rules, while those of a file follow Pillow's. */
static wpx_status parse_chunk(byte_source *stream, const jpeg_setup *setup, unsigned flags,
                              jpeg_header *header, wpx_error *error)
{
    TRY(check_start(stream, error));
    /* The kernels take a progression only with its own Huffman tables, as a file has them. */
    flags &= ~(unsigned)JPEG_READ_PROGRESSION;
    TRY(jpeg_parse_after_tables(stream, setup->tables, setup->tables_size, flags, header, error));
    /* Aperio's tiles are RGB, with nothing in their own headers to say so. libjpeg-turbo converts
     * no lossless colours, and tifffile then returns them as stored. */
    bool plain = (setup->plain_rgb && header->component_count == 3 && !header->jfif) ||
                 header->process == JPEG_LOSSLESS;
    header->colour_overruled = plain && header->colour != JPEG_PLAIN;
    header->colour = plain ? JPEG_PLAIN : header->colour;
    return WPX_OK;
}

wpx_status jpeg_parse_image(byte_source *stream, const void *setup, unsigned wants,
                            image_header *header, wpx_error *error)
{
    jpeg_header *jpeg = &header->jpeg;
    unsigned flags = (wants & PARSE_METADATA ? JPEG_READ_ORIENTATION : 0) |
                     (wants & PARSE_FOR_KERNELS ? JPEG_READ_SCANS | JPEG_READ_PROGRESSION : 0);
    bool is_chunk = wants & PARSE_CHUNK;
    TRY(is_chunk ? parse_chunk(stream, setup ? setup : &(jpeg_setup){0}, flags, jpeg, error)
                 : jpeg_parse(stream, flags, jpeg, error));
    header->facts = (image_facts){.codec = CODEC_JPEG,
                                  .compression = jpeg_process_name(jpeg),
                                  .width = jpeg->width,
                                  .height = jpeg->height,
                                  .samples = jpeg->component_count,
                                  .dtype = jpeg->bits > 8 ? WPX_UINT16 : WPX_UINT8,
                                  .bits = jpeg->bits,
                                  .orientation = jpeg->orientation,
                                  .is_chunk = is_chunk,
                                  .inverted = !is_chunk && jpeg->component_count == 4,
                                  .has_luma = jpeg->colour == JPEG_YCBCR,
                                  .progressive = jpeg->process == JPEG_PROGRESSIVE,
                                  .too_short = jpeg->too_short,
                                  .data_bytes = jpeg->scans[0].size};
    return WPX_OK;
}
