#include "run/convert.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "gpu/chunks/launch.h"

#define PIXELS_PER_STEP ((uint64_t)1 << 14)

typedef struct host_conversion {
    const convert_job *job;
    convert_rule rule;
} host_conversion;

static void convert_step(void *context, size_t step)
{
    const host_conversion *work = context;
    convert_pixels(work->job, &work->rule, step * PIXELS_PER_STEP, (step + 1) * PIXELS_PER_STEP, 1);
}

static size_t palette_bytes(const convert_job *job)
{
    return job->model == MODEL_PALETTE ? 3 * sizeof(uint16_t) << job->bits : 0;
}

typedef struct gpu_conversion {
    const read_call *call;
    const read_request *request;
    const convert_job *const *jobs;
    size_t count;
    uint8_t *staged; /* the means and deviations, the jobs, and then the palettes */
} gpu_conversion;

static wpx_status queue_conversion(void *context, uint8_t *memory, void *stream, wpx_error *error)
{
    const gpu_conversion *work = context;
    const read_request *request = work->request;
    uint8_t *staged = work->staged;
    size_t means = request->means_count * sizeof(float), jobs = 2 * means;
    size_t size = jobs + work->count * sizeof(convert_job), pixels = 0;
    memcpy(staged, request->mean, means);
    memcpy(staged + means, request->std, means);
    convert_rule rule = request_rule(request);
    rule.mean = (float *)memory;
    rule.std = (float *)(memory + means);
    convert_job *job = (convert_job *)(staged + jobs);
    for (size_t i = 0; i < work->count; i++) {
        *job = *work->jobs[i];
        if (palette_bytes(job) > 0)
            memcpy(staged + size, (const void *)job->palette, palette_bytes(job));
        job->palette = (uintptr_t)memory + size;
        size += palette_bytes(job);
        pixels = max_size(pixels, job++->pixels);
    }
    TRY(cuda_check(cuda.upload((device_address)memory, staged, size, stream), "copy to the GPU",
                   error));
    return convert_launch(work->call->gpu, (convert_job *)(memory + jobs), work->count, pixels,
                          rule, stream, error);
}

wpx_status convert_run(read_call *call, const read_request *request, const convert_job *const *jobs,
                       size_t count, wpx_error *error)
{
    size_t bytes = 2 * request->means_count * sizeof(float);
    for (size_t i = 0; i < count; i++) {
        host_conversion work = {jobs[i], request_rule(request)};
        bytes += sizeof(convert_job) + palette_bytes(work.job);
        if (!call->gpu)
            pool_run(&(task){.run = convert_step,
                             .context = &work,
                             .steps = divide_up(work.job->pixels, PIXELS_PER_STEP),
                             .owner = call});
    }
    if (!call->gpu || count == 0)
        return WPX_OK;
    gpu_conversion work = {call, request, jobs, count, malloc(bytes)};
    if (!work.staged)
        return FAIL_MEMORY(error);
    wpx_status status = call_run_on_gpu(call, bytes, queue_conversion, &work, error);
    free(work.staged);
    return status;
}
