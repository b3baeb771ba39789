/* Decompresses LZW, a segment at a time.
 * Grid:   a block for the first sector of each chunk, which is all of a small one; then a block for
 *         each seam of the wave, which takes the sector after it.
 * Block:  sole writer of its sector's output. The first sector that lzw_survey failed to measure
 *         takes the rest of the chunk, so at most one block of a chunk meets a fault.
 * Trusts: the jobs, and what lzw_survey says of a sector that starts where the previous one
 *         ends. */
#include "gpu/lzw/segments.cuh"

namespace lzw
{

constexpr uint32_t BEYOND_OUTPUT = LARGEST_GPU_CHUNK;

DEVICE uint32_t add_output(uint32_t earlier, uint32_t later)
{
    return min(earlier + later, BEYOND_OUTPUT);
}

DEVICE bool is_measured(const lzw_sector *sectors, uint32_t sector)
{
    return sectors[sector].end != 0 &&
           (sector == 0 || sectors[sector].start == sectors[sector - 1].end);
}

/* Returns the bytes of output before `sector`, or BEYOND_OUTPUT if an earlier sector takes the rest
 * of the chunk. */
DEVICE uint32_t output_before(lzw_shared *shared, const lzw_sector *sectors, uint32_t sector)
{
    uint32_t bytes = 0;
    for (uint32_t i = threadIdx.x; i < sector; i += LZW_THREADS)
        bytes = add_output(bytes, is_measured(sectors, i) ? sectors[i].bytes : BEYOND_OUTPUT);
    return block_scan<add_output, LZW_THREADS / WARP>(bytes, shared->totals).total;
}

DEVICE chunk_fault decode_sector(lzw_shared *shared, uint8_t *memory, const chunk_job *job,
                                 uint32_t sector)
{
    const lzw_sector *sectors = (const lzw_sector *)(memory + job->scratch);
    bit_stream in = open_stream(memory + job->input, job->input_bytes);
    uint32_t done = 0, limit = NO_LIMIT;
    if (sector == 0) {
        chunk_fault fault = skip_first_clear(&in);
        if (fault != CHUNK_SOUND)
            return fault;
    } else {
        done = output_before(shared, sectors, sector);
        if (done >= job->output_bytes)
            return CHUNK_SOUND;
        in.at = sectors[sector - 1].end;
    }
    if (sector < LZW_SEAMS(job->input_bytes, job->capacity) && is_measured(sectors, sector))
        limit = sectors[sector].end;
    uint32_t missing = job->output_bytes - done;
    return take_segments<true>(shared, &in, limit, memory + job->output + done, &missing);
}

} // namespace lzw

KERNEL(LZW_THREADS, 4) lzw_decode(chunk_args args)
{
    lzw_shared *shared = (lzw_shared *)shared_memory();
    uint32_t job = blockIdx.x, sector = 0;
    if (job >= args.count) {
        lzw::seam_place place = lzw::find_seam(shared, args, job - args.count);
        job = place.job;
        sector = place.seam + 1;
    }
    chunk_fault fault = lzw::decode_sector(shared, args.memory, &args.jobs[job], sector);
    if (threadIdx.x == 0 && fault != CHUNK_SOUND)
        args.jobs[job].fault = fault;
}
