/* Decodes an image only to learn whether it is sound. */
#ifndef WPX_RUN_TRIAL_H
#define WPX_RUN_TRIAL_H

#include "run/image.h"

typedef struct trial_verdict {
    bool readable;
    /* The image's error or, if it is readable, its warning or the status WPX_OK. It does not yet
     * name its source. */
    wpx_error cause;
} trial_verdict;

/* Reads the image with the call's options or, if `strict`, only as far as its first damage. The
 * image stays as it is. The call must have no wave under way. A failure, such as that of the
 * device, is the call's and says nothing about the image. */
wpx_status trial_read(const read_call *call, const image *one_image, bool strict,
                      trial_verdict *verdict, wpx_error *error);

#endif
