/* Tells a TIFF's own text from the descriptions that lay out its series. */
#include <expat.h>
#include <limits.h>

#include "base/error.h"
#include "base/sizes.h"
#include "convert/conversion.h"
#include "format/tiff/file.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

bool is_shape_description(const char *text)
{
    if (text_starts(text, "shape=("))
        return strcmp(text + 7 + strspn(text + 7, "0123456789, "), ")") == 0;
    const char *shape = text[0] == '{' ? json_member(text, "shape") : NULL;
    return shape && *shape == '[';
}

bool has_text_after_nul(const char *text, size_t size)
{
    for (size_t at = size ? strnlen(text, size) : 0; at < size; at++)
        if (text[at] && !strchr(" \r\n", text[at]))
            return true;
    return false;
}

wpx_status find_hidden_text(const page_record *page, bool *found, wpx_error *error)
{
    *found = false;
    /* A picture that is embedded in a description has no directory of its own. */
    if (page->page.source != page->file->source)
        return WPX_OK;
    tiff_directory directory;
    TRY(directory_read(page->file, page->directory, page->page.number, &directory, error));
    *found = directory_find(&directory, TAG_DESCRIPTION, COUNT_OF(page->descriptions)).count > 1;
    for (size_t i = 0; i < COUNT_OF(page->descriptions); i++) {
        tiff_entry entry = directory_find(&directory, TAG_DESCRIPTION, i);
        *found |= has_text_after_nul(page->descriptions[i], entry_bytes(&entry));
    }
    return WPX_OK;
}

/* Whether "key" stands in a list with a space on both sides of each. */
static bool is_listed(const char *list, const char *key, size_t length)
{
    for (const char *at = list; (at = strchr(at, ' ')) && at[1]; at++)
        if (strncmp(at + 1, key, length) == 0 && at[1 + length] == ' ')
            return true;
    return false;
}

typedef struct ome_search {
    size_t wanted, images;
    int depth;
    int64_t bits; /* of a sample */
    bool in_image, in_text, has_more;
    char *text; /* as long as the XML */
    size_t length, capacity;
} ome_search;

/* Whether the new file says what this element and its attributes say. */
static bool is_rewritten(const ome_search *s, const char *name, const char **attributes)
{
    /* NULL stands for any attributes. */
    static const char *const elements[][2] = {
        {"OME", NULL},
        {"Image", " ID Name "},
        {"Pixels", " ID DimensionOrder Type SizeX SizeY SizeZ SizeC SizeT Interleaved BigEndian "
                   "PhysicalSizeX PhysicalSizeXUnit PhysicalSizeY PhysicalSizeYUnit PhysicalSizeZ "
                   "PhysicalSizeZUnit TimeIncrement TimeIncrementUnit "},
        {"Channel", " ID Name SamplesPerPixel "},
        {"TiffData", NULL},
        {"UUID", NULL},
        {"LightPath", NULL},
        {"MetadataOnly", NULL}};
    size_t i = 0;
    while (i < COUNT_OF(elements) && strcmp(name, elements[i][0]) != 0)
        i++;
    if (i == COUNT_OF(elements))
        return false;
    for (; s->in_image && elements[i][1] && *attributes; attributes += 2) {
        bool says_nothing =
            text_starts(attributes[0], "xmlns") || (strcmp(attributes[0], "SignificantBits") == 0 &&
                                                    text_integer(attributes[1], 0) == s->bits);
        if (!says_nothing && !is_listed(elements[i][1], attributes[0], strlen(attributes[0])))
            return false;
    }
    return true;
}

static void on_start(void *user, const char *name, const char **attributes)
{
    ome_search *s = user;
    const char *colon = strrchr(name, ':');
    name = colon ? colon + 1 : name;
    if (++s->depth == 2)
        s->in_image = strcmp(name, "Image") == 0 && s->images++ == s->wanted;
    s->in_text = s->in_image && s->depth == 3 && strcmp(name, "Description") == 0;
    if (!s->in_text && (s->in_image || s->depth == 2))
        s->has_more |= !is_rewritten(s, name, attributes);
}

static void on_end(void *user, const char *name)
{
    (void)name;
    ome_search *s = user;
    s->depth--;
    s->in_text = false;
}

static void on_text(void *user, const char *text, int length)
{
    ome_search *s = user;
    size_t count = s->in_text ? min_size((size_t)length, s->capacity - s->length) : 0;
    memcpy(s->text + s->length, text, count);
    s->length += count;
}

static wpx_status from_ome(conversion *c, const char *xml, const char **text, wpx_error *error)
{
    ome_search s = {.wanted = c->source.series, .capacity = min_size(strlen(xml), INT_MAX)};
    wpx_dtype dtype = c->plan.array.key->dtype;
    s.bits = dtype == WPX_BOOL ? 1 : 8 * (int64_t)wpx_dtype_size(dtype);
    s.text = file_arena_take(&c->arena, s.capacity + 1, 1);
    XML_Parser parser = s.text ? XML_ParserCreate(NULL) : NULL;
    if (!parser)
        return FAIL_MEMORY(error);
    XML_SetUserData(parser, &s);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    s.has_more |= XML_Parse(parser, xml, (int)s.capacity, true) != XML_STATUS_OK;
    XML_ParserFree(parser);
    if (s.has_more)
        conversion_lose(c, "of the OME-XML, only sizes, names and description are kept");
    *text = s.length ? s.text : NULL;
    return WPX_OK;
}

/* Whether the new file says what this line of ImageJ's settings says. `steps` has the sizes that
 * were taken from the settings, or is NULL if they do not matter. */
static bool is_setting_kept(const char *line, const axis_step *steps)
{
    size_t length = strcspn(line, "=\n");
    const char *value = line + length + (line[length] == '=');
    double number = 0;
    if (is_listed(" spacing finterval ", line, length))
        return !steps || !text_real(value, &number) ||
               number == steps[line[0] == 's' ? STEP_Z : STEP_T].size;
    if (is_listed(" unit ", line, length))
        return !steps || steps[STEP_X].size != 0 || text_starts(value, "pixel") ||
               (unsigned char)*value < ' ';
    return is_listed(" ImageJ images channels slices frames hyperstack yunit zunit tunit ", line,
                     length) ||
           text_starts(line, "mode=grayscale") || text_starts(line, "loop=false");
}

static void check_imagej(conversion *c, const tiff_part *part, const char *text)
{
    static const series_facts none;
    const axis_step *steps = part->series  ? part->series->facts.steps
                             : c->in_place ? none.steps
                                           : NULL;
    const char *line = text;
    while (*line && is_setting_kept(line, c->own_sizes ? NULL : steps)) {
        line += strcspn(line, "\n");
        line += strspn(line, "\n");
    }
    if (*line)
        conversion_lose(c, "ImageJ's settings such as %.*s are left out",
                        (int)min_size(strcspn(line, "=\r\n"), 30), line);
}

/* A name and sizes are read only from JSON that lays out the series. */
static bool has_unread_facts(const conversion *c, const tiff_part *part, const char *json)
{
    return (part->series ? strcmp(part->series->kind, "shaped") != 0 : c->in_place) &&
           (json_member(json, "name") || json_member(json, "pixel_size") ||
            json_member(json, "channel_names"));
}

bool is_ome_kind(const conversion *c)
{
    return strcmp(c->described.kind, "ome") == 0 || strcmp(c->described.kind, "mmstack") == 0;
}

wpx_status keep_description(conversion *c, const char **text, wpx_error *error)
{
    wpx_file *file = c->source.file;
    tiff_part part;
    TRY(file_lock(file, error));
    wpx_status status = tiff_find_part(tiff_state_of(file), &c->source, &part, error);
    file_unlock(file);
    TRY(status);
    const page_record *key = tiff_part_first(&part);
    const char *xml = is_ome_kind(c) && *text && ends_as_ome(*text) ? *text : NULL;
    *text = NULL;
    if (xml)
        TRY(from_ome(c, xml, text, error));
    const char *members = NULL;
    for (size_t i = 0, length; i < COUNT_OF(key->descriptions); i++) {
        const char *own = key->descriptions[i];
        if (text_starts(own, "ImageJ=") || text_starts(own, "SCIFIO=")) {
            check_imagej(c, &part, own);
        } else if (is_shape_description(own)) {
            if (own[0] == '{' && shaped_other_member(own, &length))
                members = own;
            if (has_unread_facts(c, &part, own))
                conversion_lose(c, "names and sizes in JSON that does not fit are left out");
        } else if (ends_as_ome(own)) {
            if (!xml && (part.series || c->in_place))
                conversion_lose(c, "OME-XML that does not lay out the series is left out");
        } else if (own[0]) {
            if (!*text)
                *text = own;
            else if (strcmp(*text, own) != 0)
                conversion_lose(c, "a second description is left out");
        }
    }
    /* The writer takes the user's members from this text. */
    if (members && !*text && !c->metadata.description)
        *text = members;
    else if (members)
        conversion_lose(c, "of the JSON description, only shape, axes, sizes and names are kept");
    /* Aperio's description gives the size of a pixel. */
    if (*text && text_starts(*text, "Aperio ") && (c->source.level || !keeps_places(c))) {
        conversion_lose(c, "Aperio's description is left out, as it is of the full slide");
        *text = NULL;
    }
    if (*text && !without_slide_header(*text) && !text_starts(*text, "Aperio"))
        conversion_lose(c, "the scanner's XML is left out, as it lays out the old file");
    *text = without_slide_header(*text);
    return WPX_OK;
}
