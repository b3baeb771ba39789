/* Applies a mode, scaling and a dtype to whole arrays, on a call's device. */
#ifndef WPX_RUN_CONVERT_H
#define WPX_RUN_CONVERT_H

#include "run/call.h"

/* Runs the jobs with the request's scaling, and waits for them. */
wpx_status convert_run(read_call *call, const read_request *request, const convert_job *const *jobs,
                       size_t count, wpx_error *error);

#endif
