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

#endif
