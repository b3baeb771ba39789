/* What the conventions of slide scanners share. */
#ifndef WPX_FORMAT_TIFF_SLIDE_H
#define WPX_FORMAT_TIFF_SLIDE_H

#include "format/tiff/groups.h"
#include "format/tiff/series.h"

/* A slide's series while it gets its levels. The caller sets the first four fields. */
typedef struct slide_builder {
    tiff_catalog *catalog;
    const char *kind, *name;
    named_shape leading; /* the axes before a page's own */

    tiff_series *series; /* once there is a level */
    tiff_level *last;
} slide_builder;

/* Adds a level, with a page for each place on the leading axes. The list must last. A level that
 * is too large for an array is left out. */
wpx_status slide_add_level(slide_builder *slide, page_record **pages, wpx_error *error);

/* Whether a page shows the samples of `large` in fewer pixels. */
bool is_smaller_level(const file_page *large, const file_page *page);

/* Adds a series of one page, such as a label. */
wpx_status add_picture(tiff_catalog *catalog, const char *kind, const char *name,
                       page_record *record, wpx_error *error);

/* Adds a page to the group of those of its size. */
wpx_status group_by_size(page_groups *groups, page_record *record, wpx_error *error);

/* Sets the series' pixel size in micrometres, if its resolution tags are in centimetres. */
wpx_status microns_from_tags(tiff_series *series, wpx_error *error);

#endif
