/* Chooses each row's filter, and applies it.
 * Block:  the rows that start in one portion of the filtered image.
 * Warp:   one row at a time, which it reads twice. Warps share nothing.
 * Thread: every 32nd byte.
 * Trusts: the jobs. */
#include "gpu/deflate/encode.h"
#include "gpu/device.cuh"
#include "gpu/png/encode/jobs.h"

namespace png_writing
{

/* A byte, and those that the filters predict it from. */
struct neighbourhood {
    int own, left, above, corner;

    __device__ uint8_t filtered(int filter) const
    {
        return png_filtered(filter, own, left, above, corner);
    }
};

/* Loads around byte `i` of a plain row of whole bytes. `above` is NULL in the first row. */
DEVICE neighbourhood around(const uint8_t *row, const uint8_t *above, uint32_t i, uint32_t back)
{
    bool has_left = i >= back;
    return {__ldg(row + i), has_left ? __ldg(row + i - back) : 0, above ? __ldg(above + i) : 0,
            above && has_left ? __ldg(above + i - back) : 0};
}

DEVICE void filter_row(const png_rows &rows, const uint8_t *row, const uint8_t *above, uint8_t *to)
{
    uint32_t size = (uint32_t)rows.stored_bytes, back = rows.pixel_bytes;
    png_survey sums = {};
#pragma unroll 4
    for (uint32_t i = lane_number(); i < size; i += WARP) {
        neighbourhood near = around(row, above, i, back);
        png_survey_byte(&sums, near.own, near.left, i >= 2 * back ? __ldg(row + (i - 2 * back)) : 0,
                        near.above, near.corner);
    }
#pragma unroll
    for (uint32_t &cost : sums.costs)
        cost = warp_sum(cost);
    sums.changes = warp_sum(sums.changes);
    sums.repeated_changes = warp_sum(sums.repeated_changes);
    sums.paeth_misses = warp_sum(sums.paeth_misses);
    int filter = png_choose_filter(&sums, size);
    if (lane_number() == 0)
        to[0] = (uint8_t)filter;
    /* The two bytes of a 16-bit sample are filtered alike, so they can swap places afterwards. */
    uint32_t swap = rows.depth / 16;
#pragma unroll 4
    for (uint32_t i = lane_number(); i < size; i += WARP)
        to[1 + (i ^ swap)] = around(row, above, i, back).filtered(filter);
}

DEVICE void store_row(const png_rows &rows, const uint8_t *row, uint8_t *to)
{
    if (lane_number() == 0)
        to[0] = FILTER_NONE;
    for (uint32_t i = lane_number(); i < rows.stored_bytes; i += WARP)
        to[1 + i] = (uint8_t)png_stored_byte(&rows, row, i);
}

} // namespace png_writing

KERNEL(PNG_FILTER_THREADS, 8) png_filter(png_encode_args args)
{
    uint32_t image = args.streams.job_of_portion[blockIdx.x];
    const compress_job job = args.streams.jobs[image];
    const png_rows rows = args.images[image].rows;
    uint32_t start = (blockIdx.x - job.first_portion) * PORTION_BYTES, pitch = job.row_bytes;
    uint32_t end = min((start + PORTION_BYTES + pitch - 1) / pitch, rows.count);
    for (uint32_t y = (start + pitch - 1) / pitch + warp_number(); y < end;
         y += PNG_FILTER_THREADS / WARP) {
        const uint8_t *row = args.streams.memory + job.output + y * rows.plain_bytes;
        uint8_t *to = args.streams.memory + job.input + (size_t)y * pitch;
        if (rows.filtered)
            png_writing::filter_row(rows, row, y > 0 ? row - rows.plain_bytes : nullptr, to);
        else
            png_writing::store_row(rows, row, to);
    }
}
