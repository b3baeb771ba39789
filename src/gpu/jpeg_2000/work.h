/* Turns a box of a JPEG 2000 image into the kernels' jobs. */
#ifndef WPX_GPU_JPEG_2000_WORK_H
#define WPX_GPU_JPEG_2000_WORK_H

#include "format/jpeg_2000/header.h"
#include "format/jpeg_2000/packets.h"
#include "gpu/jpeg_2000/jobs.h"
#include "gpu/jpeg_2000/load.h"

/* One image's jobs. Their places and numbers count from the image's own first ones. */
typedef struct j2k_work {
    file_arena arena;
    j2k_coded coded;
    byte_list wavelets, planes, tiles;
    j2k_load load;
} j2k_work;

/* Reads the packets that the box needs, or says why the kernels do not take it. `work` starts as
 * zeros, and its arena must be freed after a failure too. */
wpx_status j2k_plan_work(byte_source *stream, const j2k_stream *parsed, pixel_box box,
                         j2k_work *work, wpx_error *error);

#endif
