/* The scheduler, which takes a call's sources through groups and waves to a batch. */
#ifndef WPX_RUN_SCHEDULE_H
#define WPX_RUN_SCHEDULE_H

#include "run/call.h"

/* Reads all of a call that has begun, and ends it. When it returns, no thread and no kernel is
 * still working for the call, whatever the status. */
wpx_status schedule_read(read_call *call, wpx_batch **batch, wpx_error *error);

#endif
