/* Copies or clears a strided array.
 * Grid:   any number of blocks; each thread takes every word that is a whole grid further.
 * Trusts: the job. */
#include "gpu/copy/jobs.h"
#include "gpu/device.cuh"
#include "pixel/element.h"

KERNEL(COPY_THREADS, 4) copy_elements(copy_job job)
{
    for (uint64_t word = (uint64_t)blockIdx.x * COPY_THREADS + threadIdx.x; word < job.words;
         word += (uint64_t)gridDim.x * COPY_THREADS) {
        int64_t to = 0, from = 0, rest = (int64_t)word;
        for (int axis = job.axes - 1; axis >= 0; axis--) {
            int64_t index = rest % job.shape[axis];
            rest /= job.shape[axis];
            to += index * job.to_strides[axis];
            from += index * job.from_strides[axis];
        }
        store_element(job.to + to, job.from ? load_element(job.from + from, job.word_size) : 0,
                      job.word_size);
    }
}
