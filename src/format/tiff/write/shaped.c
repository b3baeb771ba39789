/* tifffile's description of the shape, with what no tag holds, and the user's own beside it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "format/map.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"
#include "format/tiff/write/tag_set.h"

static bool is_ome_document(const char *text)
{
    return text_starts(text, "<?xml") && ends_as_ome(text);
}

bool describes_pages(const char *description)
{
    size_t length;
    return (starts_as_shaped(description) && !shaped_other_member(description, &length)) ||
           (text_starts(description, "ImageJ=") && strchr(description, '\n')) ||
           is_ome_document(description);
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

static void put_string(draft *to, const char *text)
{
    /* Readers take a description with "mibi. in it for another format's. */
    bool misleads = text_starts(text, "mibi.");
    draft_text(to, misleads ? "\"\\u006D" : "\"");
    draft_escaped(to, text + misleads);
    draft_text(to, "\"");
}

/* The resolution tags give X and Y back only in their own units, and `resolution` overrides. */
static bool needs_plane_steps(const wpx_metadata *metadata, const wpx_write_options *options)
{
    const char *across, *down;
    metadata_step(metadata, 'X', &across);
    metadata_step(metadata, 'Y', &down);
    bool in_tags = across && down && strcmp(across, down) == 0 &&
                   (strcmp(across, "inch") == 0 || strcmp(across, "cm") == 0);
    return !in_tags && options->resolution[0] == 0 && options->resolution[1] == 0;
}

static void put_steps(draft *to, const wpx_metadata *metadata, const char *axes, bool units)
{
    size_t count = 0;
    for (; *axes; axes++) {
        const char *unit;
        double step = metadata_step(metadata, *axes, &unit);
        if (step == 0 || (units && !unit))
            continue;
        draft_text(to, count++ ? ", " : units ? ", \"units\": {" : ", \"pixel_size\": {");
        draft_print(to, "\"%c\": ", *axes);
        if (units)
            put_string(to, unit);
        else
            draft_real(to, step);
    }
    draft_text(to, count ? "}" : "");
}

/* Names that fit no axis were those of another array. */
static bool names_fit(const tiff_plan *plan, size_t count)
{
    const char *channels = strchr(plan->axes, 'C');
    if (channels)
        return (size_t)plan->shape[channels - plan->axes] == count;
    return count == 1 || count == (size_t)plan->planes * plan->samples;
}

static void put_facts(draft *to, const tiff_plan *plan, const wpx_metadata *metadata,
                      const wpx_write_options *options)
{
    if (options->name && *options->name) {
        draft_text(to, ", \"name\": ");
        put_string(to, options->name);
    }
    const char *axes = needs_plane_steps(metadata, options) ? "TZYX" : "TZ";
    put_steps(to, metadata, axes, false);
    put_steps(to, metadata, axes, true);
    size_t count = names_fit(plan, metadata->channel_name_count) ? metadata->channel_name_count : 0;
    for (size_t i = 0; i < count; i++) {
        draft_text(to, i ? ", " : ", \"channel_names\": [");
        put_string(to, metadata->channel_names[i] ? metadata->channel_names[i] : "");
    }
    draft_text(to, count ? "]" : "");
}

static void add_shape(const tiff_plan *plan, int level, const draft *facts, tag_set *set)
{
    draft text = {.failed = facts->failed};
    draft_text(&text, "{\"shape\": [");
    for (int i = 0; i < plan->ndim; i++) {
        int64_t length = i == plan->row_axis       ? plan->levels[level].height
                         : i == plan->row_axis + 1 ? plan->levels[level].width
                                                   : plan->shape[i];
        draft_print(&text, "%s%" PRId64, i ? ", " : "", length);
    }
    draft_print(&text, "], \"axes\": \"%s\"", plan->axes);
    draft_add(&text, facts->bytes, level == 0 ? facts->size : 0);
    draft_text(&text, "}");
    tag_set_take(set, (tag_scope){level, true}, TAG_DESCRIPTION, FIELD_ASCII, &text);
}

void add_shaped_tags(const tiff_plan *plan, const wpx_metadata *metadata,
                     const wpx_write_options *options, tag_set *set)
{
    const char *theirs = metadata->description ? metadata->description : "";
    draft facts = {0};
    put_facts(&facts, plan, metadata, options);
    if (!options->description && starts_as_shaped(theirs)) {
        size_t length;
        for (const char *at = theirs; (at = shaped_other_member(at, &length)); at += length) {
            draft_text(&facts, ", ");
            draft_add(&facts, at, length);
        }
        theirs = "";
    }
    /* OME's readers look only at the first description, and tifffile prefers the shape to it. */
    bool second = would_mislead(theirs) && (!is_ome_document(theirs) || plan->kind == WPX_TIFF_COG);
    if (*theirs && !second)
        tag_set_add(set, ON_FIRST_PAGE, TAG_DESCRIPTION, FIELD_ASCII, strlen(theirs), theirs);
    /* GDAL would show the shape as a tag, and tifffile expects no mask band behind one. */
    bool for_gdal = plan->kind == WPX_TIFF_COG || metadata_is_map(metadata) || options->mask ||
                    options->mask_follows;
    if (!for_gdal || !is_plain_page(plan) || second || facts.size || facts.failed)
        for (int i = 0; i < plan->level_count; i++)
            add_shape(plan, i, &facts, set);
    free(facts.bytes);
    if (second)
        tag_set_add(set, ON_FIRST_PAGE, TAG_DESCRIPTION, FIELD_ASCII, strlen(theirs), theirs);
}
