/* Decodes an image only to learn whether it is sound. */
#ifndef WPX_RUN_TRIAL_H
#define WPX_RUN_TRIAL_H

#include "run/image.h"

/* Reads it with the call's options or, if `strict`, only as far as its first damage. Gives the
 * image's error, which does not yet name its source. On success `verdict` is its warning, or has
 * the status WPX_OK. The image stays as it is. The call must have no wave in flight. */
wpx_status trial_read(const read_call *call, const image *entry, bool strict, wpx_error *verdict);

#endif
