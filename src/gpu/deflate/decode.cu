/* Decompresses zlib streams (RFC 1950 and 1951) and verifies their checksums.
 * Grid:   a block for each chunk. Sole writer of its output and its fault. After a fault, it sets
 *         the job's output_bytes to how many it has written.
 * Block:  takes the sections in turn, unless the kernels of spread.h have finished the chunk.
 * Thread: a bit of a header; a subsequence of the staged input; 8 bytes of each step of output.
 * Shared: deflate_shared, then the sheet.
 * Trusts: the jobs. The data may be anything: tokens are counted, and held against the capacity,
 *         before they are written. */
#include "gpu/deflate/sections.cuh"
#include "gpu/deflate/spread.h"

namespace deflate
{

DEVICE chunk_fault decode_stream(input_stream *in, output_stream *out, uint32_t needed)
{
    if (!has_zlib_header(in))
        return CHUNK_CORRUPT;
    in->bit += 16;
    bool is_last;
    chunk_fault fault = decode_sections<BYTES>(in, out, ~0U, &is_last);
    if (fault != CHUNK_SOUND)
        return fault;
    if (__syncthreads_or(out->too_far))
        return CHUNK_CORRUPT;
    in->bit = whole_bytes(in->bit);
    if (out->produced < needed || in->bit + 32 > in->end)
        return CHUNK_SHORT;
    flush_rest<BYTES>(out);
    return output_checksum(out) == stated_checksum(in, in->bit) ? CHUNK_SOUND : CHUNK_CHECKSUM;
}

} // namespace deflate

KERNEL(DEFLATE_THREADS, 4) deflate_decode(deflate_args args)
{
    chunk_job *job = &args.chunks.jobs[blockIdx.x];
    bool finished = job->fault == DEFLATE_FINISHED;
    deflate::input_stream in = deflate::input_of(args.chunks, job);
    deflate::output_stream out = {args.chunks.memory + job->output, job->capacity,
                                  args.sheet_cells};
    deflate::clear_sheet(&out);
    if (threadIdx.x == 0)
        deflate::shared()->sum = deflate::shared()->weighted_sum = 0;
    __syncthreads();
    if (finished && threadIdx.x == 0)
        job->fault = CHUNK_SOUND;
    if (finished)
        return;
    chunk_fault fault = deflate::decode_stream(&in, &out, job->output_bytes);
    if (fault == CHUNK_SOUND)
        return;
    bool unknown_bytes = __syncthreads_or(out.too_far);
    if (threadIdx.x > 0)
        return;
    job->fault = fault;
    if (fault != CHUNK_CHECKSUM)
        job->output_bytes = unknown_bytes ? 0 : out.stored;
}
