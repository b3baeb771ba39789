/* Tells a TIFF's own text from the descriptions that lay out its series. */
#include <expat.h>
#include <limits.h>

#include "base/error.h"
#include "base/sizes.h"
#include "convert/conversion.h"
#include "format/tiff/file.h"
#include "format/tiff/text.h"

typedef struct ome_search {
    size_t wanted, images;
    int depth;
    bool in_image, in_text, has_more;
    char *text; /* as long as the XML */
    size_t length, capacity;
} ome_search;

static void on_start(void *user, const char *name, const char **attributes)
{
    static const char *const rewritten[] = {"OME",      "Image", "Pixels",    "Channel",
                                            "TiffData", "UUID",  "LightPath", "MetadataOnly"};
    ome_search *s = user;
    const char *colon = strrchr(name, ':');
    name = colon ? colon + 1 : name;
    if (++s->depth == 2)
        s->in_image = strcmp(name, "Image") == 0 && s->images++ == s->wanted;
    s->in_text = s->in_image && s->depth == 3 && strcmp(name, "Description") == 0;
    bool known = s->in_text;
    for (size_t i = 0; i < COUNT_OF(rewritten); i++)
        known |= strcmp(name, rewritten[i]) == 0;
    s->has_more |= !known && (s->in_image || s->depth == 2);
    for (; s->in_image && strcmp(name, "Channel") == 0 && *attributes; attributes += 2)
        s->has_more |= strcmp(*attributes, "ID") != 0 && strcmp(*attributes, "Name") != 0 &&
                       strcmp(*attributes, "SamplesPerPixel") != 0;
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

/* Whether "key" stands in a list with a space on both sides of each. */
static bool is_listed(const char *list, const char *key, size_t length)
{
    for (const char *at = list; (at = strchr(at, ' ')) && at[1]; at++)
        if (strncmp(at + 1, key, length) == 0 && at[1 + length] == ' ')
            return true;
    return false;
}

static bool imagej_has_more(const char *text)
{
    static const char rewritten[] = " ImageJ images channels slices frames hyperstack loop "
                                    "unit yunit zunit tunit spacing finterval ";
    for (const char *line = text; *line; line += strspn(line, "\n")) {
        if (!is_listed(rewritten, line, strcspn(line, "=\n")) &&
            !text_starts(line, "mode=grayscale"))
            return true;
        line += strcspn(line, "\n");
    }
    return false;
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
    const char *xml = strcmp(c->described.kind, "ome") == 0 ? *text : NULL;
    *text = NULL;
    if (xml)
        TRY(from_ome(c, xml, text, error));
    const char *members = NULL;
    for (size_t i = 0, length; i < COUNT_OF(key->descriptions); i++) {
        const char *own = key->descriptions[i];
        if (text_starts(own, "ImageJ=") || text_starts(own, "SCIFIO=")) {
            if (imagej_has_more(own))
                conversion_lose(c, "of ImageJ's settings, only the axes and sizes are kept");
        } else if (own[0] == '{' && strstr(own, "\"shape\":")) {
            if (shaped_other_member(own, &length))
                members = own;
        } else if (ends_as_ome(own)) {
            if (!xml && (part.series || c->in_place))
                conversion_lose(c, "OME-XML that does not lay out the series is left out");
        } else if (own[0] && !text_starts(own, "shape=")) {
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
    return WPX_OK;
}
