/* The waves of one call that are under way, oldest first.
 *
 * A wave's steps run on the thread pool and fill the pinned memory of its workspace. Whichever
 * thread ends the last step queues the upload and the kernels. For results on the host there is no
 * workspace, and the steps are all the work. */
#ifndef WPX_RUN_WAVE_H
#define WPX_RUN_WAVE_H

#include "base/pool.h"
#include "cuda/scratch.h"
#include "run/call.h"

/* The first field of each kind of wave. */
typedef struct wave {
    read_call *call;
    workspace *space;
    size_t items; /* images or chunks */
    void (*step)(struct wave *work, size_t step);
    wpx_status (*queue)(struct wave *work, wpx_error *error);
    /* On the calling thread, once nothing works for the wave: takes its results if it is `sound`,
     * and frees it. It starts no wave. */
    wpx_status (*land)(struct wave *work, bool sound, wpx_error *error);

    task steps;
    atomic_size_t steps_left;
    wpx_error error; /* of `queue` */
    struct wave *next;
} wave;

typedef struct wave_queue {
    read_call *call;
    wave *oldest, *newest;
    size_t count, items;
} wave_queue;

/* What a wave mostly waits for, which says how much should be under way beside it. */
typedef enum wave_pace {
    PACE_OF_LINK,
    PACE_OF_CORES, /* its steps are the decoding */
    PACE_OF_SCANS  /* its longest progressive scan, on one warp */
} wave_pace;

/* Retires waves until another may start, and gives that its workspace if the call has a GPU. */
wpx_status waves_make_room(wave_queue *all, wave_pace pace, scratch_need need, workspace **space,
                           wpx_error *error);

/* Retires waves only while their workspaces are needed for it. `gpu` need not be the call's. */
wpx_status waves_take_workspace(wave_queue *all, gpu_context *gpu, scratch_need need,
                                workspace **space, wpx_error *error);

/* With `now`, the calling thread has nothing else to do, and works too. */
void waves_start(wave_queue *all, wave *work, size_t steps, bool now);

/* Waits until the oldest wave's steps and kernels are done, also after a failure, and lands it. */
wpx_status waves_retire(wave_queue *all, wpx_error *error);
wpx_status waves_drain(wave_queue *all, wpx_error *error);

/* `usual` bytes, or less under a small cap, so that several waves still fit side by side. `ratio`
 * times as much is needed in all. */
size_t waves_scale_size(size_t usual, size_t ratio);

#endif
