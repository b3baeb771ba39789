#include "format/tiff/xml.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/draft.h"

/* An element takes some 30 times the memory of its shortest text. */
#define MOST_ELEMENTS ((size_t)1 << 18)
#define SPACES " \t\r\n"

/* Entities can only be declared in a document type's internal subset. */
static void on_doctype(void *user, const char *name, const char *system, const char *public,
                       int has_subset)
{
    (void)name;
    (void)system;
    (void)public;
    if (has_subset)
        XML_StopParser(*(XML_Parser *)user, XML_FALSE);
}

void xml_feed(XML_Parser *parser, const char *text)
{
    XML_SetUserData(*parser, (void *)parser);
    XML_SetStartDoctypeDeclHandler(*parser, on_doctype);
    text += strspn(text, SPACES);
    enum XML_Status status = XML_STATUS_OK;
    for (size_t left = strlen(text); left > 0 && status == XML_STATUS_OK;) {
        size_t size = min_size(left, 16 * MIB);
        left -= size;
        status = XML_Parse(*parser, text, (int)size, left == 0);
        text += size;
    }
}

const char *xml_attribute(const char **attributes, const char *name)
{
    for (; attributes[0]; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return NULL;
}

typedef struct tree_builder {
    XML_Parser parser; /* first, for xml_feed */
    xml_tree *tree;
    xml_node *open;
    draft text; /* since the last start of an element */
    size_t depth, most_depth, count;
    bool stopped, out_of_memory;
} tree_builder;

static void stop(tree_builder *builder, bool out_of_memory)
{
    builder->stopped = true;
    builder->out_of_memory = out_of_memory;
    XML_StopParser(builder->parser, XML_FALSE);
}

/* Makes a node with its strings behind it. */
static xml_node *make_node(file_arena *arena, const char *name, const char **attributes)
{
    size_t count = 0, bytes = strlen(name) + 1;
    for (; attributes[count]; count++)
        bytes += strlen(attributes[count]) + 1;
    xml_node *node = file_arena_take(arena, 1, sizeof *node + (count + 1) * sizeof(char *) + bytes);
    if (!node)
        return NULL;
    node->attributes = (const char **)(node + 1);
    char *to = (char *)(node->attributes + count + 1);
    for (size_t i = 0; i <= count; i++) {
        *(i < count ? &node->attributes[i] : &node->name) = to;
        to = stpcpy(to, i < count ? attributes[i] : name) + 1;
    }
    return node;
}

static void on_start(void *user, const char *name, const char **attributes)
{
    tree_builder *builder = user;
    if (++builder->depth > builder->most_depth || builder->stopped)
        return;
    const char *colon = strchr(name, ':');
    xml_node *parent = builder->open;
    xml_node *node = make_node(&builder->tree->arena, colon ? colon + 1 : name, attributes);
    if (!node || ++builder->count > MOST_ELEMENTS) {
        stop(builder, !node);
        return;
    }
    *(!parent ? &builder->tree->root : parent->last ? &parent->last->next : &parent->first) = node;
    if (parent)
        parent->last = node;
    node->parent = parent;
    builder->open = node;
    builder->text.size = 0;
}

static void on_text(void *user, const char *text, int length)
{
    tree_builder *builder = user;
    if (builder->depth <= builder->most_depth && builder->open && !builder->open->first)
        draft_add(&builder->text, text, (size_t)length);
}

static void on_end(void *user, const char *name)
{
    (void)name;
    tree_builder *builder = user;
    if (builder->depth-- > builder->most_depth || builder->stopped)
        return;
    xml_node *node = builder->open;
    builder->open = node->parent;
    const char *text = (const char *)builder->text.bytes;
    size_t size = node->first ? 0 : builder->text.size;
    for (; size > 0 && strchr(SPACES, *text); size--)
        text++;
    size_t padded = size;
    while (size > 0 && strchr(SPACES, text[size - 1]))
        size--;
    file_arena *arena = &builder->tree->arena;
    if (size > 0)
        node->text = file_arena_text(arena, text, size);
    node->padded_text = padded > size ? file_arena_text(arena, text, padded) : node->text;
    if (builder->text.failed || (size > 0 && !(node->text && node->padded_text)))
        stop(builder, true);
}

static enum XML_Error parse_as(xml_tree *tree, const char *text, size_t depth, const char *encoding)
{
    tree_builder builder = {
        .parser = XML_ParserCreate(encoding), .tree = tree, .most_depth = depth};
    if (!builder.parser)
        return XML_ERROR_NO_MEMORY;
    XML_SetElementHandler(builder.parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder.parser, on_text);
    xml_feed(&builder.parser, text);
    enum XML_Error result =
        builder.out_of_memory ? XML_ERROR_NO_MEMORY : XML_GetErrorCode(builder.parser);
    XML_ParserFree(builder.parser);
    free(builder.text.bytes);
    if (result != XML_ERROR_NONE)
        xml_tree_free(tree);
    return result;
}

wpx_status xml_tree_parse(xml_tree *tree, const char *text, size_t depth, wpx_error *error)
{
    enum XML_Error result = parse_as(tree, text, depth, "UTF-8");
    if (result == XML_ERROR_INVALID_TOKEN)
        result = parse_as(tree, text, depth, "ISO-8859-1");
    return result == XML_ERROR_NO_MEMORY ? FAIL_MEMORY(error) : WPX_OK;
}

void xml_tree_free(xml_tree *tree)
{
    file_arena_free(&tree->arena);
    tree->root = NULL;
}

static const xml_node *first_named(const xml_node *node, const char *name)
{
    while (node && strcmp(node->name, name) != 0)
        node = node->next;
    return node;
}

const xml_node *xml_child(const xml_node *node, const char *name)
{
    return node ? first_named(node->first, name) : NULL;
}

const xml_node *xml_next(const xml_node *node)
{
    return node ? first_named(node->next, node->name) : NULL;
}

const char *xml_value(const xml_node *node, const char *attribute)
{
    return node ? xml_attribute(node->attributes, attribute) : NULL;
}

const char *xml_text(const xml_node *node)
{
    return node ? node->text : NULL;
}

bool xml_is(const char *found, const char *wanted)
{
    return found && strcmp(found, wanted) == 0;
}
