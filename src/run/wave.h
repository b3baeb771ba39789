/* A wave: images of one route that share a workspace, one upload and a few launches.
 *
 * Its steps run on the thread pool and fill the pinned memory: with the files' entropy-coded data
 * on the GPU route, and with decoded samples on the CPU route. Whichever thread ends the last step
 * queues the upload and the kernels. For results on the host there is no workspace, and the steps
 * are all the work. */
#ifndef WPX_RUN_WAVE_H
#define WPX_RUN_WAVE_H

#include "base/pool.h"
#include "run/image.h"

typedef struct wave_member {
    image *entry;
    wave_load before;
} wave_member;

typedef struct wave {
    read_call *call;
    wpx_route route;
    wave_member *members;
    wave_load load;
    wave_layout layout;
    workspace *space;
    /* For a lone member on the CPU route: its samples, if they are decoded already. */
    const uint8_t *decoded;

    task steps;
    atomic_size_t steps_left;
    wpx_error error; /* of the upload and the launches */
} wave;

/* Takes the first of the images, and as many after it as make a good wave. `members` has room for
 * them all. Sets all but `space`. */
void wave_gather(wave *work, read_call *call, image *const *images, size_t count,
                 wave_member *members);

/* Posts the steps. With `now`, the calling thread has nothing else to do, and works too. */
void wave_start(wave *work, bool now);

/* Waits until the steps and the GPU are done, also after a failure. */
wpx_status wave_finish(wave *work, wpx_error *error);

/* After that: what the kernels found wrong with a member, for jpeg_explain_damage; or 0. */
uint32_t wave_damage(const wave *work, size_t member);

#endif
