/* How much work images are, and how that is laid out in a workspace. */
#ifndef WPX_RUN_LOAD_H
#define WPX_RUN_LOAD_H

#include "gpu/jpeg/launch.h"
#include "gpu/pixels/launch.h"
#include "gpu/resize/launch.h"

/* The sum over the images before one says where its own share begins. */
typedef struct wave_load {
    size_t images, pixel_blocks;
    size_t staged_bytes; /* entropy-coded data, or on the CPU route decoded samples */
    size_t work_bytes;   /* for resizing */
    bool direct;         /* those bytes do not pass through pinned memory */
    jpeg_load jpeg;
    resize_load resize;
} wave_load;

typedef struct wave_layout {
    pixel_layout pixels;
    jpeg_layout jpeg;
    resize_layout resize;
    size_t staged, fetch_jobs, work;
    scratch_need need; /* all of the pinned part is uploaded */
} wave_layout;

/* Images on the GPU route share a wave only with those of their kind. */
#define LOAD_KINDS 4

static inline int load_kind(const wave_load *load)
{
    return load->direct + 2 * (load->jpeg.progressions > 0);
}

void load_add(wave_load *sum, const wave_load *more);

/* `space` is the workspace in which it will be used, or NULL to measure only. */
void load_lay_out(const wave_load *load, const read_request *request, const workspace *space,
                  wave_layout *layout);

/* Whether this load alone stays under the scratch cap. */
bool load_fits(const wave_load *load, const read_request *request);

#endif
