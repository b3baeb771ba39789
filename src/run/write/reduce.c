/* Halves the rows and columns of planes, with a kernel or on the thread pool. */
#include "run/write/reduce.h"

#include "array/array.h"
#include "base/error.h"
#include "base/exact.h"
#include "base/pool.h"
#include "base/sizes.h"
#include "base/view.h"
#include "format/tiff/write/plan.h"
#include "plan/request.h"

#define MOST_BLOCKS 4096
#define STEP_PIXELS ((size_t)1 << 15)

reduce_rule reduce_rule_for(wpx_dtype dtype, bool nearest, const wpx_metadata *metadata)
{
    reduce_rule rule = {.dtype = dtype, .parts = 1, .nearest = nearest};
    if (is_complex_dtype(dtype)) {
        rule.dtype = dtype == WPX_COMPLEX64 ? WPX_FLOAT32 : WPX_FLOAT64;
        rule.parts = 2;
    }
    rule.size = (uint32_t)dtype_size(rule.dtype);
    rule.is_float = is_float_dtype(rule.dtype);
    if (!metadata->has_nodata || rule.parts == 2)
        return rule;
    long double nodata = exact_number(metadata->nodata, metadata->nodata_bits);
    uint64_t bits = exact_element(nodata, dtype);
    /* No pixel has a value that its dtype cannot hold, but the largest may arrive rounded up. */
    rule.has_nodata = rule.is_float ||
                      exact_fits(nodata, 8 * (int)rule.size, is_signed_integer(dtype)) ||
                      nodata == (is_signed_integer(dtype) ? (double)(int64_t)bits : (double)bits);
    rule.nodata = bits & UINT64_MAX >> (64 - 8 * rule.size);
    return rule;
}

wpx_status array_like(const wpx_view *view, gpu_context *gpu, wpx_array **array, wpx_error *error)
{
    wpx_view made = *view;
    buffer *memory;
    TRY(buffer_allocate(gpu, view_bytes(view), &memory, error));
    made.data = memory->data;
    made.device = device_of(gpu);
    view_set_c_strides(&made);
    wpx_status status = array_make(&made, memory, WPX_ROUTE_NONE, array, error);
    buffer_release(memory);
    return status;
}

static void reduce_step(void *context, size_t step)
{
    const reduce_job job = *(const reduce_job *)context;
    uint32_t width = (job.columns + 1) / 2;
    size_t first = step * STEP_PIXELS, line = first / width;
    uint32_t column = (uint32_t)(first % width);
    for (size_t left = min_size(STEP_PIXELS, job.pixels - first); left > 0; line++, column = 0)
        for (; column < width && left > 0; column++, left--)
            reduce_pixel(&job, line, column);
}

static wpx_status run_job(reduce_job *job, gpu_context *gpu, wpx_error *error)
{
    if (!gpu) {
        pool_run(&(task){
            .run = reduce_step, .context = job, .steps = divide_up(job->pixels, STEP_PIXELS)});
        return WPX_OK;
    }
    void *stream;
    TRY(gpu_enter(gpu, error));
    wpx_status status = gpu_take_stream(gpu, &stream, error);
    if (status == WPX_OK) {
        status = gpu_launch(gpu, KERNEL_reduce_planes,
                            min_size(divide_up(job->pixels, REDUCE_THREADS), MOST_BLOCKS),
                            REDUCE_THREADS, 0, stream, job, error);
        if (status == WPX_OK)
            status = gpu_drain(stream, error);
        gpu_return_stream(gpu, stream);
    }
    gpu_leave();
    return status;
}

wpx_status reduce_view(const reduce_rule *rule, const wpx_view *from, gpu_context *gpu,
                       wpx_array **half, wpx_error *error)
{
    wpx_array *uploaded = NULL;
    if (gpu && from->device.kind == WPX_DEVICE_CPU) {
        TRY(wpx_array_copy(&(wpx_array){.view = *from}, device_of(gpu), &uploaded, error));
        from = &uploaded->view;
    }
    wpx_view shape = *from;
    shape.shape[1] -= shape.shape[1] / 2;
    shape.shape[2] -= shape.shape[2] / 2;
    *half = NULL;
    wpx_status status = array_like(&shape, gpu, half, error);
    if (status == WPX_OK) {
        reduce_job job = {.rule = *rule,
                          .from = from->data,
                          .rows = (uint32_t)from->shape[1],
                          .columns = (uint32_t)from->shape[2],
                          .samples = (uint32_t)from->shape[3],
                          .to = (*half)->view.data,
                          .pixels = (uint64_t)(shape.shape[0] * shape.shape[1] * shape.shape[2])};
        memcpy(job.strides, from->strides, sizeof job.strides);
        status = run_job(&job, gpu, error);
    }
    if (status != WPX_OK)
        wpx_array_release(*half);
    wpx_array_release(uploaded);
    return status;
}
