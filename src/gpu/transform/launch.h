/* Lays out and writes the jobs that transform decoded pixels, and launches their kernels. */
#ifndef WPX_GPU_TRANSFORM_LAUNCH_H
#define WPX_GPU_TRANSFORM_LAUNCH_H

#include "cuda/scratch.h"
#include "gpu/resize/launch.h"
#include "gpu/transform/jobs.h"
#include "plan/transform.h"

/* The counts that an image, or a whole wave, needs. An image's share of each array begins at the
 * sum of the loads of the images before it. */
typedef struct transform_load {
    size_t images, work_bytes;
    resize_load first, last;
    sweep_counts sweeps;
    size_t borders, border_blocks;
} transform_load;

/* The jobs of some images. All but `work` are offsets in the bytes that are uploaded. */
typedef struct transform_jobs {
    const read_request *request, *plain; /* the latter is request_for_pixels of the former */
    transform_load load;
    resize_layout first, last;
    size_t sweeps, extra, sweep_order, sweep_of_block, counters, borders, border_of_block;
    uint8_t *staged;
    uint64_t uploaded, work; /* the addresses of `staged` on the device, and of load.work_bytes */
} transform_jobs;

transform_load transform_measure(const transform *plan);
void transform_add_load(transform_load *sum, const transform_load *more);

/* Returns about how many bytes a load adds to the upload. */
size_t transform_job_bytes(const transform_load *load);

/* Sets the offsets, from the requests and the load. */
void transform_lay_out(transform_jobs *jobs, arena *room);

/* Writes the jobs of one image, which has its result in `to`. */
void transform_describe(const transform_jobs *jobs, const transform_load *before,
                        const transform *plan, const wpx_view *to);

/* Writes what all images share. Call it after transform_describe, and before the upload. */
void transform_describe_wave(const transform_jobs *jobs);

/* These two queue all kernels that write only the work memory, and then those that write the
 * results. */
wpx_status transform_launch_work(const workspace *space, const transform_jobs *jobs,
                                 wpx_error *error);
wpx_status transform_launch_results(const workspace *space, const transform_jobs *jobs,
                                    wpx_error *error);

#endif
