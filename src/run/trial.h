/* Decodes an image only to learn whether it is sound. */
#ifndef WPX_RUN_TRIAL_H
#define WPX_RUN_TRIAL_H

#include "run/image.h"

/* Reads the image with the call's options or, if `strict`, only as far as its first damage. Gives
 * the image's error, which does not yet name its source. On success `verdict` is its warning, or
 * has the status WPX_OK. The image stays as it is. The call must have no wave under way. */
wpx_status trial_read(const read_call *call, const image *one_image, bool strict,
                      wpx_error *verdict);

#endif
