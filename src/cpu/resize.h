/* The resizing jobs, in host memory. */
#ifndef WPX_CPU_RESIZE_H
#define WPX_CPU_RESIZE_H

#include "plan/passes.h"

void cpu_resize_share(const pass_job *job, const pass_rule *rule, pass_share share);

/* One plane, on this thread. */
wpx_status cpu_resize(const read_request *request, const resizing *plan, const plane_place *from,
                      const plane_place *to, wpx_error *error);

#endif
