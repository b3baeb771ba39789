/* The inside of a wpx_file, for src/format and the functions of warpix.h that describe files. */
#ifndef WPX_FORMAT_OPEN_FILE_H
#define WPX_FORMAT_OPEN_FILE_H

#include "base/fork_lock.h"
#include "base/watch.h"
#include "format/tiff/series.h"

/* A page's tags whose values can be read. As in tifffile, the others are left out. */
typedef struct tag_listing {
    uint64_t page;
    tiff_entry *entries; /* NULL until a TIFF's page is listed */
    size_t count;
} tag_listing;

struct wpx_file {
    atomic_size_t references;
    const char *name;
    const char *jpeg_process; /* NULL for a TIFF */

    fork_lock lock; /* over all that follows, but for what a tiff_page leads to */
    file_store store;
    tiff_file tiff; /* a JPEG is a chain of one page without tags */
    tiff_catalog catalog;
    wpx_error *series_error; /* why it has no series */
    tag_listing tags;        /* of the page that was asked about last */
    watch waiting, *outer;   /* of the query that holds the lock */
};

/* An empty one with the limits of `spec`, or NULL. Takes an open source over, also if it fails. */
wpx_file *file_make(byte_source *source, const wpx_source *spec, bool salvage);

/* Gives a file that has no directories its one page and series. */
wpx_status file_add_only_page(wpx_file *file, const page_record *page, const char *kind,
                              wpx_error *error);

/* What a wpx_source names. */
typedef struct file_part {
    tiff_series *series; /* NULL for a page */
    const tiff_level *level;
    tiff_level page; /* what `level` then points to */
} file_part;

/* Fails, without the lock, if the call is cancelled while it waits. In a child that was forked
 * while another thread held the lock, this reads the file's start anew, which may fail too. */
wpx_status file_lock(wpx_file *file, wpx_error *error);
void file_unlock(wpx_file *file);

/* These need the lock. A page's number may be negative, from the end. */
wpx_status file_find_series(wpx_file *file, size_t count, wpx_error *error);
wpx_status file_find_page(wpx_file *file, int64_t page, uint64_t *number, wpx_error *error);
/* Sets file->tags. */
wpx_status file_list_tags(wpx_file *file, int64_t page, wpx_error *error);
wpx_status file_find_part(wpx_file *file, const wpx_source *spec, file_part *part,
                          wpx_error *error);

/* The part's axes, without those that it drops. */
void part_array(wpx_file *file, const file_part *part, bool keep_axes, file_array *array);

#endif
