/* Decompresses LZW, a segment at a time.
 * Grid:   a block for the first piece of each chunk, which is all of a small one; then a block for
 *         each seam of the wave, which takes the piece after it.
 * Block:  sole writer of its piece's output. The first piece that lzw_survey failed to measure
 *         takes the rest of the chunk, so at most one block of a chunk meets a fault.
 * Trusts: the jobs, and what lzw_survey says of a piece that starts where the previous one ends. */
#include "gpu/lzw/segments.cuh"

namespace lzw
{

constexpr uint32_t BEYOND_OUTPUT = LARGEST_GPU_CHUNK;

DEVICE uint32_t add_output(uint32_t earlier, uint32_t later)
{
    return min(earlier + later, BEYOND_OUTPUT);
}

DEVICE bool is_measured(const lzw_piece *pieces, uint32_t piece)
{
    return pieces[piece].end != 0 && (piece == 0 || pieces[piece].start == pieces[piece - 1].end);
}

/* Returns the bytes of output before `piece`, or BEYOND_OUTPUT if an earlier piece takes the rest
 * of the chunk. */
DEVICE uint32_t output_before(lzw_shared *shared, const lzw_piece *pieces, uint32_t piece)
{
    uint32_t bytes = 0;
    for (uint32_t i = threadIdx.x; i < piece; i += LZW_THREADS)
        bytes = add_output(bytes, is_measured(pieces, i) ? pieces[i].bytes : BEYOND_OUTPUT);
    return block_scan<add_output, LZW_THREADS / WARP>(bytes, shared->totals).total;
}

DEVICE chunk_fault decode_piece(lzw_shared *shared, uint8_t *memory, const chunk_job *job,
                                uint32_t piece)
{
    const lzw_piece *pieces = (const lzw_piece *)(memory + job->scratch);
    bit_stream in = open_stream(memory + job->input, job->input_bytes);
    uint32_t done = 0, limit = NO_LIMIT;
    if (piece == 0) {
        chunk_fault fault = skip_first_clear(&in);
        if (fault != CHUNK_SOUND)
            return fault;
    } else {
        done = output_before(shared, pieces, piece);
        if (done >= job->output_bytes)
            return CHUNK_SOUND;
        in.at = pieces[piece - 1].end;
    }
    if (piece < LZW_SEAMS(job->input_bytes, job->capacity) && is_measured(pieces, piece))
        limit = pieces[piece].end;
    uint32_t missing = job->output_bytes - done;
    return take_segments<true>(shared, &in, limit, memory + job->output + done, &missing);
}

} // namespace lzw

KERNEL(LZW_THREADS, 4) lzw_decode(chunk_wave wave)
{
    lzw_shared *shared = (lzw_shared *)shared_memory();
    uint32_t job = blockIdx.x, piece = 0;
    if (job >= wave.count) {
        lzw::seam_place place = lzw::find_seam(shared, wave, job - wave.count);
        job = place.job;
        piece = place.seam + 1;
    }
    chunk_fault fault = lzw::decode_piece(shared, wave.memory, &wave.jobs[job], piece);
    if (threadIdx.x == 0 && fault != CHUNK_SOUND)
        wave.jobs[job].fault = fault;
}
