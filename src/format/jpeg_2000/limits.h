/* Refuses headers that would make either route allocate or work far beyond the image's size. */
#ifndef WPX_FORMAT_JPEG_2000_LIMITS_H
#define WPX_FORMAT_JPEG_2000_LIMITS_H

#include "format/jpeg_2000/codestream.h"

/* Returns the main header's demand, raised by the coding styles in `segments`. Those may also be
 * all that follows the SIZ segment, with the tiles' data. */
j2k_demand j2k_raise_demand(const j2k_codestream *codestream, reader segments);

/* Checks that demand, as if all tiles had it. */
wpx_status j2k_check_limits(const j2k_codestream *codestream, reader segments, wpx_error *error);

#endif
