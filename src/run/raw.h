/* A source's own bytes as an array. */
#ifndef WPX_RUN_RAW_H
#define WPX_RUN_RAW_H

#include "run/call.h"

/* For a call of one source, which the caller ends. */
wpx_status raw_read(read_call *call, uint64_t offset, uint64_t size, wpx_array **array,
                    wpx_error *error);

#endif
