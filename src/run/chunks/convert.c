/* The second pass over slices whose samples are not their result. */
#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "gpu/chunks/launch.h"
#include "run/chunks/cutout.h"

#define PIXELS_PER_STEP ((uint64_t)1 << 14)

typedef struct host_conversion {
    const convert_job *job;
    convert_rule rule;
} host_conversion;

static convert_rule rule_of(const read_request *request)
{
    return (convert_rule){request->arithmetic, request->values.unit, request->values.factor,
                          request->mean,       request->std,         request->means_count > 1};
}

static void convert_step(void *context, size_t step)
{
    const host_conversion *work = context;
    uint64_t end = min_size((step + 1) * PIXELS_PER_STEP, work->job->pixels);
    for (uint64_t pixel = step * PIXELS_PER_STEP; pixel < end; pixel++)
        convert_pixel(work->job, &work->rule, pixel);
}

static size_t palette_bytes(const convert_job *job)
{
    return job->model == MODEL_PALETTE ? 3 * sizeof(uint16_t) << job->bits : 0;
}

/* `staged` is uploaded to `address`: the means, the jobs, and then the palettes. */
static wpx_status convert_on_gpu(const read_call *call, const cutout *list, size_t count,
                                 uint8_t *staged, uint8_t *address, wpx_error *error)
{
    const read_request *request = &call->request;
    size_t means = request->means_count * sizeof(float), jobs = 2 * means;
    size_t size = jobs + count * sizeof(convert_job), pixels = 0;
    memcpy(staged, request->mean, means);
    memcpy(staged + means, request->std, means);
    convert_rule rule = rule_of(request);
    rule.mean = (float *)address;
    rule.std = (float *)(address + means);
    for (convert_job *job = (convert_job *)(staged + jobs); list; list = list->next, job++) {
        *job = list->plan.conversion;
        if (palette_bytes(job) > 0)
            memcpy(staged + size, (const void *)job->palette, palette_bytes(job));
        job->palette = (uintptr_t)address + size;
        size += palette_bytes(job);
        pixels = max_size(pixels, job->pixels);
    }
    void *stream;
    TRY(gpu_take_stream(call->gpu, &stream, error));
    wpx_status status = cuda_check(cuda.upload((device_address)address, staged, size, stream),
                                   "copy to the GPU", error);
    if (status == WPX_OK)
        status = call_follow_gates(call, stream, error);
    if (status == WPX_OK)
        status = convert_launch(call->gpu, (convert_job *)(address + jobs), count, pixels, rule,
                                stream, error);
    wpx_status drained = gpu_drain(stream, status == WPX_OK ? error : NULL);
    gpu_return_stream(call->gpu, stream);
    return status != WPX_OK ? status : drained;
}

wpx_status cutouts_convert(read_call *call, const cutout *list, wpx_error *error)
{
    size_t count = 0, bytes = 2 * call->request.means_count * sizeof(float);
    for (const cutout *part = list; part; part = part->next, count++) {
        host_conversion work = {&part->plan.conversion, rule_of(&call->request)};
        bytes += sizeof(convert_job) + palette_bytes(work.job);
        if (!call->gpu)
            pool_run(&(task){.run = convert_step,
                             .context = &work,
                             .steps = divide_up(work.job->pixels, PIXELS_PER_STEP),
                             .owner = call});
    }
    if (!call->gpu || count == 0)
        return WPX_OK;
    buffer *memory;
    TRY(buffer_allocate(call->gpu, bytes, &memory, error));
    uint8_t *staged = malloc(bytes);
    wpx_status status = staged ? gpu_enter(call->gpu, error) : FAIL_MEMORY(error);
    if (status == WPX_OK) {
        status = convert_on_gpu(call, list, count, staged, memory->data, error);
        gpu_leave();
    }
    free(staged);
    buffer_release(memory);
    return status;
}
