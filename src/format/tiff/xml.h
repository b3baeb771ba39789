/* XML in descriptions, through Expat. */
#ifndef WPX_FORMAT_TIFF_XML_H
#define WPX_FORMAT_TIFF_XML_H

#include <expat.h>

#include "format/file_arena.h"
#include "warpix.h"

/* Runs a parser over a whole text, and stops it at a document that could declare entities. Its
 * handlers get `parser` as their user data, so that may be a struct's first field. */
void xml_feed(XML_Parser *parser, const char *text);

/* Returns the value that Expat's list of attributes has for a name, or NULL. */
const char *xml_attribute(const char **attributes, const char *name);

/* An element. Its name is without a prefix. */
typedef struct xml_node {
    const char *name, **attributes;
    const char *text;        /* of an element without children, or NULL */
    const char *padded_text; /* the same, with the white space at its end */
    struct xml_node *parent, *first, *last, *next;
} xml_node;

/* A document's elements. It starts as zeros. */
typedef struct xml_tree {
    xml_node
        *root; /* NULL if the text is not well-formed, declares entities or is absurdly large */
    file_arena arena;
} xml_tree;

/* Reads the elements down to `depth`, where the root is at 1. The text is UTF-8 or Latin-1,
 * whatever it declares. Call xml_tree_free after a failure too. */
wpx_status xml_tree_parse(xml_tree *tree, const char *text, size_t depth, wpx_error *error);
void xml_tree_free(xml_tree *tree);

/* These four take NULL for a node, and give NULL where there is nothing. */
const xml_node *xml_child(const xml_node *node, const char *name);
/* Returns the next sibling with the same name. */
const xml_node *xml_next(const xml_node *node);
const char *xml_value(const xml_node *node, const char *attribute);
/* Returns the text without the white space around it. */
const char *xml_text(const xml_node *node);

/* Whether what those have found is this text. */
bool xml_is(const char *found, const char *wanted);

#endif
