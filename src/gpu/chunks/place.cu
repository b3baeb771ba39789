/* Puts boxes of decompressed chunks into their results: byte order, bit unpacking, slicing, layout,
 * and for 8-bit samples also scaling.
 * Grid:   a block for each block_rows rows of a box, of whose elements it is the sole writer.
 * Warp:   a row at a time; its lanes take neighbouring columns.
 * Trusts: the jobs. No address depends on a sample, but for the table, which has all 256. */
#include "gpu/chunks/rows.h"
#include "gpu/device.cuh"

/* Copies a row with one warp: whole words between the result's word boundaries, and bytes around
 * them. It reads the aligned words that hold the source's bytes. */
DEVICE void copy_row(uint8_t *to, const uint8_t *from, uint32_t bytes)
{
    uint32_t head = min((uint32_t)(0 - (uintptr_t)to) % 4, bytes), words = (bytes - head) / 4;
    uint32_t skew = (uintptr_t)(from + head) % 4;
    const uint32_t *from_words = (const uint32_t *)(from + head - skew);
    uint32_t *to_words = (uint32_t *)(to + head);
#pragma unroll 4
    for (uint32_t i = lane_number(); i < words; i += WARP)
        to_words[i] =
            __funnelshift_r(__ldg(from_words + i), skew ? __ldg(from_words + i + 1) : 0, 8 * skew);
    uint32_t byte = lane_number() < head ? lane_number() : 4 * words + lane_number();
    if (byte < bytes)
        to[byte] = from[byte];
}

KERNEL(ROW_THREADS, 16) place_rows(row_args args)
{
    const place_job job = args.places[args.job_of_block[blockIdx.x]];
    uint32_t first = (blockIdx.x - job.first_block) * job.block_rows;
    uint32_t end = min(first + job.block_rows, job.rows);
    uint32_t element = (uint32_t)job.format.size * job.format.parts;
    bool plain = is_plain_copy(&job);
    for (uint32_t row = first + warp_number(); row < end; row += ROW_THREADS / WARP) {
        const uint8_t *from = args.memory + job.from + row_offset(row, job.from_row, job.gaps);
        uint8_t *to = (uint8_t *)job.to + row * job.to_row;
        if (plain)
            copy_row(to, from + (size_t)job.first * element, job.columns * job.samples * element);
        else
            place_columns(&job, args.table, from, to, lane_number(), WARP);
    }
}
