/* Walks through consecutive segments, and tells the blocks of a large chunk their sectors. */
#ifndef WPX_GPU_LZW_SEGMENTS_CUH
#define WPX_GPU_LZW_SEGMENTS_CUH

#include "gpu/chunks/jobs.h"
#include "gpu/lzw/strings.cuh"

namespace lzw
{

/* A segment costs about the same however short it is. Writers clear after 286 bytes at the soonest
 * (to keep codes at 9 bits); a stream that does so far more often is quicker on the CPU. */
constexpr uint32_t FREE_SEGMENTS = 4096, BYTES_PER_SEGMENT = 128;

constexpr uint32_t NO_LIMIT = 0xffffffff;

/* Moves past the clear that starts a chunk. */
DEVICE chunk_fault skip_first_clear(bit_stream *in)
{
    if (in->end - in->at < 16)
        return CHUNK_SHORT;
    /* The old style has the least significant bit first, so its first clear looks like this. */
    if (code_at(*in, in->at, 8) == 0 && code_at(*in, in->at + 8, 8) & 1)
        return CHUNK_FOREIGN;
    if (code_at(*in, in->at, 9) != CLEAR)
        return CHUNK_CORRUPT;
    in->at += 9;
    return CHUNK_SOUND;
}

/* Takes segments until no bytes are missing, or the next one starts at bit `limit` or later. Like
 * libtiff, it ignores all that follows the last byte that is needed. */
template <bool WRITE>
DEVICE chunk_fault take_segments(lzw_shared *shared, bit_stream *in, uint32_t limit,
                                 uint8_t *output, uint32_t *missing)
{
    for (uint32_t left = FREE_SEGMENTS + in->end / 8 / BYTES_PER_SEGMENT; left > 0; left--) {
        if (threadIdx.x == 0)
            shared->stop = LAST_STOP;
        __syncthreads(); /* `stop` is reset, and the previous segment is written */
        extract_codes(shared, *in);
        __syncthreads(); /* waits for the codes */
        uint32_t stop = shared->stop, last_code = shared->entries[stop];
        uint32_t bytes = min(build_table(shared, stop), *missing);
        if (WRITE) {
            __syncthreads(); /* the table is complete */
            write_strings(shared, stop, output, bytes);
            output += bytes;
        }
        *missing -= bytes;
        if (*missing == 0)
            return CHUNK_SOUND;
        if (last_code != CLEAR)
            return last_code == END ? CHUNK_SHORT : CHUNK_CORRUPT;
        in->at += slot_offset(stop + 1);
        if (in->at >= limit)
            return CHUNK_SOUND;
    }
    return CHUNK_FOREIGN;
}

struct seam_place {
    uint32_t job, seam;
};

/* Returns the job and the seam in it that is the wave's seam `number`, counted through all jobs.
 * The wave must have that seam. */
DEVICE seam_place find_seam(lzw_shared *shared, const chunk_args &args, uint32_t number)
{
    for (uint32_t first = 0, passed = 0; passed <= number; first += LZW_THREADS) {
        uint32_t job = first + threadIdx.x, seams = 0;
        if (job < args.count)
            seams = LZW_SEAMS(args.jobs[job].input_bytes, args.jobs[job].capacity);
        scan_result sum = block_scan<join_by_adding, LZW_THREADS / WARP>(seams, shared->totals);
        if (number - passed - sum.before < seams) {
            shared->job = job;
            shared->seam = number - passed - sum.before;
        }
        passed += sum.total;
        __syncthreads(); /* the totals have been read, and any result is written */
    }
    return {shared->job, shared->seam};
}

} // namespace lzw

#endif
