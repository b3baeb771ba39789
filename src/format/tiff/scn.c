/* Leica SCN: XML lists the images of a slide, and for each the page of every level, channel and
 * focal plane. Its lengths are in nanometres. */
#include <stdlib.h>

#include "base/error.h"
#include "format/tiff/slide.h"
#include "format/tiff/text.h"
#include "format/tiff/xml.h"

/* The depth of a channel. */
#define DEEPEST_ELEMENT 6

enum { LEVEL, CHANNEL, PLANE, COORDINATES };

typedef struct scn_plane {
    int64_t at[COORDINATES];
    page_record *record;
} scn_plane;

static int compare_planes(const void *one, const void *other)
{
    const scn_plane *a = one, *b = other;
    for (size_t i = 0; i < COORDINATES; i++)
        if (a->at[i] != b->at[i])
            return a->at[i] < b->at[i] ? -1 : 1;
    return 0;
}

/* OpenSlide and tifffile go by the page's own size, so rounding and padding must pass. */
static bool has_side(const xml_node *node, const char *name, int64_t side)
{
    int64_t declared = text_integer(xml_value(node, name), side), slack = 1 + side / 8;
    return declared >= side - slack && declared <= side + slack;
}

/* Gives the page that an element names, or NULL if the file has no such page of that size. */
static wpx_status find_page(tiff_file *file, const xml_node *node, page_record **record,
                            wpx_error *error)
{
    int64_t number = text_integer(xml_value(node, "ifd"), -1);
    *record = NULL;
    if (number >= 0)
        TRY(record_at(file, (uint64_t)number, record, error));
    const file_page *page = *record ? &(*record)->page : NULL;
    if (page && (!record_has_image(*record) || !has_side(node, "sizeX", page->width) ||
                 !has_side(node, "sizeY", page->height)))
        *record = NULL;
    return WPX_OK;
}

/* Lists the planes in the order of their levels, channels and depths. */
static wpx_status list_planes(tiff_file *file, const xml_node *node, scn_plane *planes,
                              size_t count, wpx_error *error)
{
    static const char *const names[COORDINATES] = {"r", "c", "z"};
    for (scn_plane *plane = planes; node; node = xml_next(node), plane++) {
        for (size_t i = 0; i < COORDINATES; i++)
            plane->at[i] = text_integer(xml_value(node, names[i]), 0);
        TRY(find_page(file, node, &plane->record, error));
    }
    qsort(planes, count, sizeof *planes, compare_planes);
    return WPX_OK;
}

/* Whether the planes are all channels at all depths, in pages that are alike. */
static bool is_whole_level(const scn_plane *planes, size_t count, size_t depths)
{
    for (size_t i = 0; i < count; i++)
        if (!pages_stack(&planes[i].record->page, &planes->record->page) ||
            planes[i].at[CHANNEL] != (int64_t)(i / depths) ||
            planes[i].at[PLANE] != planes[i % depths].at[PLANE])
            return false;
    return count % depths == 0;
}

/* Counts the planes from the first on that share its coordinates up to `last`. */
static size_t count_alike(const scn_plane *planes, size_t count, size_t last)
{
    size_t alike = 1;
    while (alike < count && memcmp(planes[alike].at, planes->at, (last + 1) * sizeof(int64_t)) == 0)
        alike++;
    return alike;
}

/* Adds nothing if a page is missing. */
static wpx_status add_levels(slide_builder *slide, const scn_plane *planes, size_t count,
                             wpx_error *error)
{
    size_t size = count_alike(planes, count, LEVEL), depths = count_alike(planes, count, CHANNEL);
    page_record **pages =
        (page_record **)file_arena_take(slide->catalog->file->arena, count, sizeof(page_record *));
    if (!pages)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        pages[i] = planes[i].record;
        if (!pages[i])
            return WPX_OK;
    }
    shape_add(&slide->leading, 'C', (int64_t)(size / depths));
    shape_add(&slide->leading, 'Z', (int64_t)depths);
    for (size_t at = 0; at < count; at += size) {
        if (count_alike(planes + at, count - at, LEVEL) != size ||
            !is_whole_level(planes + at, size, depths) ||
            (slide->last && !is_smaller_level(&slide->last->key->page, &pages[at]->page)))
            break;
        TRY(slide_add_level(slide, pages + at, error));
    }
    return WPX_OK;
}

static wpx_status name_channels(tiff_series *series, const xml_node *image, size_t count,
                                wpx_error *error)
{
    file_arena *arena = series->base.key->file->arena;
    const char **names = (const char **)file_arena_take(arena, count, sizeof *names);
    if (!names)
        return FAIL_MEMORY(error);
    const xml_node *node =
        xml_child(xml_child(xml_child(image, "scanSettings"), "channelSettings"), "channel");
    size_t named = 0;
    for (int64_t place = 0; node; node = xml_next(node), place++) {
        uint64_t index = (uint64_t)text_integer(xml_value(node, "index"), place);
        const char *name = xml_value(node, "name");
        if (!name || index >= count || names[index])
            continue;
        names[index] = file_arena_text(arena, name, strlen(name));
        if (!names[index])
            return FAIL_MEMORY(error);
        named++;
    }
    for (size_t i = 0; i < count; i++)
        names[i] = names[i] ? names[i] : "";
    series->facts.channel_names = named ? names : NULL;
    series->facts.channel_count = named ? count : 0;
    return WPX_OK;
}

/* The view's size stands in for resolution tags, which are what OpenSlide reads. */
static wpx_status measure(tiff_series *series, const xml_node *view, wpx_error *error)
{
    static const char *const names[STEP_COUNT] = {
        [STEP_Z] = "spacingZ", [STEP_Y] = "sizeY", [STEP_X] = "sizeX"};
    const file_page *page = &series->base.key->page;
    const double steps[STEP_COUNT] = {
        [STEP_Z] = 1, [STEP_Y] = page->height, [STEP_X] = page->width};
    for (size_t i = STEP_Z; i < STEP_COUNT; i++) {
        double length;
        if (text_real(xml_value(view, names[i]), &length) && length > 0)
            series->facts.steps[i] = (axis_step){length / steps[i] / 1e3, "µm"};
    }
    return microns_from_tags(series, error);
}

/* `fits` becomes false if the file lacks the image's pages. */
static wpx_status add_image(tiff_catalog *catalog, const xml_node *image, file_arena *scratch,
                            bool *fits, wpx_error *error)
{
    const xml_node *first = xml_child(xml_child(image, "pixels"), "dimension");
    size_t count = 0;
    for (const xml_node *node = first; node; node = xml_next(node))
        count++;
    if (count == 0)
        return WPX_OK;
    const char *name = xml_value(image, "name") ? xml_value(image, "name") : "";
    slide_builder slide = {catalog, "scn",
                           file_arena_text(catalog->file->arena, name, strlen(name))};
    scn_plane *planes = file_arena_take(scratch, count, sizeof *planes);
    if (!planes || !slide.name)
        return FAIL_MEMORY(error);
    TRY(list_planes(catalog->file, first, planes, count, error));
    TRY(add_levels(&slide, planes, count, error));
    *fits = slide.series != NULL;
    if (!slide.series)
        return WPX_OK;
    TRY(name_channels(slide.series, image, (size_t)slide.leading.lengths[0], error));
    return measure(slide.series, xml_child(image, "view"), error);
}

static wpx_status add_labels(tiff_catalog *catalog, const xml_node *collection, wpx_error *error)
{
    for (const xml_node *node = xml_child(collection, "supplementalImage"); node;
         node = xml_next(node)) {
        page_record *record = NULL;
        if (xml_is(xml_value(node, "type"), "label"))
            TRY(find_page(catalog->file, node, &record, error));
        if (record)
            TRY(add_picture(catalog, "scn", "Label", record, error));
    }
    return WPX_OK;
}

static wpx_status add_series(tiff_catalog *catalog, xml_tree *tree, wpx_error *error)
{
    const xml_node *first = xml_child(tree->root, "collection");
    bool fits = true;
    for (const xml_node *group = first; group; group = xml_next(group))
        for (const xml_node *image = xml_child(group, "image"); image && fits;
             image = xml_next(image))
            TRY(add_image(catalog, image, &tree->arena, &fits, error));
    /* Other programs copy the description into files with other pages. */
    if (!fits)
        catalog->count = 0;
    for (const xml_node *group = first; group && catalog->count > 0; group = xml_next(group))
        TRY(add_labels(catalog, group, error));
    return WPX_OK;
}

wpx_status find_scn(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    if (!strstr(first->descriptions[0], "</scn>"))
        return WPX_OK;
    xml_tree tree = {0};
    wpx_status status = xml_tree_parse(&tree, first->descriptions[0], DEEPEST_ELEMENT, error);
    if (status == WPX_OK && tree.root && xml_is(tree.root->name, "scn"))
        status = add_series(catalog, &tree, error);
    xml_tree_free(&tree);
    return status;
}
