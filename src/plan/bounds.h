/* Map coordinates in place of a region. */
#ifndef WPX_PLAN_BOUNDS_H
#define WPX_PLAN_BOUNDS_H

#include "format/file.h"
#include "plan/request.h"

/* For a source with bounds on an image with these sides: makes `plain`, which has a region in their
 * place. */
wpx_status bounds_plan(const read_request *request, wpx_file *file, const wpx_source *source,
                       const int64_t sides[2], wpx_source *plain, wpx_error *error);

#endif
