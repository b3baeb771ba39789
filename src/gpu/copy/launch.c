/* Turns two views into a copy_job, and launches copy_elements. */
#include "gpu/copy/launch.h"

#include "base/sizes.h"
#include "base/view.h"
#include "gpu/copy/jobs.h"

#define MOST_BLOCKS 4096

wpx_status copy_launch(gpu_context *gpu, const wpx_view *to, const wpx_view *from, void *stream,
                       wpx_error *error)
{
    /* A complex number is aligned only as its two parts are. */
    size_t parts = to->dtype >= WPX_COMPLEX64 ? 2 : 1, size = dtype_size(to->dtype) / parts;
    copy_job job = {.to = to->data,
                    .from = from ? from->data : NULL,
                    .words = view_bytes(to) / size,
                    .word_size = (uint32_t)size,
                    .axes = to->ndim + (int)parts - 1};
    for (int i = 0; i < to->ndim; i++) {
        job.shape[i] = to->shape[i];
        job.to_strides[i] = to->strides[i];
        job.from_strides[i] = from ? from->strides[i] : 0;
    }
    job.shape[to->ndim] = (int64_t)parts;
    job.to_strides[to->ndim] = job.from_strides[to->ndim] = (int64_t)size;
    return gpu_launch(gpu, KERNEL_copy_elements,
                      min_size(divide_up(job.words, COPY_THREADS), MOST_BLOCKS), COPY_THREADS, 0,
                      stream, &job, error);
}
