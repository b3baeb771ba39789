/* Electron microscopes: the pixel sizes of FEI's and Zeiss' tags, and the frames of EER files. */
#include <math.h>

#include "base/error.h"
#include "format/tiff/metadata.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"
#include "format/units.h"

/* The tags hold a few thousand characters. */
#define LONGEST_TEXT MIB

static wpx_status read_text(const page_record *record, uint16_t code, const char **text,
                            wpx_error *error)
{
    tiff_entry entry;
    TRY(record_find(record, code, &entry, error));
    *text = NULL;
    return entry_bytes(&entry) > LONGEST_TEXT
               ? WPX_OK
               : entry_keep(record->file, &entry, record->page.number, text, error);
}

/* FEI's sizes are in metres. */
static axis_step fei_step(const char *text, const char *key)
{
    double metres = NAN;
    text_real(text_setting(text, '\n', key), &metres);
    return (axis_step){metres > 0 ? metres * 1e6 : NAN, "µm"};
}

/* Zeiss has a line with a setting's key, and then one such as "Width = 27.5 µm". */
static axis_step zeiss_step(const char *text, const char *key)
{
    axis_step step = {NAN};
    const char *line = text;
    while ((line = strstr(line, key)) && !strchr("\r\n", line[strlen(key)]))
        line++;
    if (!line)
        return step;
    line += strlen(key) + strspn(line + strlen(key), "\r\n");
    const char *value = line + strcspn(line, "=\r\n");
    if (*value++ != '=')
        return step;
    value += strspn(value, " ");
    const char *name = value + strspn(value, "0123456789.,eE+- ");
    char unit[16] = "";
    memcpy(unit, name, min_size(strcspn(name, " \r\n"), sizeof unit - 1));
    double metres;
    step.unit = length_unit(unit, &metres);
    if (!(metres > 0 && text_real(value, &step.size) && step.size > 0))
        step.size = NAN;
    return step;
}

static wpx_status find_steps(const page_record *record, axis_step steps[2], wpx_error *error)
{
    const char *text;
    TRY(read_text(record, TAG_FEI_HELIOS, &text, error));
    if (!text)
        TRY(read_text(record, TAG_FEI_SFEG, &text, error));
    if (text) {
        steps[1] = fei_step(text, "PixelWidth");
        steps[0] = fei_step(text, "PixelHeight");
        steps[0] = isnan(steps[0].size) ? steps[1] : steps[0];
        return WPX_OK;
    }
    TRY(read_text(record, TAG_ZEISS_SEM, &text, error));
    if (!text)
        return WPX_OK;
    /* AP_PIXEL_SIZE is not used, since it may be for another resolution than the stored one. */
    steps[1] = zeiss_step(text, "\nAP_IMAGE_PIXEL_SIZE");
    if (isnan(steps[1].size)) {
        steps[1] = zeiss_step(text, "\nAP_WIDTH");
        steps[1].size /= record->page.width;
    }
    steps[0] = steps[1];
    return WPX_OK;
}

wpx_status electron_steps(page_record *record, series_facts *facts, wpx_error *error)
{
    if (!record->electron_steps) {
        axis_step found[2] = {0};
        TRY(find_steps(record, found, error));
        if (!found[1].unit && found[1].size == 0)
            return WPX_OK;
        axis_step *kept = file_arena_take(record->file->arena, 1, sizeof found);
        if (!kept)
            return FAIL_MEMORY(error);
        record->electron_steps = memcpy(kept, found, sizeof found);
    }
    facts->steps[STEP_Y] = record->electron_steps[0];
    facts->steps[STEP_X] = record->electron_steps[1];
    return WPX_OK;
}

/* The frames come first, although an image of their sum may stand before them. */
wpx_status find_eer(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    tiff_file *file = catalog->file;
    bool described = false;
    page_record *key = first;
    if (file->big_tiff)
        TRY(record_text_starts(first, TAG_EER_METADATA, "<metadata>", &described, error));
    if (described && first->page.codec == CODEC_NONE)
        TRY(record_at(file, 1, &key, error));
    if (!described || !key || !record_has_image(key) || strcmp(key->page.compression, "eer") != 0)
        return WPX_OK;
    TRY(tiff_walk(file, UINT64_MAX, error));
    named_shape shape = {0};
    tiff_level level = {.order = PAGES_CHAINED, .first = key->page.number, .step = 1};
    shape_add(&shape, 'I', (int64_t)(file->link_count - level.first));
    shape_add_page(&shape, &key->page);
    return level_shape(&level, &shape, key) ? catalog_add(catalog, "eer", "frames", &level, error)
                                            : WPX_OK;
}
