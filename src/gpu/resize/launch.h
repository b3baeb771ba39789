/* The host's side of the resizing kernels. */
#ifndef WPX_GPU_RESIZE_LAUNCH_H
#define WPX_GPU_RESIZE_LAUNCH_H

#include "cuda/context.h"
#include "gpu/arena.h"
#include "gpu/resize/jobs.h"
#include "plan/passes.h"

/* The sum over the images before one says where its own share begins. */
typedef struct resize_load {
    size_t images, simple_images, planes, blocks[2];
} resize_load;

/* Offsets in what is uploaded. */
typedef struct resize_layout {
    size_t table, means, weights, jobs[2], job_of_block[2];
} resize_layout;

/* One image's place in a wave. */
typedef struct resize_place {
    const resize_layout *layout;
    const resize_load *before;
    uint8_t *staged;
    uint64_t work; /* the address of its passes_work_bytes */
} resize_place;

resize_load resize_measure(const resizing *plan);
void resize_add_load(resize_load *sum, const resize_load *more);
void resize_lay_out(const read_request *request, const resize_load *load, arena *room,
                    resize_layout *layout);

/* Writes the jobs of one plane, and with plane 0 those of the weights. Returns its last job. */
pass_job *resize_describe(const read_request *request, const resizing *plan,
                          const resize_place *place, size_t plane, const plane_place *from,
                          const plane_place *to);

/* Leaves the target of an image of one plane as it is. */
void resize_leave_out(const resize_place *place);

/* Writes what all images share. Call it before the upload. */
void resize_describe_wave(const read_request *request, const resize_layout *layout,
                          uint8_t *staged);

/* The parameter for a pass, where the staged bytes have been put at `memory`. */
resize_wave resize_parameter(const read_request *request, const resize_layout *layout,
                             const uint8_t *memory, int pass);

/* Pass 0 comes with the weights. Only pass 1 writes results. */
wpx_status resize_launch(gpu_context *gpu, void *stream, const resize_load *load, resize_wave wave,
                         int pass, wpx_error *error);

#endif
