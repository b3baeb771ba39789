/* The two routes of encode_boxes. */
#ifndef WPX_RUN_WRITE_ROUTES_H
#define WPX_RUN_WRITE_ROUTES_H

#include "run/write/encoder.h"

/* Encodes the task's boxes from `first` to `end`, which are in host memory, on the thread pool. */
wpx_status encode_on_cpu(const encode_task *job, size_t first, size_t end, wpx_error *error);
size_t encode_cpu_bound(const encode_rule *rule, const encode_box *box);

/* Encodes the task's boxes from `first` to `end` with kernels. write_wave_takes must hold for
 * each. */
wpx_status encode_on_gpu(const encode_task *job, size_t first, size_t end, wpx_error *error);

#endif
