/* ImageJ's description of a hyperstack, and its labels. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "format/page.h"
#include "format/tiff/tags.h"
#include "format/tiff/write/tag_set.h"

#define IMAGEJ_MAGIC 0x494a494aU /* "IJIJ" */
#define INFO 0x696e666fU         /* "info" */
#define LABELS 0x6c61626cU       /* "labl" */

static void put_unit(draft *text, const char *key, const char *unit)
{
    if (!unit)
        return;
    draft_print(text, "%s=", key);
    draft_escaped(text, strcmp(unit, "µm") == 0 ? "um" : unit);
    draft_text(text, "\n");
}

static void put_step(draft *text, const char *key, double step)
{
    if (step == 0)
        return;
    draft_print(text, "%s=", key);
    draft_real(text, step);
    draft_text(text, "\n");
}

static void put_calibration(draft *text, const wpx_metadata *metadata)
{
    const char *across, *down, *deep, *time;
    metadata_step(metadata, 'X', &across);
    metadata_step(metadata, 'Y', &down);
    put_step(text, "spacing", metadata_step(metadata, 'Z', &deep));
    put_step(text, "finterval", metadata_step(metadata, 'T', &time));
    const char *unit = across ? across : down;
    put_unit(text, "unit", unit);
    if (down && strcmp(down, unit) != 0)
        put_unit(text, "yunit", down);
    if (deep && (!unit || strcmp(deep, unit) != 0))
        put_unit(text, "zunit", deep);
    if (time && strcmp(time, "s") != 0)
        put_unit(text, "tunit", time);
}

static void put_item(draft *sizes, draft *data, const char *text)
{
    size_t start = data->size;
    draft_utf16(data, text ? text : "");
    draft_number(sizes, data->size - start, 4);
}

/* The user's description is ImageJ's "info", since a second one would replace the first. */
static void add_items(const tiff_plan *plan, const wpx_metadata *metadata, tag_set *set)
{
    const char *info = metadata->description;
    bool has_info = info && *info;
    size_t names = metadata->channel_name_count;
    if (!has_info && names == 0)
        return;
    size_t labels = plan->labels_once ? names : plan->pages;
    draft sizes = {0}, data = {0};
    draft_number(&data, IMAGEJ_MAGIC, 4);
    if (has_info)
        draft_add(&data, (uint32_t[]){INFO, 1}, 8);
    if (names)
        draft_add(&data, (uint32_t[]){LABELS, (uint32_t)labels}, 8);
    draft_number(&sizes, data.size, 4);
    if (has_info)
        put_item(&sizes, &data, info);
    for (size_t page = 0; names && page < labels; page++)
        put_item(&sizes, &data, metadata->channel_names[page % names]);
    tag_set_take(set, ON_FIRST_PAGE, TAG_IMAGEJ_SIZES, FIELD_LONG, &sizes);
    tag_set_take(set, ON_FIRST_PAGE, TAG_IMAGEJ_DATA, FIELD_BYTE, &data);
}

wpx_status add_imagej_tags(const tiff_plan *plan, const wpx_metadata *metadata, tag_set *set,
                           wpx_error *error)
{
    static const char *const keys[] = {"channels", "slices", "frames"};
    TRY(check_channel_names(plan, metadata, error));
    draft text = {0};
    draft_print(&text, "ImageJ=1.11a\nimages=%zu\n", plan->pages);
    for (int i = 0; i < 3; i++)
        if (plan_length(plan, "CZT"[i]) > 1)
            draft_print(&text, "%s=%" PRId64 "\n", keys[i], plan_length(plan, "CZT"[i]));
    if (plan->photometric != PHOTOMETRIC_PALETTE)
        draft_text(&text,
                   plan->samples > 1 ? "hyperstack=true\n" : "hyperstack=true\nmode=grayscale\n");
    put_calibration(&text, metadata);
    tag_set_take(set, ON_FIRST_PAGE, TAG_DESCRIPTION, FIELD_ASCII, &text);
    add_items(plan, metadata, set);
    return WPX_OK;
}
