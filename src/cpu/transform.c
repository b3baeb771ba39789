/* Writes the jobs that the kernels would get, and runs them one after another. */
#include "cpu/transform.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/resize.h"
#include "gpu/transform/launch.h"

static void run_resizing(const read_request *request, const resize_layout *layout,
                         const resize_load *load, const uint8_t *staged)
{
    for (int pass = 0; pass < 2; pass++) {
        resize_args args = resize_parameter(request, layout, staged, pass);
        for (size_t i = 0; pass == 0 && i < 2 * load->images; i++)
            weigh_axis(&args.weights[i], 0, 1);
        for (size_t block = 0; block < load->blocks[pass]; block++) {
            const pass_job *job = &args.jobs[args.job_of_block[block]];
            cpu_resize_zone(job, &args.rule, block - job->first_block);
        }
    }
}

static void make_table(const sweep_job *job)
{
    for (uint32_t colour = 0; colour < 3; colour++) {
        const uint32_t *histogram = histogram_of(job, (const uint32_t *)job->histogram, colour);
        level_counts counts = count_levels(histogram, 0);
        for (uint32_t level = 0; level < LEVELS; counts.below += histogram[level++])
            ((uint8_t *)job->to)[colour * LEVELS + level] =
                table_entry((wpx_op_kind)job->table_of, job->factor, histogram, counts, level);
    }
}

/* The job is a copy, so that the compiler knows that no write changes it. */
__attribute__((flatten)) static void run_sweep(const sweep_job job)
{
    for (uint32_t item = 0; item < job.items; item++)
        sweep_item(&job, (sweep_kind)job.kind, item, (uint32_t *)job.histogram);
}

static void run_jobs(const transform_jobs *jobs)
{
    run_resizing(jobs->plain, &jobs->first, &jobs->load.first, jobs->staged);
    const sweep_job *sweeps = (const sweep_job *)(jobs->staged + jobs->sweeps);
    for (const sweep_job *job = sweeps; job < sweeps + jobs->load.sweeps.jobs; job++)
        if (job->kind == SWEEP_TABLE)
            make_table(job);
        else
            run_sweep(*job);
    run_resizing(jobs->request, &jobs->last, &jobs->load.last, jobs->staged);
    convert_rule rule = request_rule(jobs->request);
    for (size_t i = 0; i < jobs->load.borders; i++)
        fill_border((const border_job *)(jobs->staged + jobs->borders) + i, &rule, 0, UINT64_MAX,
                    1);
}

wpx_status cpu_transform(const read_request *request, const read_request *plain,
                         const transform *plan, const wpx_view *to, wpx_error *error)
{
    transform_jobs jobs = {request, plain, transform_measure(plan)};
    arena room = {0};
    transform_lay_out(&jobs, &room);
    size_t work = arena_take(&room, jobs.load.work_bytes);
    jobs.staged = malloc(room.size);
    if (!jobs.staged)
        return FAIL_MEMORY(error);
    jobs.uploaded = (uintptr_t)jobs.staged;
    jobs.work = jobs.uploaded + work;
    transform_describe(&jobs, &(transform_load){0}, plan, to);
    transform_describe_wave(&jobs);
    run_jobs(&jobs);
    free(jobs.staged);
    return WPX_OK;
}
