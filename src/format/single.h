/* The open file of a format whose files are one image: one page, which is one chunk. */
#ifndef WPX_FORMAT_SINGLE_H
#define WPX_FORMAT_SINGLE_H

#include "format/open_file.h"

/* Gives the file its state, and returns its page for the caller to complete; NULL without memory.
 * The page's sizes and samples are set, as grey, or as RGB for three or four samples. */
file_page *single_make_page(wpx_file *file, uint32_t height, uint32_t width, uint32_t samples,
                            wpx_dtype dtype);

#endif
