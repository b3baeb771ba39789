/* How much work images are, and how that is laid out in a workspace. */
#ifndef WPX_RUN_WHOLE_LOAD_H
#define WPX_RUN_WHOLE_LOAD_H

#include "gpu/resize/launch.h"
#include "run/decode.h"

/* The work of one image or a wave. The summed load of the earlier images in a wave says where an
 * image's own share begins. */
typedef struct whole_load {
    size_t staged_bytes; /* compressed data, or on the CPU route decoded samples */
    size_t work_bytes;   /* working memory for resizing */
    /* Images share a wave only with those of their kind, which is 0 on the CPU route. */
    uint16_t kind;
    bool direct; /* the staged bytes do not pass through pinned memory */
    decode_load decode;
    resize_load resize;
} whole_load;

typedef struct whole_layout {
    decode_layout decode;
    resize_layout resize;
    size_t staged, fetch_jobs, work;
    scratch_need need; /* all of the pinned part is uploaded */
} whole_layout;

void load_add(whole_load *sum, const whole_load *more);

/* Computes the load's layout. `space` is the workspace in which it will be used, or NULL to measure
 * only. */
void load_lay_out(const whole_load *load, const read_request *request, const workspace *space,
                  whole_layout *layout);

/* Whether this load alone stays under the scratch cap. */
bool load_fits(const whole_load *load, const read_request *request);

#endif
