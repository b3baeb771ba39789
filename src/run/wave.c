#include "run/wave.h"

#include "base/error.h"

/* Enough for staging, upload and the kernels' slow tails to overlap. */
#define WAVES_IN_FLIGHT 8
/* On the CPU route, enough to keep the other threads busy while one decodes a large image. */
#define ITEMS_PER_THREAD 16
/* More than a large GPU runs at once. The scratch cap is usually reached first. */
#define PROGRESSIONS_IN_FLIGHT 1024

size_t waves_scale_size(size_t usual, size_t ratio)
{
    while (usual * ratio > scratch_limit() / 4 && usual > 64 * KIB)
        usual /= 2;
    return usual;
}

static void run_step(void *context, size_t step)
{
    wave *work = context;
    if (work->call->abandoned)
        return;
    work->step(work, step);
    if (atomic_fetch_sub(&work->steps_left, 1) == 1 && work->space &&
        gpu_enter(work->call->gpu, &work->error) == WPX_OK) {
        work->queue(work, &work->error);
        gpu_leave();
    }
}

void waves_start(wave_queue *all, wave *work, size_t steps, bool now)
{
    *(all->oldest ? &all->newest->next : &all->oldest) = work;
    all->newest = work;
    all->count++;
    all->items += work->items;
    work->call = all->call;
    work->steps = (task){.run = run_step, .context = work, .steps = steps, .owner = all->call};
    atomic_store(&work->steps_left, steps);
    if (now)
        pool_run(&work->steps);
    else
        pool_post(&work->steps);
}

static wpx_status finish(wave *work, wpx_error *error)
{
    pool_finish(&work->steps);
    if (!work->space)
        return WPX_OK;
    /* A stream names its context, so it is drained even if that cannot be made current. */
    wpx_status entered = gpu_enter(work->call->gpu, error);
    wpx_status drained = gpu_drain(work->space->stream, error);
    if (entered == WPX_OK)
        gpu_leave();
    if (work->error.status != WPX_OK)
        return error_copy(error, &work->error);
    return entered != WPX_OK ? entered : drained;
}

wpx_status waves_retire(wave_queue *all, wpx_error *error)
{
    wave *work = all->oldest;
    workspace *space = work->space;
    all->oldest = work->next;
    all->count--;
    all->items -= work->items;
    wpx_status finished = finish(work, error);
    wpx_status landed = work->land(work, finished == WPX_OK && !all->call->abandoned, error);
    if (space)
        scratch_return(space);
    return finished != WPX_OK ? finished : landed;
}

wpx_status waves_drain(wave_queue *all, wpx_error *error)
{
    while (all->oldest)
        TRY(waves_retire(all, error));
    return WPX_OK;
}

wpx_status waves_make_room(wave_queue *all, wave_pace pace, scratch_need need, workspace **space,
                           wpx_error *error)
{
    size_t least_items = pace == PACE_OF_CORES   ? ITEMS_PER_THREAD * (size_t)pool_threads()
                         : pace == PACE_OF_SCANS ? PROGRESSIONS_IN_FLIGHT
                                                 : 0;
    while (all->oldest && all->count >= WAVES_IN_FLIGHT && all->items >= least_items) {
        TRY(waves_retire(all, error));
        TRY(call_report_progress(all->call, error));
    }
    *space = NULL;
    return all->call->gpu ? waves_take_workspace(all, all->call->gpu, need, space, error) : WPX_OK;
}

wpx_status waves_take_workspace(wave_queue *all, gpu_context *gpu, scratch_need need,
                                workspace **space, wpx_error *error)
{
    for (;;) {
        TRY(gpu_enter(gpu, error));
        wpx_status status = scratch_acquire(gpu, need, !all->oldest, space, error);
        gpu_leave();
        if (status != WPX_OK || *space || !all->oldest)
            return status;
        TRY(waves_retire(all, error));
        TRY(call_report_progress(all->call, error));
    }
}
