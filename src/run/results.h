/* Gives images their places in the result: ours, the caller's allocator's, or `out`. */
#ifndef WPX_RUN_RESULTS_H
#define WPX_RUN_RESULTS_H

#include "run/image.h"

/* An image that does not fit gets its error, and WPX_ROUTE_NONE. */
wpx_status results_place(read_call *call, image *images, size_t count, wpx_error *error);

/* After the last wave: completes the batch. */
wpx_status results_finish(read_call *call, wpx_error *error);

#endif
