/* tifffile's description of the shape, and the user's own beside it. */
#include <inttypes.h>
#include <string.h>

#include "format/tiff/tags.h"
#include "format/tiff/text.h"
#include "format/tiff/write/tag_set.h"

static bool ends_as_ome(const char *text)
{
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t\r\n", text[length - 1]))
        length--;
    return length >= 4 && strncmp(text + length - 4, "OME>", 4) == 0;
}

/* JSON with other members than these two has something of the user's. */
static bool is_bare_shape(const char *text)
{
    int colons = 0;
    for (const char *at = text; *at; at++)
        colons += *at == ':';
    return text_starts(text, "{\"shape\": [") && colons == 1 + !!json_member(text, "axes");
}

bool describes_pages(const char *description)
{
    return is_bare_shape(description) ||
           (text_starts(description, "ImageJ=") && strchr(description, '\n')) ||
           (text_starts(description, "<?xml") && ends_as_ome(description));
}

/* Readers go by the first description that looks like one of theirs. */
static bool would_mislead(const char *text)
{
    return text_starts(text, "shape=") || (text[0] == '{' && strstr(text, "\"shape\":")) ||
           text_starts(text, "ImageJ=") || text_starts(text, "SCIFIO=") || ends_as_ome(text);
}

/* Whether the page alone gives the array's shape and axes. */
static bool is_plain_page(const tiff_plan *plan)
{
    const char *axes = plan->planes > 1 ? "SYX" : plan->samples > 1 ? "YXS" : "YX";
    return strcmp(plan->axes, axes) == 0 || (plan->planes > 1 && strcmp(plan->axes, "QYX") == 0);
}

static void add_shape(const tiff_plan *plan, int level, tag_set *set)
{
    draft text = {0};
    draft_text(&text, "{\"shape\": [");
    for (int i = 0; i < plan->ndim; i++) {
        int64_t length = i == plan->row_axis       ? plan->levels[level].height
                         : i == plan->row_axis + 1 ? plan->levels[level].width
                                                   : plan->shape[i];
        draft_print(&text, "%s%" PRId64, i ? ", " : "", length);
    }
    draft_print(&text, "], \"axes\": \"%s\"}", plan->axes);
    tag_set_take(set, (tag_scope){level, true}, TAG_DESCRIPTION, FIELD_ASCII, &text);
}

void add_shaped_tags(const tiff_plan *plan, const wpx_metadata *metadata, tag_set *set)
{
    const char *theirs = metadata->description ? metadata->description : "";
    if (describes_pages(theirs))
        theirs = "";
    bool second = would_mislead(theirs);
    if (*theirs && !second)
        tag_set_add(set, ON_FIRST_PAGE, TAG_DESCRIPTION, FIELD_ASCII, strlen(theirs), theirs);
    if (plan->kind != WPX_TIFF_COG || !is_plain_page(plan) || second)
        for (int i = 0; i < plan->level_count; i++)
            add_shape(plan, i, set);
    if (second)
        tag_set_add(set, ON_FIRST_PAGE, TAG_DESCRIPTION, FIELD_ASCII, strlen(theirs), theirs);
}
