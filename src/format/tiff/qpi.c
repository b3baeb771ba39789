/* Akoya's, and earlier PerkinElmer's, QPTIFF: a page for each channel, a thumbnail, the channels of
 * each smaller level, and then a macro image and a label. Every page has its own XML. */
#include "base/error.h"
#include "format/tiff/slide.h"
#include "format/tiff/tags.h"
#include "format/tiff/xml.h"

/* Gives the text of a child of the page's root element, kept with the file, or "". */
static wpx_status read_field(page_record *record, const char *name, const char **text,
                             wpx_error *error)
{
    TRY(record_read_texts(record, error));
    xml_tree tree = {0};
    wpx_status status = xml_tree_parse(&tree, record->descriptions[0], 2, error);
    const char *found = xml_text(xml_child(tree.root, name));
    *text = found ? file_arena_text(record->file->arena, found, strlen(found)) : "";
    xml_tree_free(&tree);
    return *text ? status : FAIL_MEMORY(error);
}

/* Gives the name of the picture that a page says it is: NULL for a level, and "" if it is silent.
 */
static wpx_status read_picture_name(page_record *record, const char **name, wpx_error *error)
{
    static const char *const names[][2] = {{"FullResolution", NULL},
                                           {"ReducedResolution", NULL},
                                           {"Thumbnail", "Thumbnail"},
                                           {"Overview", "Macro"},
                                           {"Label", "Label"}};
    const char *type;
    TRY(read_field(record, "ImageType", &type, error));
    *name = "";
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(type, names[i][0]) == 0)
            *name = names[i][1];
    return WPX_OK;
}

/* Lists up to `most` pages like `record`, from that one on. */
static wpx_status list_channels(page_record *record, size_t most, page_group *level,
                                wpx_error *error)
{
    const file_page *key = &record->page;
    page_groups found = {0};
    for (size_t count = 0; count < most && record && pages_stack(&record->page, key); count++) {
        /* A thumbnail is RGB, and may be as large as a small brightfield slide. */
        const char *picture = NULL;
        if (count > 0 && key->samples > 1)
            TRY(read_picture_name(record, &picture, error));
        if (picture && *picture)
            break;
        TRY(page_groups_add(&found, 0, record, error));
        TRY(record_at(record->file, record->page.number + 1, &record, error));
    }
    *level = found.first ? *found.first : (page_group){0};
    return WPX_OK;
}

static wpx_status have_repeats(file_arena *arena, const char **names, size_t count, bool *repeats,
                               wpx_error *error)
{
    number_map seen = {0};
    for (size_t i = 0; i < count; i++) {
        void **place = map_place(arena, &seen, hash_bytes(names[i], strlen(names[i])));
        if (!place)
            return FAIL_MEMORY(error);
        *place = arena;
    }
    *repeats = seen.count < count;
    return WPX_OK;
}

/* A scan in cycles uses the same few filters, and so the same names, for all its biomarkers. */
static wpx_status read_facts(tiff_series *series, wpx_error *error)
{
    const tiff_level *base = &series->base;
    TRY(microns_from_tags(series, error));
    if (base->key->page.samples * base->key->page.planes > 1)
        return WPX_OK;
    file_arena *arena = base->key->file->arena;
    size_t count = (size_t)base->page_count;
    const char **names = (const char **)file_arena_take(arena, count, sizeof *names);
    if (!names)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        TRY(read_field(base->list[i], "Name", &names[i], error));
    bool repeats, named = false;
    TRY(have_repeats(arena, names, count, &repeats, error));
    for (size_t i = 0; i < count; i++) {
        const char *biomarker = "";
        if (repeats || !*names[i])
            TRY(read_field(base->list[i], "Biomarker", &biomarker, error));
        names[i] = *biomarker ? biomarker : names[i];
        named |= *names[i] != '\0';
    }
    series->facts.channel_names = named ? names : NULL;
    series->facts.channel_count = named ? count : 0;
    return WPX_OK;
}

static bool is_half(uint32_t whole, uint32_t part)
{
    return part == whole / 2 || part == (whole + 1) / 2;
}

/* Names a page that does not say what it is by its place, as tifffile does. */
static const char *guess_picture(const slide_builder *slide, const file_page *page)
{
    static const char *const in_order[] = {"Thumbnail", "Macro", "Label"};
    const file_page *last = &slide->last->key->page;
    size_t pictures = slide->catalog->count - 1;
    if (pictures > 0 && is_half(last->width, page->width) && is_half(last->height, page->height))
        return NULL;
    return pictures < COUNT_OF(in_order) ? in_order[pictures] : "";
}

/* Adds the picture or level that starts at a page, and gives the number of its pages. */
static wpx_status add_part(slide_builder *slide, page_record *record, size_t *count,
                           wpx_error *error)
{
    const char *picture;
    TRY(read_picture_name(record, &picture, error));
    if (picture && !*picture)
        picture = guess_picture(slide, &record->page);
    *count = 1;
    if (picture)
        return *picture ? add_picture(slide->catalog, "qpi", picture, record, error) : WPX_OK;
    size_t channels = (size_t)slide->last->page_count;
    page_group level;
    TRY(list_channels(record, channels, &level, error));
    *count = max_size(level.count, 1);
    return level.count == channels && is_smaller_level(&slide->last->key->page, &record->page)
               ? slide_add_level(slide, level.pages, error)
               : WPX_OK;
}

wpx_status find_qpi(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    bool qpi;
    TRY(record_text_starts(first, TAG_SOFTWARE, "PerkinElmer-QPI", &qpi, error));
    page_group full = {0};
    if (qpi)
        TRY(list_channels(first, SIZE_MAX, &full, error));
    if (full.count == 0)
        return WPX_OK;
    slide_builder slide = {catalog, "qpi", "Baseline"};
    shape_add(&slide.leading, 'C', (int64_t)full.count);
    TRY(slide_add_level(&slide, full.pages, error));
    if (!slide.series)
        return WPX_OK;
    slide.series->read_facts = read_facts;
    for (size_t number = full.count, count;; number += count) {
        page_record *record;
        TRY(record_at(catalog->file, number, &record, error));
        if (!record)
            return WPX_OK;
        TRY(add_part(&slide, record, &count, error));
    }
}
