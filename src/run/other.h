/* Images that we do not decode, and that the caller's function `other` may. */
#ifndef WPX_RUN_OTHER_H
#define WPX_RUN_OTHER_H

#include "format/format.h"
#include "run/image.h"
#include "run/wave.h"

/* Whether a source is read by us in any case. These are the selections of files that are read in
 * parts, which the caller's decoder would decode whole for each patch. */
static inline bool other_is_bypassed(const wpx_source *source, const file_format *format)
{
    return source->is_selection && format->methods != &single_image_methods;
}

/* Whether a source of a format or codec with `other_first` goes to the caller's decoder before we
 * try. */
bool other_goes_first(const read_call *call, image *one_image, const file_format *format);

/* Whether an image that was refused with `error` is to wait for other_decode. It has then not yet
 * failed. Lack of memory replaces `error`. Any thread may call this. */
bool other_claim(image *one_image, const read_call *call, wpx_error *error);

/* Passes the waiting images to the caller's decoder, on the calling thread. Each becomes a slice of
 * the caller's pixels, or fails. */
wpx_status other_decode(read_call *call, wave_queue *waves, image *images, size_t count,
                        wpx_error *error);

#endif
