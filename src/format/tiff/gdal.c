/* What GDAL reads of a page's bands: GDAL_METADATA, their colours, and the tags of text. */
#include "format/tiff/gdal.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/map.h"
#include "format/tiff/geo_keys.h"
#include "format/tiff/metadata.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"
#include "format/tiff/xml.h"

const text_item text_items[TEXT_ITEM_COUNT] = {
    {269, "TIFFTAG_DOCUMENTNAME"}, {305, "TIFFTAG_SOFTWARE"},     {306, "TIFFTAG_DATETIME"},
    {315, "TIFFTAG_ARTIST"},       {316, "TIFFTAG_HOSTCOMPUTER"}, {33432, "TIFFTAG_COPYRIGHT"},
    {50908, "TIFF_RSID"},          {50909, "GEO_METADATA"}};

const char *implied_meaning(uint16_t photometric, size_t sample)
{
    static const char *const colours[][4] = {
        [PHOTOMETRIC_WHITE_IS_ZERO] = {"gray"},
        [PHOTOMETRIC_BLACK_IS_ZERO] = {"gray"},
        [PHOTOMETRIC_RGB] = {"red", "green", "blue"},
        [PHOTOMETRIC_PALETTE] = {"palette"},
        [PHOTOMETRIC_CMYK] = {"cyan", "magenta", "yellow", "black"},
        [PHOTOMETRIC_YCBCR] = {"ycbcr_y", "ycbcr_cb", "ycbcr_cr"}};
    const char *name =
        photometric < COUNT_OF(colours) && sample < 4 ? colours[photometric][sample] : NULL;
    return name ? name : "undefined";
}

uint16_t alpha_of_meaning(const char *meaning)
{
    return !meaning                                    ? ALPHA_UNSPECIFIED
           : strcasecmp(meaning, "alpha") == 0         ? ALPHA_STRAIGHT
           : strcasecmp(meaning, "premultiplied") == 0 ? ALPHA_PREMULTIPLIED
                                                       : ALPHA_UNSPECIFIED;
}

/* The lists are made when they get their first value. */
typedef struct band_reader {
    const page_record *record;
    file_arena *arena;
    size_t bands, item_count;
    double *scales, *offsets;
    const char **names, **units, **meanings;
    wpx_metadata_item *items;
    bool failed; /* memory has run out */
} band_reader;

static void *take(band_reader *r, size_t count, size_t size)
{
    void *memory = file_arena_take(r->arena, count, size);
    r->failed |= !memory;
    return memory;
}

/* GDAL escapes an item's text once before XML does. */
static char *unescaped(band_reader *r, const char *text)
{
    static const char *const entities[] = {"&&amp;", "<&lt;", ">&gt;", "\"&quot;", "'&apos;"};
    char *copy = take(r, strlen(text) + 1, 1), *to = copy;
    while (copy && *text) {
        size_t i = *text == '&' ? 0 : COUNT_OF(entities);
        while (i < COUNT_OF(entities) && !text_starts(text, entities[i] + 1))
            i++;
        *to++ = *(i < COUNT_OF(entities) ? entities[i] : text);
        text += i < COUNT_OF(entities) ? strlen(entities[i] + 1) : 1;
    }
    return copy;
}

static const char *kept(band_reader *r, const char *text)
{
    char *copy = file_arena_text(r->arena, text, strlen(text));
    r->failed |= !copy;
    return copy;
}

static void add_item(band_reader *r, wpx_metadata_item item)
{
    wpx_metadata_item *items = file_arena_grow(r->arena, r->items, r->item_count, sizeof item);
    r->failed |= !items;
    if (items) {
        r->items = items;
        items[r->item_count++] = item;
    }
}

static void set_text(band_reader *r, const char ***list, size_t band, const char *text)
{
    if (!*list && (*list = (const char **)take(r, r->bands, sizeof **list)))
        for (size_t i = 0; i < r->bands; i++)
            (*list)[i] = "";
    if (*list)
        (*list)[band] = text;
}

static void set_number(band_reader *r, bool is_scale, size_t band, const char *text)
{
    if (!r->scales && (r->scales = take(r, 2 * r->bands, sizeof *r->scales))) {
        r->offsets = r->scales + r->bands;
        for (size_t i = 0; i < r->bands; i++)
            r->scales[i] = 1;
    }
    if (r->scales)
        text_real(text, &(is_scale ? r->scales : r->offsets)[band]);
}

static void set_meaning(band_reader *r, size_t band, char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (strcmp(text, "alpha") != 0 || !alpha_of_meaning(r->meanings[band]))
        r->meanings[band] = text;
}

static void take_item(band_reader *r, const xml_node *node)
{
    const char *name = xml_value(node, "name"), *domain = xml_value(node, "domain");
    const char *role = xml_value(node, "role");
    int64_t band = text_integer(xml_value(node, "sample"), -1);
    /* That domain tells how the pixels are stored. */
    if (!name || !xml_text(node) || band < -1 || band >= (int64_t)r->bands ||
        xml_is(domain, "IMAGE_STRUCTURE"))
        return;
    /* GDAL keeps the white space at a value's end. */
    char *text = unescaped(r, role ? xml_text(node) : node->padded_text);
    role = role && band >= 0 ? role : "";
    if (!text)
        return;
    if (strcasecmp(role, "scale") == 0 || strcasecmp(role, "offset") == 0)
        set_number(r, strcasecmp(role, "scale") == 0, (size_t)band, text);
    else if (strcasecmp(role, "unittype") == 0)
        set_text(r, &r->units, (size_t)band, text);
    else if (strcasecmp(role, "description") == 0)
        set_text(r, &r->names, (size_t)band, text);
    else if (strcasecmp(role, "colorinterp") == 0)
        set_meaning(r, (size_t)band, text);
    else
        add_item(r, (wpx_metadata_item){kept(r, name), text,
                                        domain && *domain ? kept(r, domain) : NULL,
                                        (size_t)(band + 1)});
}

static wpx_status read_xml(band_reader *r, const tiff_entry *entry, wpx_error *error)
{
    const char *text;
    xml_tree tree = {0};
    TRY(entry_keep(r->record->file, entry, r->record->page.number, &text, error));
    wpx_status status = text ? xml_tree_parse(&tree, text, 2, error) : WPX_OK;
    for (const xml_node *node = xml_child(tree.root, "Item"); node; node = xml_next(node))
        take_item(r, node);
    xml_tree_free(&tree);
    return status;
}

static wpx_status read_colours(band_reader *r, wpx_error *error)
{
    const file_page *page = &r->record->page;
    uint64_t *extras = calloc(page->extra_samples + 1U, sizeof *extras);
    size_t count = 0, first = r->bands - page->extra_samples;
    r->meanings = (const char **)take(r, r->bands, sizeof *r->meanings);
    wpx_status status = extras && r->meanings ? record_numbers(r->record, TAG_EXTRA_SAMPLES, extras,
                                                               page->extra_samples, &count, error)
                                              : FAIL_MEMORY(error);
    for (size_t i = 0; status == WPX_OK && i < r->bands; i++) {
        uint64_t extra = i >= first ? extras[i - first] : ALPHA_UNSPECIFIED;
        r->meanings[i] = extra == ALPHA_STRAIGHT        ? "alpha"
                         : extra == ALPHA_PREMULTIPLIED ? "premultiplied"
                                                        : implied_meaning(page_colours(page), i);
    }
    free(extras);
    return status;
}

static wpx_status read_text_items(band_reader *r, const wpx_metadata *metadata, wpx_error *error)
{
    geo_keys keys;
    geo_keys_parse(metadata, &keys);
    if (geo_keys_code(&keys, KEY_RASTER) == PIXEL_IS_POINT)
        add_item(r, (wpx_metadata_item){AREA_OR_POINT, "Point"});
    for (size_t i = 0; i < TEXT_ITEM_COUNT; i++) {
        tiff_entry entry;
        const char *text;
        TRY(record_find(r->record, text_items[i].code, &entry, error));
        TRY(entry_keep(r->record->file, &entry, r->record->page.number, &text, error));
        if (text && *text && entry_bytes(&entry) == entry.count)
            add_item(r, (wpx_metadata_item){text_items[i].name, text});
    }
    return WPX_OK;
}

/* Whether a writer gives samples that are no map's these meanings unasked. */
static bool are_usual(const band_reader *r)
{
    if (r->bands != 3 && r->bands != 4)
        return true;
    return page_colours(&r->record->page) == PHOTOMETRIC_RGB &&
           (r->bands == 3 || alpha_of_meaning(r->meanings[3]) == ALPHA_STRAIGHT);
}

static void give_bands(const band_reader *r, bool is_gdals, wpx_metadata *metadata)
{
    const file_page *page = &r->record->page;
    bool telling =
        r->bands > 1 || strcmp(r->meanings[0], implied_meaning(page_colours(page), 0)) != 0;
    metadata->band_meanings = (is_gdals ? telling : !are_usual(r)) ? r->meanings : NULL;
    metadata->band_units = r->units;
    if (r->scales) {
        metadata->scales = r->scales;
        metadata->offsets = r->offsets;
    }
    if (metadata->band_meanings || metadata->band_units || metadata->scales || r->item_count)
        metadata->band_count = r->bands;
    metadata->channel_names = r->names;
    metadata->channel_name_count = r->names ? r->bands : 0;
    metadata->items = r->items;
    metadata->item_count = r->item_count;
}

wpx_status gdal_metadata(const page_record *record, wpx_metadata *metadata, wpx_error *error)
{
    const file_page *page = &record->page;
    band_reader r = {record, record->file->arena, (size_t)page->planes * page->samples};
    metadata->colormap = page->palette;
    metadata->colormap_count = page->palette ? (size_t)3 << page->value_bits : 0;
    tiff_entry xml;
    TRY(record_find(record, TAG_GDAL_METADATA, &xml, error));
    bool is_gdals = xml.count || metadata_is_map(metadata);
    if (r.bands > UINT16_MAX || (!is_gdals && r.bands != 3 && r.bands != 4))
        return WPX_OK;
    TRY(tiff_spend(record->file, r.bands, page->number, error));
    TRY(read_colours(&r, error));
    if (is_gdals) {
        TRY(read_xml(&r, &xml, error));
        TRY(read_text_items(&r, metadata, error));
    }
    if (r.failed)
        return FAIL_MEMORY(error);
    give_bands(&r, is_gdals, metadata);
    return WPX_OK;
}
