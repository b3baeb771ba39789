#include "format/tiff/ome_xml.h"

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/text.h"
#include "format/tiff/xml.h"

typedef enum element {
    ELEMENT_NONE,
    ELEMENT_OTHER,
    ELEMENT_ROOT,
    ELEMENT_IMAGE,
    ELEMENT_PIXELS,
    ELEMENT_TIFF_DATA,
    ELEMENT_UUID,
    ELEMENT_ANNOTATIONS,
    ELEMENT_MODULO, /* the annotation, and all in it that is not the next */
    ELEMENT_ALONG
} element;

typedef struct xml_reader {
    XML_Parser parser; /* first, for xml_feed */
    ome_document *document;
    file_arena *arena;
    bool out_of_memory;
    element open[8]; /* nothing that matters lies deeper */
    size_t depth;

    ome_image *image, **end;
    int64_t *labels; /* counts those of the open ModuloAlong element */
    ome_modulo *modulo;
    number_map members;
    char uuid[128], file_name[1024]; /* of the open UUID element */
} xml_reader;

/* Passes on what was allocated, and ends the parsing if that failed. */
static void *checked(xml_reader *xml, void *memory)
{
    if (!memory) {
        xml->out_of_memory = true;
        XML_StopParser(xml->parser, XML_FALSE);
    }
    return memory;
}

static const char *keep_attribute(xml_reader *xml, const char **attributes, const char *name,
                                  const char *otherwise)
{
    const char *value = xml_attribute(attributes, name);
    return value ? checked(xml, file_arena_text(xml->arena, value, strlen(value))) : otherwise;
}

static uint64_t id_of(const char **attributes)
{
    const char *id = xml_attribute(attributes, "ID");
    return id ? hash_bytes(id, strlen(id)) : 0;
}

static void start_image(xml_reader *xml, const char **attributes)
{
    ome_image *image = checked(xml, file_arena_take(xml->arena, 1, sizeof *image));
    if (!image)
        return;
    image->document = xml->document;
    image->name = keep_attribute(xml, attributes, "Name", "");
    image->facts.description = xml->document->xml;
    image->samples = 1;
    xml->image = *xml->end = image;
    xml->end = &image->next;
}

static void read_pixels(xml_reader *xml, const char **attributes)
{
    static const char *const sizes[] = {"SizeX", "SizeY", "SizeZ", "SizeC", "SizeT"};
    static const char *const steps[STEP_COUNT][3] = {{"TimeIncrement", "TimeIncrementUnit", "s"},
                                                     {"PhysicalSizeZ", "PhysicalSizeZUnit", "µm"},
                                                     {"PhysicalSizeY", "PhysicalSizeYUnit", "µm"},
                                                     {"PhysicalSizeX", "PhysicalSizeXUnit", "µm"}};
    ome_image *image = xml->image;
    const char *order = xml_attribute(attributes, "DimensionOrder");
    if (order && strlen(order) == OME_AXIS_COUNT)
        memcpy(image->order, order, OME_AXIS_COUNT);
    for (size_t i = 0; i < OME_AXIS_COUNT; i++)
        image->sizes[i] = text_integer(xml_attribute(attributes, sizes[i]), 0);
    for (size_t i = 0; i < STEP_COUNT; i++) {
        axis_step *step = &image->facts.steps[i];
        if (text_real(xml_attribute(attributes, steps[i][0]), &step->size))
            step->unit = keep_attribute(xml, attributes, steps[i][1], steps[i][2]);
    }
}

static void read_channel(xml_reader *xml, const char **attributes)
{
    ome_image *image = xml->image;
    series_facts *facts = &image->facts;
    if (facts->channel_count == 0)
        image->samples = text_integer(xml_attribute(attributes, "SamplesPerPixel"), 1);
    facts->channel_names = checked(xml, file_arena_grow(xml->arena, facts->channel_names,
                                                        facts->channel_count, sizeof(char *)));
    if (!facts->channel_names)
        return;
    const char *name = keep_attribute(xml, attributes, "Name", "");
    image->has_channel_names |= name && *name;
    facts->channel_names[facts->channel_count++] = name;
}

static void read_run(xml_reader *xml, const char **attributes)
{
    ome_image *image = xml->image;
    image->runs = checked(
        xml, file_arena_grow(xml->arena, image->runs, image->run_count, sizeof *image->runs));
    if (!image->runs)
        return;
    const char *page = xml_attribute(attributes, "IFD");
    int64_t count = text_integer(xml_attribute(attributes, "NumPlanes"), page ? 1 : 0);
    image->runs[image->run_count] =
        (ome_run){.first = {[OME_Z] = text_integer(xml_attribute(attributes, "FirstZ"), 0),
                            [OME_C] = text_integer(xml_attribute(attributes, "FirstC"), 0),
                            [OME_T] = text_integer(xml_attribute(attributes, "FirstT"), 0)},
                  .page = text_integer(page, 0),
                  .count = text_integer(xml_attribute(attributes, "PlaneCount"), count),
                  .order = image->run_count};
    image->run_count++;
}

static void start_uuid(xml_reader *xml, const char **attributes)
{
    const char *name = xml_attribute(attributes, "FileName");
    size_t length = name && strlen(name) < sizeof xml->file_name ? strlen(name) : 0;
    memcpy(xml->file_name, length ? name : "", length + 1);
    xml->uuid[0] = '\0';
}

static void end_uuid(xml_reader *xml)
{
    size_t uuid_length = strlen(xml->uuid), name_length = strlen(xml->file_name);
    uint64_t key = hash_bytes(xml->uuid, uuid_length) * 3 + hash_bytes(xml->file_name, name_length);
    void **known = checked(xml, map_place(xml->arena, &xml->members, key));
    if (known && !*known) {
        ome_member *member = checked(xml, file_arena_take(xml->arena, 1, sizeof *member));
        if (!member)
            return;
        member->uuid = checked(xml, file_arena_text(xml->arena, xml->uuid, uuid_length));
        member->name = checked(xml, file_arena_text(xml->arena, xml->file_name, name_length));
        member->next = xml->document->members;
        *known = xml->document->members = member;
    }
    if (known)
        xml->image->runs[xml->image->run_count - 1].member = *known;
}

static void read_reference(xml_reader *xml, const char **attributes)
{
    ome_image *image = xml->image;
    image->annotations = checked(xml, file_arena_grow(xml->arena, image->annotations,
                                                      image->annotation_count, sizeof(uint64_t)));
    if (image->annotations)
        image->annotations[image->annotation_count++] = id_of(attributes);
}

static element start_annotation(xml_reader *xml, const char **attributes)
{
    const char *space = xml_attribute(attributes, "Namespace");
    const char *last = space ? strrchr(space, '/') : NULL;
    if (!last || strcmp(last, "/modulo") != 0)
        return ELEMENT_OTHER;
    void **place = checked(xml, map_place(xml->arena, &xml->document->modulos, id_of(attributes)));
    if (place)
        *place = xml->modulo = checked(xml, file_arena_take(xml->arena, 1, sizeof *xml->modulo));
    return ELEMENT_MODULO;
}

static element start_along(xml_reader *xml, const char *name, const char **attributes)
{
    static const char *const names[] = {"ModuloAlongZ", "ModuloAlongC", "ModuloAlongT"};
    static const char *const types[][2] = {
        {"angle", "A"}, {"phase", "P"}, {"tile", "R"}, {"lifetime", "H"}, {"lambda", "E"}};
    size_t axis = OME_Z;
    while (axis < OME_AXIS_COUNT && strcmp(name, names[axis - OME_Z]) != 0)
        axis++;
    if (axis == OME_AXIS_COUNT)
        return ELEMENT_MODULO;
    const char *type = xml_attribute(attributes, "Type");
    xml->modulo->letters[axis] = 'Q';
    for (size_t i = 0; type && i < COUNT_OF(types); i++)
        if (strcmp(type, types[i][0]) == 0)
            xml->modulo->letters[axis] = types[i][1][0];
    xml->labels = &xml->modulo->lengths[axis];
    double start, end = 0, step = 1;
    if (!text_real(xml_attribute(attributes, "Start"), &start))
        return ELEMENT_ALONG;
    text_real(xml_attribute(attributes, "End"), &end);
    text_real(xml_attribute(attributes, "Step"), &step);
    double steps = step != 0 ? (end - start) / step : -1;
    *xml->labels = steps >= 0 && steps < INT32_MAX ? (int64_t)(steps + 0.5) + 1 : 0;
    return ELEMENT_OTHER;
}

static element start_child(xml_reader *xml, element parent, const char *name,
                           const char **attributes)
{
    if (parent == ELEMENT_NONE) {
        xml->document->uuid = keep_attribute(xml, attributes, "UUID", NULL);
        return ELEMENT_ROOT;
    }
    if (parent == ELEMENT_ROOT && strcmp(name, "Image") == 0) {
        start_image(xml, attributes);
        return ELEMENT_IMAGE;
    }
    if (parent == ELEMENT_IMAGE && strcmp(name, "Pixels") == 0) {
        read_pixels(xml, attributes);
        return ELEMENT_PIXELS;
    }
    if (parent == ELEMENT_PIXELS && strcmp(name, "TiffData") == 0) {
        read_run(xml, attributes);
        return ELEMENT_TIFF_DATA;
    }
    if (parent == ELEMENT_TIFF_DATA && strcmp(name, "UUID") == 0) {
        start_uuid(xml, attributes);
        return ELEMENT_UUID;
    }
    if (parent == ELEMENT_ROOT && strcmp(name, "StructuredAnnotations") == 0)
        return ELEMENT_ANNOTATIONS;
    if (parent == ELEMENT_ANNOTATIONS)
        return start_annotation(xml, attributes);
    if (parent == ELEMENT_MODULO)
        return start_along(xml, name, attributes);
    if (parent == ELEMENT_PIXELS && strcmp(name, "Channel") == 0)
        read_channel(xml, attributes);
    else if (parent == ELEMENT_IMAGE && strcmp(name, "AnnotationRef") == 0)
        read_reference(xml, attributes);
    else if (parent == ELEMENT_ALONG && strcmp(name, "Label") == 0)
        ++*xml->labels;
    return ELEMENT_OTHER;
}

static element innermost(const xml_reader *xml)
{
    return xml->depth < COUNT_OF(xml->open) && !xml->out_of_memory ? xml->open[xml->depth]
                                                                   : ELEMENT_OTHER;
}

static void on_start(void *user, const char *name, const char **attributes)
{
    xml_reader *xml = user;
    const char *colon = strchr(name, ':');
    element child = start_child(xml, innermost(xml), colon ? colon + 1 : name, attributes);
    if (++xml->depth < COUNT_OF(xml->open))
        xml->open[xml->depth] = child;
}

static void on_end(void *user, const char *name)
{
    (void)name;
    xml_reader *xml = user;
    if (innermost(xml) == ELEMENT_UUID)
        end_uuid(xml);
    xml->depth--;
}

static void on_text(void *user, const char *text, int length)
{
    xml_reader *xml = user;
    if (innermost(xml) != ELEMENT_UUID)
        return;
    size_t end = strlen(xml->uuid);
    for (int i = 0; i < length && end + 1 < sizeof xml->uuid; i++)
        if ((unsigned char)text[i] > ' ')
            xml->uuid[end++] = text[i];
    xml->uuid[end] = '\0';
}

static enum XML_Error parse_as(ome_document *document, const char *encoding)
{
    xml_reader xml = {.parser = XML_ParserCreate(encoding),
                      .document = document,
                      .arena = document->catalog->file->arena,
                      .end = &document->images};
    if (!xml.parser)
        return XML_ERROR_NO_MEMORY;
    XML_SetElementHandler(xml.parser, on_start, on_end);
    XML_SetCharacterDataHandler(xml.parser, on_text);
    xml_feed(&xml.parser, document->xml);
    enum XML_Error result = xml.out_of_memory ? XML_ERROR_NO_MEMORY : XML_GetErrorCode(xml.parser);
    XML_ParserFree(xml.parser);
    if (result != XML_ERROR_NONE)
        *document = (ome_document){.catalog = document->catalog, .xml = document->xml};
    return result;
}

wpx_status ome_parse(ome_document *document, wpx_error *error)
{
    enum XML_Error result = parse_as(document, "UTF-8");
    /* Some writers put a Latin-1 "µ" into what they declare as UTF-8. */
    if (result == XML_ERROR_INVALID_TOKEN)
        result = parse_as(document, "ISO-8859-1");
    return result == XML_ERROR_NO_MEMORY ? FAIL_MEMORY(error) : WPX_OK;
}
