/* Chunks whose streams are images wait here for their headers. The pool reads those of one group
 * while the calling thread sends the group before it on, and gathers the next. */
#ifndef WPX_RUN_SLICES_HEADERS_H
#define WPX_RUN_SLICES_HEADERS_H

#include "run/gather.h"
#include "run/slices/chunk.h"
#include "run/slices/scheduler.h"

typedef struct header_group {
    chunk_list list;
    gathered excerpts;
    const read_call *call;
    task steps;
} header_group;

typedef struct header_groups {
    header_group groups[2];
    int filling; /* the other one is being read, or is empty */
} header_groups;

wpx_status headers_add(slice_scheduler *scheduler, const chunk *at, const piece *pieces,
                       wpx_error *error);

/* Sends all of them on. */
wpx_status headers_drain(slice_scheduler *scheduler, wpx_error *error);

void headers_free(header_groups *waiting);

#endif
