/* The open file of a format whose files are one image: one page, which is one chunk. */
#ifndef WPX_FORMAT_SINGLE_H
#define WPX_FORMAT_SINGLE_H

#include "format/open_file.h"

/* Returns a page whose only chunk is the whole source, for the caller to complete. Its sizes and
 * samples are set, as grey, or as RGB for three or four samples. */
file_page page_of_source(const byte_source *source, uint32_t height, uint32_t width,
                         uint32_t samples, wpx_dtype dtype);

/* Gives the file its state, and returns its page as page_of_source makes it; NULL without memory.
 */
file_page *single_make_page(wpx_file *file, uint32_t height, uint32_t width, uint32_t samples,
                            wpx_dtype dtype);

/* The rest also serves a format whose one image has levels and chunks. */

/* Returns a page of one chunk with these facts, without their colours. */
file_page single_page_of(wpx_file *file, const image_facts *facts);

/* Checks the numbers that `part` names, and starts the array, which single_set_key completes. */
wpx_status single_select(wpx_file *file, const wpx_source *part, size_t level_count,
                         file_array *array, wpx_error *error);
void single_set_key(file_array *array, const file_page *page);

/* Sets the metadata's ICC profile, unless `stored` is empty. */
wpx_status single_read_profile(wpx_file *file, byte_range stored, bool deflated,
                               wpx_metadata *metadata, wpx_error *error);

wpx_status single_count_pages(wpx_file *file, uint64_t *count, wpx_error *error);
wpx_status single_count_series(wpx_file *file, size_t *count, wpx_error *error);
wpx_status single_count_tags(wpx_file *file, int64_t page, size_t *count, wpx_error *error);

#endif
