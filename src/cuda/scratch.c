#include "cuda/scratch.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/host.h"
#include "base/watch.h"
#include "cuda/memory.h"

#define SMALLEST_PINNED (64 * KIB)
#define LARGEST_DEFAULT_LIMIT (1024 * MIB)
/* A workspace that came back within this many returns, of all threads, is likely to be needed
 * again. Replacing it waits for the whole GPU and takes milliseconds more, and near the cap a
 * repeated call would do so each time. So it gives way only to a larger one that can do its work
 * too. That one cannot be displaced by a smaller one in turn. */
#define RECENT_RETURNS 16
/* Large workspaces that other work has left can keep a call from having enough waves under the cap.
 * One is freed after this many loans that it was too large for and in which a wave found no room,
 * unless a wave fills it in between. Those waves have by then lost about as much time as replacing
 * it takes. */
#define MOST_WASTEFUL_LOANS 64

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_size_t held;
static atomic_size_t chosen_limit;                      /* the caller's, or 0 */
static atomic_size_t gpu_limit = LARGEST_DEFAULT_LIMIT; /* what suits the smallest GPU so far */
static workspace *idle;                                 /* the most recently used first */
static size_t returns;  /* how often a workspace has been returned */
static size_t refusals; /* how often there was no room for one more wave */

/* Waiting callers are served in turn, so that small needs cannot starve a large one. */
typedef struct waiter {
    struct waiter *next;
} waiter;
static waiter *first_waiter;

/* A child may use CUDA if its parent has not. The lock may then have been held, but guarded no
 * workspace. */
static void enter_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, enter_child);
}

static size_t total(scratch_need size)
{
    return size.pinned + size.device;
}

static scratch_need rounded(scratch_need need)
{
    size_t pinned = SMALLEST_PINNED, ratio = need.device > need.pinned ? SCRATCH_DEVICE_RATIO : 1;
    while (pinned < need.pinned || pinned * ratio < need.device)
        pinned *= 2;
    scratch_need size = {pinned, pinned * ratio};
    if (pinned > SCRATCH_USUAL_PINNED)
        size = (scratch_need){round_up(need.pinned, SCRATCH_USUAL_PINNED),
                              round_up(need.device, 2 * SCRATCH_USUAL_PINNED)};
    return total(size) <= scratch_limit() ? size : need;
}

static void destroy(workspace *space)
{
    if (gpu_enter(space->gpu, NULL) == WPX_OK) {
        if (space->pinned)
            cuda.release_pinned(space->pinned);
        if (space->device)
            cuda.release(space->device);
        if (space->stream)
            gpu_return_stream(space->gpu, space->stream);
        gpu_leave();
    }
    free(space);
}

/* Whether the workspace is on this GPU, and large enough for the need. */
static bool serves(const workspace *space, const gpu_context *gpu, scratch_need need)
{
    return space->gpu == gpu && space->size.pinned >= need.pinned &&
           space->size.device >= need.device;
}

/* Whether an idle workspace may be freed to make room. If `successor` is set, one that was used
 * lately gives way only to a workspace that can do its work too. */
static bool gives_way(const workspace *space, const workspace *successor)
{
    return !successor || returns - space->returned >= RECENT_RETURNS ||
           serves(successor, space->gpu, space->size);
}

/* Frees idle workspaces that give way to `successor`, the least recently used first, until at most
 * `target` bytes are held. Under the lock. */
static void shrink(size_t target, const workspace *successor)
{
    while (held > target) {
        workspace **last = NULL;
        for (workspace **link = &idle; *link; link = &(*link)->next)
            last = gives_way(*link, successor) ? link : last;
        if (!last)
            return;
        workspace *space = *last;
        *last = space->next;
        held -= total(space->size);
        destroy(space);
    }
}

/* Takes the smallest idle workspace that fits, or else reserves room for a new one of `size` and
 * gives NULL. Any idle workspace makes way if the caller `insists`. Returns false if
 * neither is possible. Under the lock. */
static bool find_room(gpu_context *gpu, scratch_need need, scratch_need size, bool insists,
                      workspace **found)
{
    workspace **best = NULL;
    const workspace planned = {.gpu = gpu, .size = size}, *successor = insists ? NULL : &planned;
    size_t freeable = 0;
    for (workspace **link = &idle; *link; link = &(*link)->next) {
        scratch_need has = (*link)->size;
        if (gives_way(*link, successor))
            freeable += total(has);
        if (serves(*link, gpu, need) && (!best || total(has) < total((*best)->size)))
            best = link;
    }
    *found = best ? *best : NULL;
    if (best) {
        *best = (*best)->next;
        return true;
    }
    size_t limit = scratch_limit();
    if (held - freeable + total(size) > limit)
        return false;
    shrink(limit - total(size), successor);
    held += total(size);
    return true;
}

static wpx_status create(gpu_context *gpu, scratch_need size, workspace **made, wpx_error *error)
{
    workspace *space = calloc(1, sizeof *space);
    if (!space)
        return FAIL_MEMORY(error);
    space->gpu = gpu;
    space->size = size;
    wpx_status status = gpu_take_stream(gpu, &space->stream, error);
    if (status == WPX_OK) {
        int result = cuda.allocate(&space->device, size.device);
        if (result == CUDA_OUT_OF_MEMORY) {
            scratch_free_idle();
            result = cuda.allocate(&space->device, size.device);
        }
        status = cuda_check(result, "allocate scratch memory", error);
    }
    if (status == WPX_OK)
        status = cuda_check(cuda.allocate_pinned((void **)&space->pinned, size.pinned,
                                                 CUDA_HOST_PORTABLE_AND_MAPPED),
                            "allocate pinned host memory", error);
    if (status == WPX_OK)
        *made = space;
    else
        destroy(space);
    return status;
}

/* Waits for this caller's turn, and then until find_room succeeds. Under the lock. */
static wpx_status await_room(gpu_context *gpu, scratch_need need, scratch_need *size,
                             workspace **found, wpx_error *error)
{
    waiter own = {0}, **link = &first_waiter;
    while (*link)
        link = &(*link)->next;
    *link = &own;
    wpx_status status = WPX_OK;
    while (status == WPX_OK) {
        *size = rounded(need);
        if (first_waiter == &own && find_room(gpu, need, *size, true, found))
            break;
        if (first_waiter == &own && total(need) > scratch_limit())
            status = FAIL(error, WPX_ERROR_LIMIT,
                          "%zu bytes of scratch memory are needed, above the cap of %zu",
                          total(need), scratch_limit());
        else if (!watch_wait(&changed, &lock, WATCH_INTERVAL))
            status = watch_fail(error);
    }
    for (link = &first_waiter; *link != &own;)
        link = &(*link)->next;
    *link = own.next;
    pthread_cond_broadcast(&changed);
    return status;
}

wpx_status scratch_acquire(gpu_context *gpu, scratch_need need, scratch_urgency urgency,
                           workspace **space, wpx_error *error)
{
    bool wait = urgency == SCRATCH_WAIT;
    *space = NULL;
    pthread_mutex_lock(&lock);
    scratch_need size = rounded(need);
    bool room = !first_waiter && find_room(gpu, need, size, urgency != SCRATCH_ONE_MORE, space);
    wpx_status status = room || !wait ? WPX_OK : await_room(gpu, need, &size, space, error);
    refusals += !room && urgency == SCRATCH_ONE_MORE;
    size_t refusals_now = refusals;
    pthread_mutex_unlock(&lock);
    if (status != WPX_OK || !(room || wait))
        return status;
    status = *space ? WPX_OK : create(gpu, size, space, error);
    if (status == WPX_OK) {
        (*space)->refusals = refusals_now;
        /* An eighth too much costs about one of a call's eight waves. */
        (*space)->oversized = total(size) < total((*space)->size) / 8 * 7;
    } else {
        pthread_mutex_lock(&lock);
        held -= total(size);
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&lock);
    }
    return status;
}

void scratch_return(workspace *space)
{
    pthread_mutex_lock(&lock);
    space->returned = ++returns;
    space->wasteful_loans =
        space->oversized ? space->wasteful_loans + (refusals != space->refusals) : 0;
    if (space->wasteful_loans >= MOST_WASTEFUL_LOANS) {
        held -= total(space->size);
        destroy(space);
    } else {
        space->next = idle;
        idle = space;
    }
    shrink(scratch_limit(), NULL);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void scratch_fit_default(size_t gpu_bytes)
{
    gpu_limit = min_size(gpu_limit, gpu_bytes / 8);
}

/* Pinned memory counts against a container's limit. */
size_t scratch_limit(void)
{
    size_t chosen = chosen_limit;
    return chosen ? chosen : min_size(gpu_limit, host_memory_limit() / 4);
}

void scratch_set_limit(size_t bytes)
{
    if (cuda_forked()) {
        chosen_limit = bytes;
        return;
    }
    pthread_mutex_lock(&lock);
    chosen_limit = bytes;
    shrink(scratch_limit(), NULL);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

size_t scratch_size(void)
{
    return cuda_forked() ? 0 : held;
}

void scratch_free_idle(void)
{
    if (cuda_forked())
        return;
    pthread_mutex_lock(&lock);
    shrink(0, NULL);
    pthread_mutex_unlock(&lock);
    for (int index = 0; index < MOST_GPUS; index++) {
        gpu_context *gpu = gpu_if_open(index);
        if (gpu && gpu_enter(gpu, NULL) == WPX_OK) {
            gpu_trim(gpu);
            gpu_leave();
        }
    }
}
