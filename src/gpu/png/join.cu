/* Joins the bodies of a PNG's IDAT chunks into one zlib stream.
 * Grid:   a block for each JOIN_BLOCK_BYTES of an image's chunks. Sole writer of their bytes in the
 *         stream. An image's last block also writes the stream's length.
 * Warp:   walks the chunks from the first on. Most have one size, so it takes runs of up to 31.
 * Trusts: the jobs. Each chunk's length is held against the staged bytes. Where the chunks end too
 *         soon, so does the stream, and deflate_decode reports that. */
#include "gpu/fetch/bytes.cuh"
#include "gpu/png/jobs.h"

DEVICE uint32_t big_endian_word(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

KERNEL(FETCH_THREADS, 8) png_join(png_args args)
{
    constexpr uint32_t IDAT = 0x49444154, HEADER_BYTES = 8, CRC_BYTES = 4;
    uint32_t image = args.image_of_join[blockIdx.x];
    const png_job *job = &args.jobs[image];
    const uint8_t *chunks = args.memory + job->chunks;
    uint8_t *stream = args.memory + args.streams[image].input;
    uint32_t end = job->chunk_bytes, at = 0, joined = 0;
    uint32_t first = (blockIdx.x - job->first_join) * JOIN_BLOCK_BYTES;
    uint32_t last = min(first + JOIN_BLOCK_BYTES, end);
    for (uint32_t runs = 0; at < last && at + HEADER_BYTES <= end; runs++) {
        uint32_t size = min(big_endian_word(chunks + at), end - at - HEADER_BYTES);
        if (big_endian_word(chunks + at + 4) != IDAT)
            break;
        if (runs == job->most_runs) {
            atomicOr(&args.damage[image], PNG_MANY_CHUNKS);
            break;
        }
        uint32_t stride = HEADER_BYTES + size + CRC_BYTES;
        uint64_t own = at + (uint64_t)lane_number() * stride;
        bool alike = own + stride <= end && big_endian_word(chunks + own) == size &&
                     big_endian_word(chunks + own + 4) == IDAT;
        uint32_t run = max(__popc(lanes_through_first(~__ballot_sync(WHOLE_WARP, alike))) - 1, 1);
        for (; run > 0; run--, at += stride, joined += size) {
            uint32_t body = at + HEADER_BYTES, from = max(body, first), to = min(body + size, last);
            if (from < to)
                fetch_bytes(stream + joined + (from - body), chunks + from, to - from, false);
        }
    }
    if (threadIdx.x == 0 && last == end)
        args.streams[image].input_bytes = joined;
}
