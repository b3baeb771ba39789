/* The two routes of encode_boxes. */
#ifndef WPX_RUN_WRITE_ROUTES_H
#define WPX_RUN_WRITE_ROUTES_H

#include "run/write/encoder.h"

/* Each takes the task's boxes from `first` to `end`. */

/* Those are in host memory. */
wpx_status encode_on_cpu(const encode_task *job, size_t first, size_t end, wpx_error *error);
size_t encode_cpu_bound(const encode_rule *rule, const encode_box *box);

/* For each of those, write_wave_takes holds. */
wpx_status encode_on_gpu(const encode_task *job, size_t first, size_t end, wpx_error *error);

#endif
