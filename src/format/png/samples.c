#include "format/png/samples.h"

static uint8_t sample_count(const png_form *form, stored_colours stored, unsigned wants)
{
    uint8_t count = form->stored_samples;
    if (wants & PARSE_ALPHA && (stored.transparent || count == 2))
        return 4;
    if (wants & PARSE_COLOURS)
        return stored.indexed ? 3 : count == 2 ? 1 : count;
    /* Pillow has no mode for 16-bit grey with alpha, and opens that as RGBA. */
    return count == 2 && form->depth == 16 && !(wants & PARSE_FULL_DEPTH) ? 4 : count;
}

void png_choose_samples(stored_colours stored, unsigned wants, png_form *form, image_facts *facts)
{
    uint8_t depth = form->depth, count = form->stored_samples;
    bool colours = wants & PARSE_COLOURS, deep = depth == 16;
    bool one_bit = depth == 1 && !stored.indexed, boolean = one_bit && !colours;
    form->samples = sample_count(form, stored, wants);
    form->sample_bytes = deep && (count == 1 || wants & PARSE_FULL_DEPTH) ? 2 : 1;
    form->looks_up = stored.indexed && colours;
    form->keyed = stored.transparent && !stored.indexed && wants & PARSE_ALPHA;
    form->factor = depth >= 8 || stored.indexed || boolean ? 1 : 255 / ((1 << depth) - 1);

    facts->samples = form->samples;
    facts->bits = boolean ? 1 : 8 * form->sample_bytes;
    facts->dtype = boolean ? WPX_BOOL : form->sample_bytes == 2 ? WPX_UINT16 : WPX_UINT8;
    facts->has_alpha = form->samples % 2 == 0;
    facts->indexed = stored.indexed && !colours;
    facts->varies_with = (stored.indexed || one_bit || count == 2 ? PARSE_COLOURS : 0) |
                         (stored.transparent || count == 2 ? PARSE_COLOURS | PARSE_ALPHA : 0) |
                         (deep && count > 1 ? PARSE_FULL_DEPTH : 0);
    /* Pillow's convert clips 16-bit grey at 255, and compares only a colour key's low byte. */
    facts->unlike_pillow =
        facts->indexed || boolean || (deep && count == 1 && colours) || (form->keyed && depth != 8);
}
