/* Makes a pyramid's next level, on either route. */
#ifndef WPX_RUN_WRITE_REDUCE_H
#define WPX_RUN_WRITE_REDUCE_H

#include "cuda/context.h"
#include "pixel/reduce.h"

/* Returns the rule for reducing pixels of this dtype. */
reduce_rule reduce_rule_for(wpx_dtype dtype, bool nearest, const wpx_metadata *metadata);

/* Allocates a C-ordered array with the view's shape and dtype, on `gpu` or else on the host. */
wpx_status array_like(const wpx_view *view, gpu_context *gpu, wpx_array **array, wpx_error *error);

/* Halves the rows and columns of a view. `from` is (planes, rows, columns, samples). The result is
 * finished, and lies on `gpu`, or on the host if that is NULL. */
wpx_status reduce_view(const reduce_rule *rule, const wpx_view *from, gpu_context *gpu,
                       wpx_array **half, wpx_error *error);

#endif
