/* The state of one wpx_convert. */
#ifndef WPX_CONVERT_CONVERSION_H
#define WPX_CONVERT_CONVERSION_H

#include "format/file_arena.h"
#include "format/map.h"
#include "format/tiff/record.h"
#include "format/tiff/write/tag_set.h"
#include "plan/slice.h"

typedef struct conversion {
    wpx_source source; /* with its open file */
    wpx_read_options reading;
    wpx_write_options writing;
    wpx_description described;

    /* What one read of the whole source would give. */
    read_request request;
    slice plan;
    wpx_view whole; /* without data */
    char axes[WPX_MAX_DIMS + 1];
    int planned[WPX_MAX_DIMS]; /* each axis's place in `plan` */

    /* The memory that `writing` points to. */
    wpx_metadata metadata;
    file_arena arena;

    /* ImageJ's two tags, where they hold for the result too. `writing.tags` has room for them. */
    bool has_imagej_items;
    wpx_tag_value imagej_items[2];

    double density[2]; /* the source's pixels to an unknown unit, across and down; or zeros */
    model_tags model;  /* where there are heights, these stand for the metadata's transform */

    /* The caller has given these. */
    bool own_crs, own_names, own_sizes, own_transform, own_bands;

    /* The reading of the source's mask band, if the new file is to have it; and whether this is
     * that reading. */
    struct conversion *mask;
    bool is_mask_band;

    bool has_more_pictures; /* the source has others after its first */
    bool in_place;          /* the new file replaces the source */
    bool loses;             /* conversion_lose has been called */
    wpx_error warning;      /* what the new file lacks */
    unsigned alike;         /* the ALIKE_ facts by which bounds or mpp became pixels */
} conversion;

/* ---- conversion.c ---- */

/* Describes the source, and plans the reading of it. */
wpx_status conversion_plan(conversion *c, wpx_error *error);

/* Adds a clause to the warning. */
#define conversion_warn(c, ...) warning_add(&(c)->warning, __VA_ARGS__)
/* Adds a clause to the warning, about something that the source holds and the new file will
 * lack. */
#define conversion_lose(c, ...) ((c)->loses = true, conversion_warn(c, __VA_ARGS__))
/* Refuses to replace the source after conversion_lose. */
wpx_status conversion_check_losses(const conversion *c, wpx_error *error);
/* Adds a warning from a read. */
void conversion_warn_of_damage(conversion *c, const wpx_error *warning);

/* ---- layout.c ---- */

/* Chooses the kind, tiles and pyramid, and writes the file. */
wpx_status convert_to_tiff(conversion *c, const char *path, wpx_route *route, wpx_error *error);

/* ---- single.c ---- */

/* Chooses the mode for a new JPEG or PNG, which has few ways to say what its numbers mean. */
wpx_mode mode_for_single(const conversion *c);
/* Reads the one plane, and writes it with what its format can hold of the metadata. */
wpx_status convert_to_single(conversion *c, const char *path, wpx_route *route, wpx_error *error);

/* ---- blocks.c ---- */

/* Reads the whole source block by block, and appends each block to the writer. `order` has the axis
 * of `whole` for each of the file's, whose rows are axis `row`. */
wpx_status convert_blocks(conversion *c, const int *order, int row, wpx_writer *writer,
                          wpx_error *error);

/* ---- metadata.c ---- */

/* Completes writing.metadata. */
wpx_status keep_metadata(conversion *c, wpx_error *error);

/* Whether the result's pixels are evenly spaced on the source, and where they lie there. */
bool keeps_a_grid(const conversion *c);
pixel_move move_of(const conversion *c);
/* Whether each pixel stays at its row and column. */
bool keeps_places(const conversion *c);
/* Whether a pixel keeps all its samples, in their order. */
bool keeps_samples(const conversion *c);
/* Whether numbers mean what they did. */
bool keeps_values(const conversion *c);

/* ---- map.c ---- */

/* The step of keep_metadata for the place on the Earth, the bands and GDAL's items. */
wpx_status keep_map(conversion *c, const wpx_metadata *from, wpx_error *error);
/* Sets `mask` if the source has a mask band that can be kept. */
wpx_status plan_mask(conversion *c, wpx_error *error);

/* ---- sidecars.c ---- */

/* Warns of a world file, an .aux.xml or an .msk beside a local source, after keep_metadata. */
void check_sidecars(conversion *c);

/* ---- calibration.c ---- */

/* Adds a single plane's steps along Z and T to a TIFF's metadata, and sets `density`. */
wpx_status keep_calibration(conversion *c, wpx_metadata *from, wpx_error *error);
/* Sets `model` if the page has heights. The caller holds the file's lock. */
wpx_status keep_heights(conversion *c, const page_record *record, wpx_error *error);

/* ---- description.c ---- */

/* Whether a description gives an array's shape as tifffile does, in JSON or in its older form. */
bool is_shape_description(const char *text);
/* Whether a text of `size` bytes goes on after a NUL. */
bool has_text_after_nul(const char *text, size_t size);
/* Finds whether a page has descriptions, or parts of them, that record_read_texts does not give. */
wpx_status find_hidden_text(const page_record *page, bool *found, wpx_error *error);

/* Whether the series has OME-XML, as Micro-Manager's stacks do too. */
bool is_ome_kind(const conversion *c);

/* Takes a TIFF's text, but not the description of its own structure. */
wpx_status keep_description(conversion *c, const char **text, wpx_error *error);

/* ---- pages.c ---- */

/* Calls conversion_lose for other pages and series, and for what only later pages say. */
wpx_status check_pages(conversion *c, wpx_error *error);
/* The new file says of all of a sequence's files what the first says. This refuses one whose pixels
 * would then look wrong, and warns of other differences. */
wpx_status check_members(conversion *c, wpx_error *error);

/* ---- tags.c ---- */

/* A list of tags for a message. */
typedef struct tag_names {
    char text[160];
    bool is_full;
} tag_names;

void tag_names_add(tag_names *names, uint16_t code);

/* Whether the writer makes the tag with this code anew, from the pixels and the metadata. */
bool is_storage_tag(uint16_t code);
/* Whether it is GeoTIFF's pixel scale, tie points or matrix. */
bool is_model_tag(uint16_t code);

/* Sets writing.colormap if the page has a palette, and the result still holds its indices. */
wpx_status keep_palette(conversion *c, const file_page *page, wpx_error *error);
/* Warns if the samples have fewer bits than their dtype, which the new file cannot say. */
void warn_of_widened_samples(conversion *c, const file_page *page);

/* Completes writing.tags and what the samples mean, after keep_metadata. */
wpx_status keep_tags(conversion *c, wpx_error *error);

/* ---- segments.c ---- */

/* Puts a JPEG's EXIF into `writing`, and its profile, density and comment into `to`. */
wpx_status keep_segments(conversion *c, wpx_metadata *to, wpx_error *error);
/* Gives a new JPEG or PNG that has no EXIF an EXIF segment with the orientation. */
wpx_status keep_orientation(conversion *c, wpx_error *error);

#endif
