/* Transforms decoded pixels in host memory. */
#ifndef WPX_CPU_TRANSFORM_H
#define WPX_CPU_TRANSFORM_H

#include "plan/transform.h"

/* Makes one image's result on this thread. `plain` is request_for_pixels of `request`. */
wpx_status cpu_transform(const read_request *request, const read_request *plain,
                         const transform *plan, const wpx_view *to, wpx_error *error);

#endif
