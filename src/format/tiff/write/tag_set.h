/* The tags of a file that is being written, but for those that say where its chunks lie. */
#ifndef WPX_FORMAT_TIFF_WRITE_TAG_SET_H
#define WPX_FORMAT_TIFF_WRITE_TAG_SET_H

#include "format/draft.h"
#include "format/file_arena.h"
#include "format/tiff/write/plan.h"
#include "format/units.h"

typedef enum field_type {
    FIELD_BYTE = 1,
    FIELD_ASCII = 2,
    FIELD_SHORT = 3,
    FIELD_LONG = 4,
    FIELD_RATIONAL = 5,
    FIELD_UNDEFINED = 7,
    FIELD_DOUBLE = 12,
    FIELD_IFD = 13,
    FIELD_LONG8 = 16,
    FIELD_IFD8 = 18
} field_type;

/* Returns the bytes of one value of a TIFF type, or 0 for a number that is no type. */
size_t field_size(unsigned type);

#define EVERY_LEVEL (-1)

/* Which directories have a tag. */
typedef struct tag_scope {
    int level;
    bool first_page_only;
} tag_scope;

#define ON_EVERY_PAGE ((tag_scope){EVERY_LEVEL, false})
#define ON_FULL_SIZE_PAGES ((tag_scope){0, false})
#define ON_FIRST_PAGE ((tag_scope){0, true})

typedef struct set_tag {
    uint16_t code, type;
    tag_scope scope;
    uint64_t count;
    size_t start;   /* in the set's values */
    bool describes; /* it is one of those that lay out the series */
    uint64_t home;  /* where in the file its values are, once a directory has put them there */
} set_tag;

/* A file's tags. The set holds copies, so that the options need not outlive it. */
typedef struct tag_set {
    draft list; /* of set_tag, by code once it is made */
    draft values;
    bool big; /* whether the options call for BigTIFF */

    /* For an open-ended plan: what the descriptions are made from, and how many of `values` stay
     * when they are made anew. */
    wpx_metadata metadata;
    wpx_write_options options;
    file_arena arena;
    size_t lasting;
} tag_set;

/* Copies the caller's metadata, which may be NULL, and checks it. Its counts are 0 where it has no
 * values. */
wpx_status take_metadata(const wpx_metadata *theirs, wpx_metadata *ours, wpx_error *error);

/* Collects the tags for a plan. The options' metadata comes from take_metadata. `set` starts as
 * zeros, and is to be freed even after a failure. */
wpx_status tag_set_make(const tiff_plan *plan, const wpx_write_options *options, tag_set *set,
                        wpx_error *error);
/* Makes the descriptions anew, for the same open-ended plan with another length. */
wpx_status tag_set_describe(const tiff_plan *plan, tag_set *set, wpx_error *error);
void tag_set_free(tag_set *set);

static inline set_tag *tag_set_list(const tag_set *set, size_t *count)
{
    *count = set->list.size / sizeof(set_tag);
    return (set_tag *)set->list.bytes;
}

/* ---- For the files that fill it ---- */

/* Adds a tag. Text gets its closing zero if it lacks one. */
void tag_set_add(tag_set *set, tag_scope scope, uint16_t code, uint16_t type, uint64_t count,
                 const void *values);
/* Adds a tag whose values are in a draft, and frees the draft. */
void tag_set_take(tag_set *set, tag_scope scope, uint16_t code, uint16_t type, draft *values);

bool has_custom_tag(const wpx_write_options *options, uint16_t code);

/* Returns the step along the axis, or 0 if it is unknown. `unit` gets NULL if that is unknown. */
double metadata_step(const wpx_metadata *metadata, char axis, const char **unit);

/* Whether a description is one by which readers arrange the pages of some file. */
bool describes_pages(const char *description);
wpx_status check_channel_names(const tiff_plan *plan, const wpx_metadata *metadata,
                               wpx_error *error);

void add_shaped_tags(const tiff_plan *plan, const wpx_metadata *metadata,
                     const wpx_write_options *options, tag_set *set);
wpx_status add_ome_tags(const tiff_plan *plan, const wpx_metadata *metadata, const char *name,
                        tag_set *set, wpx_error *error);
wpx_status add_imagej_tags(const tiff_plan *plan, const wpx_metadata *metadata, tag_set *set,
                           wpx_error *error);

/* A pixel's value stands for the height offset + scale * value. Zeros mean that it does not. */
typedef struct model_heights {
    double scale, offset;
} model_heights;

/* GeoTIFF's pixel scale and tie point, or its matrix. The tags point to `values`. */
typedef struct model_tags {
    size_t count;
    wpx_tag_value tags[2];
    double values[16];
} model_tags;

wpx_status model_tags_make(const wpx_metadata *metadata, model_heights heights, model_tags *model,
                           wpx_error *error);
wpx_status add_geo_tags(const wpx_metadata *metadata, const wpx_write_options *options,
                        tag_set *set, wpx_error *error);
void add_gdal_tags(const tiff_plan *plan, const wpx_metadata *metadata,
                   const wpx_write_options *options, tag_set *set);
/* Whether the channel names become GDAL's descriptions of the bands. */
bool names_are_of_bands(const tiff_plan *plan, const wpx_metadata *metadata);
wpx_status add_resolution_tags(const tiff_plan *plan, const wpx_metadata *metadata,
                               const wpx_write_options *options, tag_set *set, wpx_error *error);

#endif
