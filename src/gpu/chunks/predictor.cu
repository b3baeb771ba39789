/* Undoes TIFF's predictors in place, as prefix sums along each row.
 * Grid:   a block for each block_rows rows of a chunk, of which it is the sole reader and writer.
 * Warp:   a row at a time, and in it one sample at a time, 128 pixels a step.
 * Thread: four neighbouring pixels.
 * Trusts: the jobs. The values may be anything. */
#include "gpu/chunks/rows.h"
#include "gpu/device.cuh"

/* Returns the sum of the earlier lanes' values, and sets `total` to that of all. Sums wrap at the
 * value's size, so narrower values can be added in 32 bits. */
template <typename sum> DEVICE sum sum_of_earlier_lanes(sum value, sum *total)
{
    auto shuffle = [](sum from, uint32_t lane) {
        uint64_t low = __shfl_sync(WHOLE_WARP, (uint32_t)from, lane);
        uint64_t high =
            sizeof(sum) == 8 ? __shfl_sync(WHOLE_WARP, (uint32_t)((uint64_t)from >> 32), lane) : 0;
        return (sum)(high << 32 | low);
    };
    sum through = value;
    for (uint32_t distance = 1; distance < WARP; distance *= 2) {
        sum earlier = shuffle(through, lane_number() - distance);
        through += lane_number() >= distance ? earlier : 0;
    }
    *total = shuffle(through, WARP - 1);
    return through - value;
}

/* Replaces `count` values, `pitch` bytes apart, by their running sums. With NATIVE, they are
 * aligned and in the GPU's byte order. */
template <typename value, typename sum, bool NATIVE>
DEVICE void sum_line(uint8_t *line, size_t pitch, uint32_t count, bool big_endian)
{
    enum { EACH = 4 };
    sum carried = 0;
    for (uint32_t start = 0; start < count; start += EACH * WARP) {
        uint32_t first = start + EACH * lane_number();
        uint8_t *at = line + first * pitch;
        sum sums[EACH], total;
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            sums[i] = i > 0 ? sums[i - 1] : 0;
            if (first + i < count)
                sums[i] += NATIVE ? *(value *)(at + i * pitch)
                                  : (sum)load_bytes(at + i * pitch, sizeof(value), 1, big_endian);
        }
        sum before = carried + sum_of_earlier_lanes(sums[EACH - 1], &total);
        carried += total;
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            if (first + i < count && NATIVE)
                *(value *)(at + i * pitch) = (value)(before + sums[i]);
            else if (first + i < count)
                store_bytes_in_order(at + i * pitch, before + sums[i], sizeof(value), big_endian);
        }
    }
}

template <typename value, typename sum> DEVICE void sum_row(const predictor_job *job, uint8_t *row)
{
    bool native = sizeof(value) == 1 || (!job->big_endian && (uintptr_t)row % sizeof(value) == 0);
    uint32_t count = job->row_values / job->stride;
    for (uint32_t sample = 0; sample < job->stride; sample++) {
        uint8_t *line = row + sample * sizeof(value);
        if (native)
            sum_line<value, sum, true>(line, job->stride * sizeof(value), count, false);
        else
            sum_line<value, sum, false>(line, job->stride * sizeof(value), count, job->big_endian);
    }
}

KERNEL(ROW_THREADS, 16) undo_predictor(row_args args)
{
    const predictor_job job = args.predictors[args.job_of_block[blockIdx.x]];
    uint32_t first = (blockIdx.x - job.first_block) * job.block_rows;
    uint32_t end = min(first + job.block_rows, job.rows);
    for (uint32_t i = first + warp_number(); i < end; i += ROW_THREADS / WARP) {
        uint8_t *row = args.memory + job.data + row_offset(i, job.pitch, job.gaps);
        if (job.size == 1)
            sum_row<uint8_t, uint32_t>(&job, row);
        else if (job.size == 2)
            sum_row<uint16_t, uint32_t>(&job, row);
        else if (job.size == 4)
            sum_row<uint32_t, uint32_t>(&job, row);
        else
            sum_row<uint64_t, uint64_t>(&job, row);
    }
}
