/* Philips TIFF: tiled levels that are padded to whole tiles, and XML that has their true scales. A
 * label and a macro image are pages, or JPEG files within the XML. */
#include <math.h>

#include "base/base64.h"
#include "base/error.h"
#include "format/single.h"
#include "format/tiff/slide.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"
#include "format/tiff/xml.h"

/* The depth of a level's attributes. */
#define DEEPEST_ELEMENT 8

static const struct {
    const char *name, *type;
} pictures[] = {{"Label", "LABELIMAGE"}, {"Macro", "MACROIMAGE"}};

static const xml_node *attribute_of(const xml_node *object, const char *name)
{
    const xml_node *node = xml_child(object, "Attribute");
    while (node && !xml_is(xml_value(node, "Name"), name))
        node = xml_next(node);
    return node;
}

static const xml_node *first_item(const xml_node *object, const char *name)
{
    return xml_child(xml_child(attribute_of(object, name), "Array"), "DataObject");
}

static const xml_node *scanned_image(const xml_node *root, const char *type)
{
    const xml_node *image = first_item(root, "PIM_DP_SCANNED_IMAGES");
    while (image && !xml_is(xml_text(attribute_of(image, "PIM_DP_IMAGE_TYPE")), type))
        image = xml_next(image);
    return image;
}

/* Reads the millimetres from row to row and from column to column, as in "0.00025" "0.00025". */
static bool read_spacing(const xml_node *object, double spacing[2])
{
    const char *text = xml_text(attribute_of(object, "DICOM_PIXEL_SPACING"));
    for (size_t i = 0; text && i < 2; i++) {
        text += strspn(text, "\" ");
        if (!text_real(text, &spacing[i]) || !(spacing[i] > 0) || !isfinite(spacing[i]))
            return false;
        text += strcspn(text, "\" ");
    }
    return text != NULL;
}

/* Gives the picture's place in `pictures`, or the count of those for any other page. */
static wpx_status which_picture(const page_record *record, size_t *which, wpx_error *error)
{
    for (*which = 0; *which < COUNT_OF(pictures); ++*which) {
        bool is;
        TRY(record_text_starts(record, TAG_DESCRIPTION, pictures[*which].name, &is, error));
        if (is)
            break;
    }
    return WPX_OK;
}

typedef struct philips_pages {
    page_groups levels; /* one group */
    page_record *pictures[COUNT_OF(pictures)];
} philips_pages;

static wpx_status sort_pages(page_record *record, philips_pages *found, wpx_error *error)
{
    while (record) {
        size_t which;
        TRY(which_picture(record, &which, error));
        if (which < COUNT_OF(pictures))
            found->pictures[which] = record;
        else if (record->page.tiled)
            TRY(page_groups_add(&found->levels, 0, record, error));
        TRY(record_at(record->file, record->page.number + 1, &record, error));
    }
    return WPX_OK;
}

/* Finds each level's scale, which OpenSlide and tifffile round. False if the XML does not describe
 * these pages. */
static bool find_scales(const xml_node *item, const page_group *levels, double *scales)
{
    double full[2], own[2];
    if (!read_spacing(item, full))
        return false;
    for (size_t i = 0; i < levels->count; i++, item = xml_next(item)) {
        if (!read_spacing(item, own))
            return false;
        scales[i] = round((own[0] / full[0] + own[1] / full[1]) / 2);
        if (!isfinite(scales[i]) || (i > 0 && scales[i] <= scales[i - 1]))
            return false;
    }
    return !item;
}

static wpx_status add_levels(slide_builder *slide, const xml_node *image, const page_group *levels,
                             wpx_error *error)
{
    const xml_node *items = first_item(image, "PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE");
    double *scales = file_arena_take(slide->catalog->file->arena, levels->count, sizeof *scales);
    if (!scales)
        return FAIL_MEMORY(error);
    if (!find_scales(items, levels, scales))
        return WPX_OK;
    const file_page *full = &levels->pages[0]->page;
    TRY(slide_add_level(slide, levels->pages, error));
    if (!slide->series)
        return WPX_OK;
    for (size_t i = 1; i < levels->count && is_smaller_level(full, &levels->pages[i]->page); i++) {
        TRY(record_resize(levels->pages[i], (uint32_t)fmax(full->height / scales[i], 1),
                          (uint32_t)fmax(full->width / scales[i], 1), &levels->pages[i], error));
        TRY(slide_add_level(slide, &levels->pages[i], error));
        slide->last->downsample = scales[i];
    }
    double spacing[2];
    if (read_spacing(image, spacing) || read_spacing(items, spacing))
        for (size_t i = 0; i < 2; i++)
            slide->series->facts.steps[STEP_Y + i] = (axis_step){1e3 * spacing[i], "µm"};
    return WPX_OK;
}

/* A page for a JPEG file in memory. It has the tags of the page whose description held the file. */
typedef struct embedded_page {
    page_record record;
    byte_source source;
} embedded_page;

/* As in OpenSlide, a picture that is damaged is left out. */
static wpx_status add_embedded(tiff_catalog *catalog, const page_record *first, const char *name,
                               const char *base64, wpx_error *error)
{
    size_t size = strlen(base64);
    uint8_t *bytes = (uint8_t *)file_arena_text(catalog->file->arena, base64, size);
    embedded_page *own = file_arena_take(catalog->file->arena, 1, sizeof *own);
    if (!bytes || !own)
        return FAIL_MEMORY(error);
    if (base64_decode(bytes, &size, NULL) != WPX_OK)
        return WPX_OK;
    own->source = (byte_source){.data = bytes, .size = size, .descriptor = -1};
    image_header header;
    const image_facts *facts = &header.facts;
    wpx_error fault;
    if (jpeg_parse_image(&own->source, NULL, PARSE_CHUNK, &header, &fault) != WPX_OK)
        return WPX_OK;
    own->record = (page_record){.page = page_of_source(&own->source, facts->height, facts->width,
                                                       facts->samples, facts->dtype),
                                .file = first->file,
                                .directory = first->directory,
                                .texts_known = true,
                                .descriptions = {"", ""}};
    own->record.page.codec = CODEC_JPEG;
    own->record.page.compression = "jpeg";
    size_t count = catalog->count;
    TRY(add_picture(catalog, "philips", name, &own->record, error));
    for (size_t i = STEP_Y; i <= STEP_X && catalog->count > count; i++)
        catalog->series[count]->facts.steps[i].size = NAN;
    return WPX_OK;
}

static wpx_status add_series(tiff_catalog *catalog, page_record *first, const xml_node *root,
                             wpx_error *error)
{
    const xml_node *image = scanned_image(root, "WSI");
    philips_pages found = {0};
    slide_builder slide = {catalog, "philips", "Baseline"};
    if (image)
        TRY(sort_pages(first, &found, error));
    if (found.levels.first)
        TRY(add_levels(&slide, image, found.levels.first, error));
    if (!slide.series)
        return WPX_OK;
    /* The pictures that are pages come first, in the file's order, as in tifffile. */
    bool swapped = found.pictures[0] && found.pictures[1] &&
                   found.pictures[1]->page.number < found.pictures[0]->page.number;
    for (size_t i = 0; i < COUNT_OF(pictures); i++)
        if (found.pictures[i ^ swapped])
            TRY(add_picture(catalog, "philips", pictures[i ^ swapped].name,
                            found.pictures[i ^ swapped], error));
    for (size_t i = 0; i < COUNT_OF(pictures); i++) {
        const char *data =
            xml_text(attribute_of(scanned_image(root, pictures[i].type), "PIM_DP_IMAGE_DATA"));
        if (data && !found.pictures[i])
            TRY(add_embedded(catalog, first, pictures[i].name, data, error));
    }
    return WPX_OK;
}

wpx_status find_philips(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    bool philips = false;
    if (first->page.tiled && first->descriptions[0][0])
        TRY(record_text_starts(first, TAG_SOFTWARE, "Philips", &philips, error));
    if (!philips)
        return WPX_OK;
    xml_tree tree = {0};
    wpx_status status = xml_tree_parse(&tree, first->descriptions[0], DEEPEST_ELEMENT, error);
    if (status == WPX_OK)
        status = add_series(catalog, first, tree.root, error);
    xml_tree_free(&tree);
    return status;
}
