/* The kernels that run before and after a compressor's.
 * cut_chunks:     turns boxes of an array into the bytes of strips and tiles, with their predictor.
 *                 A block takes CUT_BLOCK_PIXELS of one chunk, and a thread one pixel at a time.
 * quantise_boxes: in the same way, turns boxes of any real dtype into rows of 8-bit samples.
 * list_streams:   one block writes the jobs with which the compressed streams are packed. */
#include "gpu/device.cuh"
#include "gpu/encode/cuts.h"
#include "pixel/png_frame.h"
#include "pixel/quantise.h"

/* Cuts this block's pixels of a chunk. `size` is the rule's, passed as a constant where that
 * pays. */
DEVICE void cut_share(const cut_job *job, uint8_t *to, uint8_t size, uint8_t predictor)
{
    const encode_box *box = &job->box;
    uint32_t first = (blockIdx.x - job->first_block) * CUT_BLOCK_PIXELS;
    uint32_t end = min(first + CUT_BLOCK_PIXELS, box->full_rows * box->full_columns);
    size_t pitch = (size_t)box->full_columns * box->samples * size;
    for (uint32_t pixel = first + threadIdx.x; pixel < end; pixel += CUT_THREADS) {
        uint32_t row = pixel / box->full_columns;
        cut_pixel(box, {size, predictor}, row, pixel - row * box->full_columns, to + row * pitch);
    }
}

KERNEL(CUT_THREADS, 4) cut_chunks(cut_args args)
{
    const cut_job job = args.cuts[args.cut_of_block[blockIdx.x]];
    uint8_t *to = args.memory + job.to;
    if (args.rule.size == 1)
        cut_share(&job, to, 1, args.rule.predictor);
    else if (args.rule.size == 2)
        cut_share(&job, to, 2, args.rule.predictor);
    else
        cut_share(&job, to, args.rule.size, args.rule.predictor);
}

KERNEL(CUT_THREADS, 4) quantise_boxes(cut_args args)
{
    const cut_job job = args.cuts[args.cut_of_block[blockIdx.x]];
    const encode_box *box = &job.box;
    uint32_t first = (blockIdx.x - job.first_block) * CUT_BLOCK_PIXELS;
    uint32_t end = min(first + CUT_BLOCK_PIXELS, box->rows * box->columns);
    size_t pitch = (size_t)box->columns * box->samples;
    for (uint32_t pixel = first + threadIdx.x; pixel < end; pixel += CUT_THREADS) {
        uint32_t row = pixel / box->columns;
        quantise_pixel(box, &args.range, row, pixel - row * box->columns,
                       args.memory + job.to + row * pitch);
    }
}

KERNEL(PACK_THREADS, 1) list_streams(cut_args args)
{
    uint32_t packed = 0;
    for (uint32_t first = 0; first < args.count; first += PACK_THREADS) {
        uint32_t i = first + threadIdx.x, size = i < args.count ? args.streams[i].output_bytes : 0;
        if (args.as_png && i < args.count)
            size = (uint32_t)png_file_bytes(args.preamble_size, size);
        scan_result sums =
            block_scan<join_by_adding, PACK_THREADS / WARP>(size, (uint32_t *)shared_memory());
        if (i < args.count) {
            args.fetches[i] = {(uintptr_t)args.memory + args.streams[i].output,
                               packed + sums.before, size, 0, false};
            args.ends[i] = packed + sums.before + size;
        }
        packed += sums.total;
        __syncthreads(); /* the totals have been read, so the next scan may write them */
    }
}
