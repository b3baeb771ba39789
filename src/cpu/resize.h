/* Runs the resizing jobs in host memory. */
#ifndef WPX_CPU_RESIZE_H
#define WPX_CPU_RESIZE_H

#include "plan/passes.h"

/* Runs one zone of a pass. This function and cpu_resize may read a byte past the last pixel,
 * unless the channels are `apart`. */
void cpu_resize_zone(const pass_job *job, const pass_rule *rule, size_t zone);

/* Resizes one plane on this thread. */
wpx_status cpu_resize(const read_request *request, const resizing *plan, const plane_place *from,
                      const plane_place *to, wpx_error *error);

#endif
