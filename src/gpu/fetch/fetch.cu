/* Stages ranges that lie in GPU memory, at any alignment.
 * Grid:   a block for each FETCH_BLOCK_BYTES of the staged bytes, of which it is the sole writer.
 * Trusts: the jobs. It reads no byte outside a range, not even within a word. */
#include "gpu/fetch/bytes.cuh"

KERNEL(FETCH_THREADS, 8) fetch_ranges(fetch_args args)
{
    uint64_t start = (uint64_t)blockIdx.x * FETCH_BLOCK_BYTES, end = start + FETCH_BLOCK_BYTES;
    uint32_t number = 0;
    for (uint32_t after = args.count; after - number > 1;) {
        uint32_t middle = (number + after) / 2;
        if (args.jobs[middle].to <= start)
            number = middle;
        else
            after = middle;
    }
    for (; number < args.count && args.jobs[number].to < end; number++) {
        const fetch_job job = args.jobs[number];
        uint64_t first = job.to > start ? job.to : start, stop = job.to + job.size;
        uint64_t last = stop < end ? stop : end, byte = stop + threadIdx.x;
        uint8_t *to = args.staged + first;
        if (first < last && (job.from || job.reversed))
            fetch_bytes(to, job.from ? (const uint8_t *)job.from + (first - job.to) : to,
                        (uint32_t)(last - first), job.reversed);
        if (threadIdx.x < job.ending && byte >= start && byte < end)
            args.staged[byte] = threadIdx.x == 1 ? 0xd9 : 0xff;
    }
}
