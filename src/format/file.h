/* An open file of any format, as arrays made of pages. Threads may share it. */
#ifndef WPX_FORMAT_FILE_H
#define WPX_FORMAT_FILE_H

#include "base/index.h"
#include "format/page.h"

/* Opens a file. It takes an open source over, even if it fails. `spec` gives the limits, and `name`
 * is copied. Errors here and below do not yet name the source. wpx_file_release closes the file. */
wpx_status file_open(byte_source *source, const wpx_source *spec, const char *name, bool salvage,
                     row_counter *count_rows, wpx_file **file, wpx_error *error);

/* Makes a file of one uncompressed page, with a copy of what the caller's decoder gave. */
wpx_status file_of_pixels(const wpx_view *pixels, wpx_file **file, wpx_error *error);

/* Does source_suspend for a file that no other thread is using. */
void file_suspend(wpx_file *file);
/* source_linger, for a file that has just been opened and that nobody else has. */
void file_linger(wpx_file *file);

const byte_source *file_source(const wpx_file *file);
const char *file_name(const wpx_file *file);
const struct file_format *file_format_of(const wpx_file *file);
uint64_t file_max_pages(const wpx_file *file);

/* What a step along an axis moves through. */
typedef enum axis_role {
    AXIS_PAGE,
    AXIS_PLANE,
    AXIS_DEPTH,
    AXIS_ROW,
    AXIS_COLUMN,
    AXIS_SAMPLE,
    AXIS_UNIT /* the axis moves through nothing: its length is 1 */
} axis_role;

typedef struct array_axis {
    char letter;
    axis_role role; /* only AXIS_PAGE and AXIS_UNIT occur more than once */
    int64_t length;
    int64_t page_stride; /* for AXIS_PAGE: a page's place is the sum of index * page_stride */
} array_axis;

/* What the files of a sequence may differ in, though their pages are laid out alike. */
enum {
    ALIKE_ORIENTATION = 1,
    ALIKE_COLOURS = 2,
    ALIKE_PLACE = 4, /* the transform and the coordinate system */
    ALIKE_PIXEL_SIZE = 8,
    ALIKE_VALUES = 16 /* nodata, scales and offsets */
};

/* A level of a series, or one page. A role that no axis has is of length 1. */
typedef struct file_array {
    int ndim;
    array_axis axes[WPX_MAX_DIMS];
    /* All of the array's pages have this page's width, height, depth, samples, planes and dtype. */
    const file_page *key;
    const char *warning;  /* what was salvaged or is doubtful, or NULL */
    bool salvaged;        /* `warning` names damage that only salvage reads past */
    const char *bad_link; /* the damage at which the chain of pages was ended, or NULL */
    bool stack_checked;   /* file_check_stack has nothing to do but to give `stack_warning` */
    const char *stack_warning;

    /* As in wpx_description. */
    const char *kind, *name;
    size_t level_count;
    uint32_t full_width; /* of level 0 */
    double downsample;   /* 0 where the ratio of the widths gives it */
    bool is_slide; /* a sparse chunk was not scanned, and so is as good as outside the image */

    /* For a mask that is alpha: the axis of samples, which `axes` lacks, and the place on it. Its
     * length is 0 in any other array. */
    array_axis alpha_axis;
    int64_t alpha_sample;

    /* The ALIKE_ facts that the reader takes from the first file for all. file_page_at refuses a
     * page of a file that differs in one, with WPX_ERROR_ARGUMENT. */
    unsigned alike;

    wpx_file *file;
    /* `series` and `level` are private to the format. Without a `level`, `key` is the array's only
     * page. */
    void *series;
    const void *level;
} file_array;

/* Finds the array that the part's series, level, by_page, page, keep_axes and mask name. A number
 * that is out of range is a WPX_ERROR_INDEX. */
wpx_status file_select(wpx_file *file, const wpx_source *part, file_array *array, wpx_error *error);

/* file_select for a read whose options may differ from those that the file was opened with. With
 * `salvage` or `strict`, a damaged file gives what it would if it had been opened so. With
 * `keep_shape`, an array that the file can describe as it is stays that array. */
wpx_status file_select_for_read(wpx_file *file, const wpx_source *part,
                                const wpx_read_options *options, bool keep_shape, file_array *array,
                                wpx_error *error);

/* Gives the metadata of the array that file_select finds. */
wpx_status file_metadata(wpx_file *file, const wpx_source *part, wpx_metadata *metadata,
                         wpx_error *error);

/* Makes the array that of the samples which `flags`, among PARSE_SAMPLES, choose. Most files have
 * only one kind of samples, and their array stays. */
wpx_status file_choose_samples(file_array *array, unsigned flags, wpx_error *error);

/* For a read of all of the array's pages: sets array->warning if the series may not be the stack
 * that the file's writer meant. Only the first call for a series searches the file. */
wpx_status file_check_stack(file_array *array, wpx_error *error);

typedef struct page_place {
    const file_page *page; /* NULL for a plane that is missing: it reads as zeros, with a warning */
    uint64_t shift;        /* added to the chunks' offsets, where one directory stands for many */
    uint64_t number;       /* for messages */
    const char *member;    /* for messages: the name of its file in a sequence, else NULL */
} page_place;

/* Says that these steps of the array's first axis are about to be read. If each lies in a file of
 * its own, those that a server holds are opened side by side. */
void file_open_ahead(const file_array *array, const selection *chosen);

wpx_status file_page_at(const file_array *array, int64_t place, page_place *found,
                        wpx_error *error);

#endif
