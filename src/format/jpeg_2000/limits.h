/* Refuses headers that would make either route allocate or work far beyond the image's size. */
#ifndef WPX_FORMAT_JPEG_2000_LIMITS_H
#define WPX_FORMAT_JPEG_2000_LIMITS_H

#include "format/jpeg_2000/codestream.h"

/* Checks the coding styles in `segments`, as if all tiles had them. The bytes may also be all
 * that follows the SIZ segment, with the tiles' data. */
wpx_status j2k_check_limits(const j2k_codestream *codestream, reader segments, wpx_error *error);

static inline wpx_status j2k_check_headers(const j2k_codestream *codestream,
                                           const j2k_headers *headers, wpx_error *error)
{
    reader segments = {headers->segments.data, headers->segments.size};
    return j2k_check_limits(codestream, segments, error);
}

#endif
