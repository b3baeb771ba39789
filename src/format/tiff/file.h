/* TIFF as a format: an open file's pages, series and tags. */
#ifndef WPX_FORMAT_TIFF_FILE_H
#define WPX_FORMAT_TIFF_FILE_H

#include "format/tiff/series.h"

extern const format_methods tiff_methods;

/* A page's tags whose values can be read. As in tifffile, the others are left out. */
typedef struct tag_listing {
    uint64_t page;
    tiff_entry *entries; /* NULL until a page is listed */
    size_t count;
} tag_listing;

/* An open TIFF's `state`. */
typedef struct tiff_state {
    tiff_file tiff;
    tiff_catalog catalog;
    wpx_error *series_error;     /* why the file has no series */
    tag_listing tags;            /* of the page that was asked about last */
    bool end_checked, cut_short; /* chain_is_cut_short has run, and its answer */
} tiff_state;

/* Returns a TIFF's state, or NULL for a file of another format. */
static inline tiff_state *tiff_state_of(const wpx_file *file)
{
    return file->format->methods == &tiff_methods ? file->state : NULL;
}

/* The series, level or page that a wpx_source names. */
typedef struct tiff_part {
    tiff_series *series; /* NULL for a page */
    const tiff_level *level;
    tiff_level page; /* for a lone page, the level that `level` points to */
} tiff_part;

/* These two need the file's lock. tiff_find_series finds series until there are `count`, or no
 * more. */
wpx_status tiff_find_series(tiff_state *state, size_t count, wpx_error *error);
wpx_status tiff_find_part(tiff_state *state, const wpx_source *spec, tiff_part *part,
                          wpx_error *error);

/* Returns the first page of the part at full size, which holds its metadata. */
static inline page_record *tiff_part_first(const tiff_part *part)
{
    return part->series ? part->series->base.key : part->level->key;
}

#endif
