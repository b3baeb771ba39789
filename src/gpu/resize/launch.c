/* Lays out and writes the jobs of the resizing kernels, and launches them. */
#include "gpu/resize/launch.h"

#include "base/error.h"

resize_load resize_measure(const resizing *plan)
{
    if (plan->planes == 0)
        return (resize_load){0};
    return (resize_load){
        1,
        passes_are_simple(plan),
        plan->planes,
        {plan->planes * passes_zones(plan, 0), plan->planes * passes_zones(plan, 1)}};
}

void resize_add_load(resize_load *sum, const resize_load *more)
{
    sum->images += more->images;
    sum->simple_images += more->simple_images;
    sum->planes += more->planes;
    sum->blocks[0] += more->blocks[0];
    sum->blocks[1] += more->blocks[1];
}

void resize_lay_out(const read_request *request, const resize_load *load, arena *room,
                    resize_layout *layout)
{
    layout->table = arena_take(room, request_table_bytes(request));
    layout->means = arena_take(room, 2 * request->means_count * sizeof(float));
    layout->weights = arena_take(room, 2 * load->images * sizeof(weights_job));
    for (int pass = 0; pass < 2; pass++) {
        layout->jobs[pass] = arena_take(room, load->planes * sizeof(pass_job));
        layout->job_of_block[pass] = arena_take(room, load->blocks[pass] * sizeof(uint32_t));
    }
}

static pass_job *job_at(const resize_place *place, int pass, size_t plane)
{
    return (pass_job *)(place->staged + place->layout->jobs[pass]) + place->before->planes + plane;
}

pass_job *resize_describe(const read_request *request, const resizing *plan,
                          const resize_place *place, size_t plane, const plane_place *from,
                          const plane_place *to)
{
    const resize_layout *layout = place->layout;
    weights_job *weights = (weights_job *)(place->staged + layout->weights);
    if (plane == 0)
        passes_describe_weights(plan, place->work, weights + 2 * place->before->images);
    pass_job jobs[2];
    passes_describe(plan, request->fill, place->work, plane, from, to, jobs);
    for (int pass = 0; pass < 2; pass++) {
        size_t blocks = passes_zones(plan, pass);
        jobs[pass].first_block = (uint32_t)(place->before->blocks[pass] + plane * blocks);
        *job_at(place, pass, plane) = jobs[pass];
        map_blocks(place->staged + layout->job_of_block[pass], jobs[pass].first_block, blocks,
                   place->before->planes + plane);
    }
    return job_at(place, 1, plane);
}

void resize_leave_out(const resize_place *place)
{
    pass_job *job = job_at(place, 1, 0);
    (job->vertical ? &job->along : &job->across)->length = 0;
}

void resize_describe_wave(const read_request *request, const resize_layout *layout, uint8_t *staged)
{
    size_t means = request->means_count * sizeof(float);
    memcpy(staged + layout->table, &request->table, request_table_bytes(request));
    memcpy(staged + layout->means, request->mean, means);
    memcpy(staged + layout->means + means, request->std, means);
}

resize_args resize_parameter(const read_request *request, const resize_layout *layout,
                             const uint8_t *memory, int pass)
{
    resize_args args = {(const weights_job *)(memory + layout->weights),
                        (const pass_job *)(memory + layout->jobs[pass]),
                        (const uint32_t *)(memory + layout->job_of_block[pass]),
                        {request_rule(request), (const element_table *)(memory + layout->table)}};
    args.rule.values.mean = (const float *)(memory + layout->means);
    args.rule.values.std = args.rule.values.mean + request->means_count;
    return args;
}

wpx_status resize_launch(gpu_context *gpu, void *stream, const resize_load *load, resize_args args,
                         int pass, wpx_error *error)
{
    size_t blocks = load->blocks[pass];
    TRY(gpu_launch(gpu, KERNEL_resize_weights, pass == 0 ? 2 * load->images : 0, WEIGHTS_THREADS, 0,
                   stream, &args, error));
    TRY(gpu_launch(gpu, KERNEL_resize_bytes, load->simple_images > 0 ? blocks : 0, PASS_THREADS, 0,
                   stream, &args, error));
    return gpu_launch(gpu, KERNEL_resize_any, load->simple_images < load->images ? blocks : 0,
                      PASS_THREADS, 0, stream, &args, error);
}
