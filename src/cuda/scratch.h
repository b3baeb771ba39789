/* Scratch memory: workspaces that are kept between calls, all together under one cap. */
#ifndef WPX_CUDA_SCRATCH_H
#define WPX_CUDA_SCRATCH_H

#include "base/sizes.h"
#include "cuda/context.h"

/* Workspaces up to this size come in powers of two, with SCRATCH_DEVICE_RATIO times as much GPU
 * memory as pinned memory (or just as much, for plain uploads), so that any of them fits most
 * waves. */
#define SCRATCH_USUAL_PINNED (8 * MIB)
#define SCRATCH_DEVICE_RATIO 8

typedef struct scratch_need {
    size_t pinned, device;
} scratch_need;

/* What one wave works in. */
typedef struct workspace {
    gpu_context *gpu;
    void *stream;
    uint8_t *pinned; /* kernels reach it at the same address */
    device_address device;
    scratch_need size;
    size_t returned; /* its place in the order in which workspaces were returned */
    bool oversized;  /* it is too large for the wave that it was last lent to */
    size_t refusals; /* how often a wave had found no room when it was last lent */
    /* Since a wave last filled it: the loans during which another wave found no room. */
    size_t wasteful_loans;
    struct workspace *next;
} workspace;

/* How far scratch_acquire goes to find room under the cap. */
typedef enum scratch_urgency {
    SCRATCH_WAIT,    /* frees any idle workspace, and waits; only for a caller that holds none */
    SCRATCH_AT_ONCE, /* frees any idle workspace, but never waits */
    /* Frees only those that were not used lately or that the new one outsizes, and never waits. It
     * is for a caller that can retire a wave of its own instead. */
    SCRATCH_ONE_MORE
} scratch_urgency;

/* Lends a workspace. Without SCRATCH_WAIT, it gives NULL if there is no room or another caller is
 * waiting. With it, a need above the cap fails with WPX_ERROR_LIMIT. */
wpx_status scratch_acquire(gpu_context *gpu, scratch_need need, scratch_urgency urgency,
                           workspace **space, wpx_error *error);

/* Gives a workspace back. Its stream must be idle. Near the cap this may free it, which waits for
 * the whole GPU. */
void scratch_return(workspace *space);

/* Lowers the default cap to what suits a GPU with this much memory. */
void scratch_fit_default(size_t gpu_bytes);

size_t scratch_limit(void);
void scratch_set_limit(size_t bytes);
size_t scratch_size(void);

/* Frees the idle workspaces, and trims every GPU's pool of results. */
void scratch_free_idle(void);

#endif
