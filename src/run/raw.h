/* A source's own bytes as an array. */
#ifndef WPX_RUN_RAW_H
#define WPX_RUN_RAW_H

#include "run/call.h"

/* Reads a range of the call's one source into an array. The caller ends the call. */
wpx_status raw_read(read_call *call, uint64_t offset, uint64_t size, wpx_array **array,
                    wpx_error *error);

#endif
