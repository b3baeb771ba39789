/* What a file format is to the rest of the library. formats.c has a row for each. */
#ifndef WPX_FORMAT_FORMAT_H
#define WPX_FORMAT_FORMAT_H

#include "format/file.h"
#include "format/image.h"

/* The functions through which a format serves an open file. All but `open` and `close` are called
 * with the file's lock held. */
typedef struct format_methods {
    /* Reads the file's start, and sets file->state to memory from file->arena. */
    wpx_status (*open)(wpx_file *file, wpx_error *error);
    void (*close)(wpx_file *file); /* NULL if all that the state owns is in file->arena */

    wpx_status (*count_pages)(wpx_file *file, uint64_t *count, wpx_error *error);
    wpx_status (*count_series)(wpx_file *file, size_t *count, wpx_error *error);
    /* The next three methods do what their namesakes in file.h do. The last two are called only for
     * an array whose `level` is set. */
    wpx_status (*select)(wpx_file *file, const wpx_source *part, file_array *array,
                         wpx_error *error);
    wpx_status (*check_stack)(file_array *array, wpx_error *error);
    wpx_status (*page_at)(const file_array *array, int64_t place, page_place *found,
                          wpx_error *error);
    /* Does what file_open_ahead does, without the lock; or is NULL. */
    void (*open_ahead)(const file_array *array, const selection *chosen);
    /* Whether a file that is opened with salvage may give something else for this array, whose
     * `level` is set. */
    wpx_status (*needs_salvage)(const file_array *array, bool *needs, wpx_error *error);
    /* Does what file_choose_samples does, for an array whose key has an `image`. */
    wpx_status (*choose_samples)(file_array *array, unsigned flags, wpx_error *error);
    /* Gives the page that is a part's mask band, or else the sample that is its alpha. It leaves
     * both alone if there is neither. NULL if only a page's first extra sample can be a mask. */
    wpx_status (*find_mask)(wpx_file *file, const wpx_source *part, const file_page **band,
                            int64_t *alpha, wpx_error *error);
    /* Fills in `metadata`, which starts as zeros. */
    wpx_status (*metadata)(wpx_file *file, const wpx_source *part, wpx_metadata *metadata,
                           wpx_error *error);
    /* Fills in only the pixel sizes, and reads no more than those need. NULL if there are none. */
    wpx_status (*pixel_sizes)(wpx_file *file, const wpx_source *part, wpx_metadata *metadata,
                              wpx_error *error);

    wpx_status (*count_tags)(wpx_file *file, int64_t page, size_t *count, wpx_error *error);
    /* Describes a tag of the page that was counted last. Reads its values too, unless `values` is
     * NULL. */
    wpx_status (*tag_at)(wpx_file *file, size_t position, wpx_tag *tag, void *values,
                         wpx_error *error);
} format_methods;

/* The methods of every format whose files are one image (single.c). */
extern const format_methods single_image_methods;

typedef struct file_format {
    const char *name;  /* as wpx_info.format */
    const char *title; /* for messages */
    /* Lists of suffixes, each with a space behind it. A new file's name chooses this format only
     * by one of the first list. */
    const char *written_suffixes, *other_suffixes;
    /* Whether a file that starts with these bytes is of this format. It gets 1 to PROBED_BYTES. */
    bool (*probe)(const uint8_t *start, size_t size);
    const format_methods *methods;
    image_parser *parse; /* set if a file is one image; such a file can be read without opening */
    /* An earlier release left this format to the caller's decoder, which is still asked first. */
    bool other_first;
    wpx_format written_as; /* what `written_suffixes` choose */
} file_format;

#define PROBED_BYTES 32

/* Finds a source's format by its first bytes. For any other file, the error says what it is. */
wpx_status format_identify(byte_source *source, const file_format **format, wpx_error *error);

/* Returns the format whose files have the suffix that `name` ends in, or NULL. */
const file_format *format_of_name(const char *name, wpx_format *written_as);

/* Returns the title of a format that is written, for messages. */
const char *format_title(wpx_format written_as);

#endif
