/* GDAL_METADATA, which holds what GDAL knows of an image's bands and TIFF has no tags for. */
#include "format/tiff/gdal.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "format/map.h"
#include "format/page.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"
#include "format/tiff/write/tag_set.h"

static void put_attribute(draft *xml, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    draft_print(xml, " %s=\"", name);
    draft_xml(xml, value);
    draft_text(xml, "\"");
}

static void open_item(draft *xml, const wpx_metadata_item *item, const char *role)
{
    draft_text(xml, xml->size ? "<Item" : "<GDALMetadata><Item");
    put_attribute(xml, "name", item->name);
    if (item->band)
        draft_print(xml, " sample=\"%zu\"", item->band - 1);
    put_attribute(xml, "role", role);
    put_attribute(xml, "domain", item->domain);
    draft_text(xml, ">");
}

static void put_item(draft *xml, wpx_metadata_item item, const char *role)
{
    if (!item.value || !*item.value)
        return;
    open_item(xml, &item, role);
    /* GDAL unescapes an item's text once more after parsing. */
    draft once = {0};
    for (const char *at = item.value; *at; at++) {
        const char *entity = *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : NULL;
        draft_add(&once, entity ? entity : at, entity ? strlen(entity) : 1);
    }
    draft_number(&once, 0, 1);
    draft_xml(xml, once.failed ? "" : (const char *)once.bytes);
    draft_text(xml, "</Item>");
    xml->failed |= once.failed;
    free(once.bytes);
}

static void put_number(draft *xml, wpx_metadata_item item, const char *role, double value)
{
    open_item(xml, &item, role);
    draft_real(xml, value);
    draft_text(xml, "</Item>");
}

static void put_values(draft *xml, const wpx_metadata *metadata, size_t i)
{
    double scale = metadata->scales ? metadata->scales[i] : 1;
    double offset = metadata->offsets ? metadata->offsets[i] : 0;
    if (scale != 1 || offset != 0) {
        put_number(xml, (wpx_metadata_item){"OFFSET", .band = i + 1}, "offset", offset);
        put_number(xml, (wpx_metadata_item){"SCALE", .band = i + 1}, "scale", scale);
    }
    if (metadata->band_units)
        put_item(xml, (wpx_metadata_item){"UNITTYPE", metadata->band_units[i], .band = i + 1},
                 "unittype");
}

/* Only a meaning that the standard tags do not give is written. */
static void put_meaning(draft *xml, const tiff_plan *plan, const char *meaning, size_t i)
{
    bool is_extra = i >= plan_bands(plan) - plan->extra_samples;
    uint16_t colours = plan->photometric == PHOTOMETRIC_YCBCR ? PHOTOMETRIC_RGB : plan->photometric;
    if (!meaning || strcasecmp(meaning, implied_meaning(colours, i)) == 0 ||
        strcasecmp(meaning, "palette") == 0 || (is_extra && alpha_of_meaning(meaning)))
        return;
    put_item(xml,
             (wpx_metadata_item){"COLORINTERP", alpha_of_meaning(meaning) ? "Alpha" : meaning,
                                 .band = i + 1},
             "colorinterp");
}

/* Whether an item has a place outside GDAL_METADATA, where this puts it if that is a tag. */
static bool add_elsewhere(const wpx_metadata_item *item, const wpx_write_options *options,
                          tag_set *set, bool written[TEXT_ITEM_COUNT])
{
    if (item->band || item->domain)
        return false;
    for (size_t i = 0; i < TEXT_ITEM_COUNT; i++) {
        uint16_t code = text_items[i].code;
        if (strcmp(item->name, text_items[i].name) != 0)
            continue;
        if (!written[i] && !has_custom_tag(options, code) &&
            !(code == TAG_SOFTWARE && software_claims_layout(item->value)))
            tag_set_add(set, ON_FIRST_PAGE, code, FIELD_ASCII, strlen(item->value), item->value);
        return written[i] = true;
    }
    return strcmp(item->name, AREA_OR_POINT) == 0;
}

/* Returns whether all of them had a band to go to. */
static bool put_items(draft *xml, const wpx_metadata *metadata, size_t bands,
                      const wpx_write_options *options, tag_set *set)
{
    bool written[TEXT_ITEM_COUNT] = {0}, all = true;
    for (size_t i = 0; i < metadata->item_count; i++) {
        const wpx_metadata_item *item = &metadata->items[i];
        all &= item->band <= bands;
        if (item->band <= bands && !add_elsewhere(item, options, set, written))
            put_item(xml, *item, NULL);
    }
    return all;
}

bool names_are_of_bands(const tiff_plan *plan, const wpx_metadata *metadata)
{
    return (plan->kind == WPX_TIFF_COG || metadata_is_map(metadata) || metadata->item_count ||
            metadata->scales || metadata->offsets || metadata->band_units) &&
           plan->pages == 1 && !plan->open_ended &&
           metadata->channel_name_count == plan_bands(plan);
}

void add_gdal_tags(const tiff_plan *plan, const wpx_metadata *metadata,
                   const wpx_write_options *options, tag_set *set)
{
    size_t bands = plan_bands(plan);
    bool fit = !metadata->band_count || metadata->band_count == bands;
    bool has_names = names_are_of_bands(plan, metadata);
    draft xml = {0};
    bool has_all = put_items(&xml, metadata, fit ? bands : 0, options, set);
    for (size_t i = 0; i < bands; i++) {
        if (fit)
            put_values(&xml, metadata, i);
        if (has_names)
            put_item(&xml,
                     (wpx_metadata_item){"DESCRIPTION", metadata->channel_names[i], .band = i + 1},
                     "description");
        if (plan->takes_meanings)
            put_meaning(&xml, plan, metadata->band_meanings[i], i);
    }
    if (!has_all || (!fit && (metadata->scales || metadata->offsets || metadata->band_units)))
        warning_add(options->warning,
                    "the bands' scales, offsets, units and tags are left out, as they are for "
                    "another number of bands than %zu",
                    bands);
    if (xml.size && !has_custom_tag(options, TAG_GDAL_METADATA)) {
        draft_text(&xml, "</GDALMetadata>");
        tag_set_take(set, ON_FIRST_PAGE, TAG_GDAL_METADATA, FIELD_ASCII, &xml);
    }
    set->values.failed |= xml.failed;
    free(xml.bytes);
}
