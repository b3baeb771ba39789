/* A chunk whose stream is an image. */
#include <string.h>

#include "base/view.h"
#include "cpu/chunks/decoders.h"

static void invert_inks(const cpu_chunk *chunk, const image_facts *facts)
{
    size_t count = chunk->columns * facts->samples;
    unsigned most = (1U << facts->bits) - 1;
    for (size_t row = 0; row < chunk->rows; row++) {
        uint8_t *samples = chunk->output + row * page_row_bytes(chunk->page);
        if (facts->bits > 8)
            for (size_t i = 0; i < count; i++)
                ((uint16_t *)samples)[i] ^= most;
        else
            for (size_t i = 0; i < count; i++)
                samples[i] ^= most;
    }
}

/* Each row starts with its luma. This makes grey pixels of that, from the row's end backwards. */
static void repeat_luma(const cpu_chunk *chunk)
{
    size_t size = dtype_size(chunk->page->dtype), samples = chunk->page->samples;
    for (size_t row = 0; row < chunk->rows; row++) {
        uint8_t *start = chunk->output + row * page_row_bytes(chunk->page);
        for (size_t i = chunk->columns * samples; i-- > 1;)
            memcpy(start + i * size, start + i / samples * size, size);
    }
}

wpx_status decode_image_chunk(const image_decoder *decoder, const cpu_chunk *chunk,
                              wpx_error *error)
{
    const file_page *page = chunk->page;
    byte_source source = {.data = chunk->input, .size = chunk->input_bytes, .descriptor = -1};
    image_header header;
    const image_facts *facts = &header.facts;
    TRY(parse_page_image(decoder->parse, page, &source, 0, &header, error));
    TRY(cpu_image_check(decoder, &header, error));
    if (!page->list_ranges)
        TRY(check_image_size(chunk, facts->width, facts->height, error));
    if (facts->has_luma && facts->samples != page->samples)
        return FAIL(error, WPX_ERROR_CORRUPT, "its %s has %u samples, but should have %u",
                    codec_traits_of[facts->codec].title, facts->samples, page->samples);
    bool luma = chunk->luma && facts->has_luma;
    uint32_t left = page->slats.methods ? chunk->box.left : 0;
    pixel_box box = {0, left, (uint32_t)chunk->rows, facts->width - left};
    if (box.left > 0)
        box = cpu_image_widen(decoder, &header, box);
    size_t room = page->slats.methods ? chunk->rows : page->chunk_height;
    image_stream stream = {.data = chunk->input,
                           .size = chunk->input_bytes,
                           .setup = page->setup,
                           .header = &header,
                           .box = page->list_ranges ? chunk->box : box,
                           .spare_rows = (uint32_t)(room - min_size(chunk->rows, room)),
                           .samples = luma ? 1 : page->samples,
                           .dtype = page->dtype,
                           .salvage = chunk->salvage,
                           .strict = chunk->strict,
                           .max_scans = chunk->max_scans};
    uint8_t *first = chunk->output + (size_t)box.left * page->samples * dtype_size(page->dtype);
    TRY(cpu_image_decode(decoder, &stream, (sample_rows){first, page_row_bytes(page)}, error));
    if (facts->inverted)
        invert_inks(chunk, facts);
    if (luma)
        repeat_luma(chunk);
    return WPX_OK;
}
