#include "format/jpeg_2000/header.h"

#include "base/error.h"

/* Returns how many bits hold the values of all components, a sign among them if any has one. */
static unsigned common_bits(const j2k_codestream *codestream, bool *is_signed)
{
    unsigned bits[2] = {0, 0};
    for (size_t i = 0; i < codestream->component_count; i++) {
        j2k_component one = codestream->components[i];
        bits[one.is_signed] = (unsigned)max_size(bits[one.is_signed], one.bits);
    }
    *is_signed = bits[true] > 0;
    return (unsigned)max_size(bits[false] + *is_signed, bits[true]);
}

static j2k_colours colours_of(const j2k_boxes *boxes, const j2k_codestream *codestream)
{
    size_t count = codestream->component_count;
    const j2k_component *all = codestream->components;
    j2k_colours colours = boxes->colours;
    for (size_t i = 0; i < min_size(count, MOST_CHANNELS); i++)
        if (colours.order[i] >= count)
            colours = (j2k_colours){.order = {0, 1, 2, 3}};
    /* A bare codestream names no colours, but subsampled chroma gives YCbCr away. */
    colours.ycbcr = (count >= 3 && boxes->colour_space == J2K_SYCC) ||
                    (count == 3 && all[1].across > all[0].across);
    return colours;
}

/* Pillow scales other depths than 8, and has its own ways with the rest. */
static bool is_unlike_pillow(const j2k_boxes *boxes, const j2k_codestream *codestream,
                             j2k_colours colours)
{
    bool unlike = colours.ycbcr || boxes->palette.size > 0 || boxes->colour_space == J2K_CMYK ||
                  codestream->component_count > MOST_CHANNELS || boxes->names_channels;
    for (size_t i = 0; i < codestream->component_count; i++) {
        j2k_component one = codestream->components[i];
        unlike |= one.bits != 8 || one.is_signed || one.across > 1 || one.down > 1;
    }
    return unlike;
}

void j2k_describe(const j2k_boxes *boxes, const j2k_codestream *codestream, image_header *header)
{
    static const wpx_dtype dtypes[][2] = {
        {WPX_UINT8, WPX_INT8}, {WPX_UINT16, WPX_INT16}, {WPX_UINT32, WPX_INT32}};
    bool is_signed;
    unsigned bits = common_bits(codestream, &is_signed);
    uint32_t samples = codestream->component_count;
    j2k_colours colours = colours_of(boxes, codestream);
    /* Where no box says what the channels are, Pillow takes the second or fourth for alpha. */
    bool has_alpha = boxes->names_channels ? boxes->alpha != ALPHA_UNSPECIFIED
                                           : bits == 8 && boxes->colour_space != J2K_CMYK;
    has_alpha &= samples == 2 || samples == 4;
    uint8_t alpha_bits = has_alpha ? codestream->components[colours.order[samples - 1]].bits : 0;
    if (has_alpha && !is_signed && alpha_bits < bits) {
        colours.alpha_bits = alpha_bits;
        colours.image_bits = (uint8_t)bits;
    }
    header->facts = (image_facts){.codec = CODEC_JPEG_2000,
                                  .compression = "jpeg2000",
                                  .width = area_width(codestream->image),
                                  .height = area_height(codestream->image),
                                  .samples = samples,
                                  .dtype = dtypes[(bits > 8) + (bits > 16)][is_signed],
                                  .bits = (uint8_t)bits,
                                  .orientation = 1,
                                  .has_alpha = has_alpha,
                                  .unlike_pillow = is_unlike_pillow(boxes, codestream, colours),
                                  .icc_profile = boxes->icc_profile};
    header->jpeg_2000 = (j2k_stream){boxes->codestream, colours, boxes->palette.size > 0};
}

wpx_status jpeg_2000_parse_image(byte_source *stream, const void *setup, unsigned wants,
                                 image_header *header, wpx_error *error)
{
    j2k_setup given = setup ? *(const j2k_setup *)setup : (j2k_setup){0};
    if (given.level) {
        header->facts = given.level->header.facts;
        header->jpeg_2000 = given.level->header.jpeg_2000;
        return WPX_OK;
    }
    j2k_boxes boxes;
    TRY(j2k_read_boxes(stream, false, &boxes, error));
    file_arena arena = {0};
    j2k_codestream codestream;
    wpx_status status = j2k_read_main_header(stream, boxes.codestream, &arena, &codestream, error);
    if (status == WPX_OK) {
        j2k_describe(&boxes, &codestream, header);
        header->facts.is_chunk = wants & PARSE_CHUNK;
        header->jpeg_2000.colours.ycbcr |= given.ycbcr && codestream.component_count == 3;
    }
    file_arena_free(&arena);
    return status;
}

wpx_status j2k_codestream_of(byte_source *stream, const j2k_stream *parsed, file_arena *arena,
                             j2k_codestream *codestream, wpx_error *error)
{
    if (parsed->level) {
        *codestream = *parsed->level->codestream;
        return WPX_OK;
    }
    TRY(j2k_read_main_header(stream, parsed->codestream, arena, codestream, error));
    return j2k_find_parts(stream, arena, codestream, error);
}
