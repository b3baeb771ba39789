/* The host's side of the resizing kernels. */
#ifndef WPX_GPU_RESIZE_LAUNCH_H
#define WPX_GPU_RESIZE_LAUNCH_H

#include "cuda/context.h"
#include "gpu/arena.h"
#include "gpu/resize/jobs.h"
#include "plan/passes.h"

/* The counts that an image, or a whole wave, needs. An image's share of each array begins at the
 * sum of the loads of the images before it. */
typedef struct resize_load {
    size_t images, simple_images, planes, blocks[2];
} resize_load;

/* Where the resizing kernels' arrays lie, as offsets in the uploaded bytes. */
typedef struct resize_layout {
    size_t table, means, weights, jobs[2], job_of_block[2];
} resize_layout;

/* One image's place in a wave. */
typedef struct resize_place {
    const resize_layout *layout;
    const resize_load *before;
    uint8_t *staged;
    uint64_t work; /* the address of the image's working memory, of passes_work_bytes */
} resize_place;

resize_load resize_measure(const resizing *plan);
void resize_add_load(resize_load *sum, const resize_load *more);
void resize_lay_out(const read_request *request, const resize_load *load, arena *room,
                    resize_layout *layout);

/* Writes both passes' jobs for one plane, and with plane 0 those of the weights too. Returns the
 * second pass's job. */
pass_job *resize_describe(const read_request *request, const resizing *plan,
                          const resize_place *place, size_t plane, const plane_place *from,
                          const plane_place *to);

/* Empties the last pass of an image of one plane, so that its target stays as it is. */
void resize_leave_out(const resize_place *place);

/* Writes the element table, means and deviations. Call it before the upload. */
void resize_describe_wave(const read_request *request, const resize_layout *layout,
                          uint8_t *staged);

/* Returns the kernels' parameter for a pass, given that the staged bytes lie at `memory`. */
resize_args resize_parameter(const read_request *request, const resize_layout *layout,
                             const uint8_t *memory, int pass);

/* Queues one pass. Pass 0 computes the weights first, and only pass 1 writes results. */
wpx_status resize_launch(gpu_context *gpu, void *stream, const resize_load *load, resize_args args,
                         int pass, wpx_error *error);

#endif
