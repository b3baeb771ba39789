/* A strip or tile that is a JPEG, less the tables that its page holds. */
#include "cpu/jpeg.h"

#include "cpu/chunks/codecs.h"

static void invert_inks(const cpu_chunk *chunk, const jpeg_header *header)
{
    size_t count = chunk->columns * header->component_count;
    unsigned most = (1U << header->bits) - 1;
    for (size_t row = 0; row < chunk->rows; row++) {
        uint8_t *samples = chunk->output + row * page_row_bytes(chunk->page);
        if (header->bits > 8)
            for (size_t i = 0; i < count; i++)
                ((uint16_t *)samples)[i] ^= most;
        else
            for (size_t i = 0; i < count; i++)
                samples[i] ^= most;
    }
}

static jpeg_colour colour_for(const tiff_page *page, const jpeg_header *header)
{
    if (page->whole_jpeg)
        return header->colour;
    /* libjpeg-turbo converts no lossless colours, and tifffile then returns them as stored. */
    if (header->process == JPEG_LOSSLESS)
        return JPEG_PLAIN;
    return page->codec == CODEC_OLD_JPEG ? header->colour : page_jpeg_colour(page, header);
}

static wpx_status check_header(const cpu_chunk *chunk, const jpeg_header *header, wpx_error *error)
{
    const tiff_page *page = chunk->page;
    TRY(cpu_jpeg_check(header, error));
    if (header->component_count != page->samples || round_up(header->bits, 8) != page->bits)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "its JPEG has %u samples of %u bits, but should have %u of %u",
                    header->component_count, header->bits, page->samples, page->value_bits);
    return check_image_size(chunk, header->width, header->height, error);
}

wpx_status decode_jpeg(const cpu_chunk *chunk, wpx_error *error)
{
    const tiff_page *page = chunk->page;
    if (chunk->input_bytes < 2 || chunk->input[0] != 0xff || chunk->input[1] != 0xd8)
        return FAIL(error, WPX_ERROR_CORRUPT, "its JPEG is damaged: it has no start marker");
    byte_source source = {.data = chunk->input, .size = chunk->input_bytes, .descriptor = -1};
    jpeg_header header;
    TRY(jpeg_parse_after_tables(&source, page->jpeg_tables, page->jpeg_tables_size, 0, &header,
                                error));
    TRY(check_header(chunk, &header, error));
    jpeg_stream stream = {.data = chunk->input,
                          .size = chunk->input_bytes,
                          .tables = page->jpeg_tables,
                          .tables_size = page->jpeg_tables_size,
                          .header = &header,
                          .colour = colour_for(page, &header),
                          .rows = (uint32_t)chunk->rows,
                          .tolerance =
                              jpeg_tolerance_of(chunk->salvage, chunk->strict, !page->whole_jpeg),
                          .max_scans = chunk->max_scans};
    TRY(cpu_jpeg_decode_stream(&stream, (sample_rows){chunk->output, page_row_bytes(page)}, error));
    if (page->whole_jpeg && header.component_count == 4)
        invert_inks(chunk, &header);
    return WPX_OK;
}
