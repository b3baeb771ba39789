/* The last passes over slices whose samples are not their result. */
#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "cpu/resize.h"
#include "gpu/resize/launch.h"
#include "run/convert.h"
#include "run/slices/slice_read.h"

#define ZONES_PER_STEP 8

wpx_status slices_convert(read_call *call, const slice_read *list, wpx_error *error)
{
    size_t count = 0;
    for (const slice_read *one_slice = list; one_slice; one_slice = one_slice->next)
        count += one_slice->plan->converted;
    if (count == 0)
        return WPX_OK;
    const convert_job **jobs = (const convert_job **)malloc(count * sizeof(convert_job *));
    if (!jobs)
        return FAIL_MEMORY(error);
    count = 0;
    for (const slice_read *one_slice = list; one_slice; one_slice = one_slice->next)
        if (one_slice->plan->converted)
            jobs[count++] = &one_slice->plan->conversion;
    wpx_status status = convert_run(call, &call->request, jobs, count, error);
    free((void *)jobs);
    return status;
}

typedef struct resize_round {
    read_call *call;
    resize_load load;
    resize_layout layout;
    uint8_t *staged;
    size_t size;
    int pass; /* the pass that the thread pool is running */
} resize_round;

static void describe(const resize_round *round, const slice_read *list)
{
    const read_request *request = &round->call->request;
    resize_load before = {0};
    resize_describe_wave(request, &round->layout, round->staged);
    for (const slice_read *one_slice = list; one_slice; one_slice = one_slice->next) {
        const slice *plan = one_slice->plan;
        if (!plan->resized)
            continue;
        wpx_view result;
        batch_view(round->call->batch, one_slice->index, &result);
        resize_place place = {&round->layout, &before, round->staged, plan->work};
        for (size_t plane = 0; plane < plan->resize.planes; plane++) {
            plane_place from = slice_plane(plan, &plan->staged, plane);
            plane_place to = slice_plane(plan, &result, plane);
            resize_describe(request, &plan->resize, &place, plane, &from, &to);
        }
        resize_load own = resize_measure(&plan->resize);
        resize_add_load(&before, &own);
    }
}

static void weigh_step(void *context, size_t step)
{
    const resize_round *round = context;
    weigh_axis((const weights_job *)(round->staged + round->layout.weights) + step, 0, 1);
}

static void pass_step(void *context, size_t step)
{
    const resize_round *round = context;
    resize_args args =
        resize_parameter(&round->call->request, &round->layout, round->staged, round->pass);
    size_t end = min_size((step + 1) * ZONES_PER_STEP, round->load.blocks[round->pass]);
    for (size_t block = step * ZONES_PER_STEP; block < end; block++) {
        const pass_job *job = &args.jobs[args.job_of_block[block]];
        cpu_resize_zone(job, &args.rule, block - job->first_block);
    }
}

static void run_on_cpu(resize_round *round)
{
    pool_run(&(task){.run = weigh_step,
                     .context = round,
                     .steps = 2 * round->load.images,
                     .owner = round->call});
    for (round->pass = 0; round->pass < 2; round->pass++)
        if (round->load.blocks[round->pass] > 0)
            pool_run(&(task){.run = pass_step,
                             .context = round,
                             .steps = divide_up(round->load.blocks[round->pass], ZONES_PER_STEP),
                             .owner = round->call});
}

static wpx_status queue_passes(void *context, uint8_t *memory, void *stream, wpx_error *error)
{
    const resize_round *round = context;
    const read_call *call = round->call;
    TRY(cuda_check(cuda.upload((device_address)memory, round->staged, round->size, stream),
                   "copy to the GPU", error));
    for (int pass = 0; pass < 2; pass++)
        TRY(resize_launch(call->gpu, stream, &round->load,
                          resize_parameter(&call->request, &round->layout, memory, pass), pass,
                          error));
    return WPX_OK;
}

wpx_status slices_resize(read_call *call, const slice_read *list, wpx_error *error)
{
    resize_round round = {.call = call};
    for (const slice_read *one_slice = list; one_slice; one_slice = one_slice->next) {
        resize_load own =
            one_slice->plan->resized ? resize_measure(&one_slice->plan->resize) : (resize_load){0};
        resize_add_load(&round.load, &own);
    }
    if (round.load.images == 0)
        return WPX_OK;
    arena room = {0};
    resize_lay_out(&call->request, &round.load, &room, &round.layout);
    round.size = room.size;
    round.staged = malloc(room.size);
    if (!round.staged)
        return FAIL_MEMORY(error);
    describe(&round, list);
    wpx_status status = WPX_OK;
    if (call->gpu)
        status = call_run_on_gpu(call, room.size, queue_passes, &round, error);
    else
        run_on_cpu(&round);
    free(round.staged);
    return status;
}
