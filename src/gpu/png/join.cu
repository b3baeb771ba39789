/* Joins the bodies of a PNG's IDAT chunks into one zlib stream.
 * Grid:   a block for each image. Sole writer of its stream, and of the stream's length.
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
    const png_job *job = &args.jobs[blockIdx.x];
    const uint8_t *chunks = args.memory + job->chunks;
    uint8_t *stream = args.memory + args.streams[blockIdx.x].input;
    uint32_t end = job->chunk_bytes, at = 0, joined = 0;
    for (uint32_t left = job->most_chunks; left > 0 && at + HEADER_BYTES <= end; left--) {
        uint32_t size = min(big_endian_word(chunks + at), end - at - HEADER_BYTES);
        if (big_endian_word(chunks + at + 4) != IDAT)
            break;
        fetch_bytes(stream + joined, chunks + at + HEADER_BYTES, size, false);
        joined += size;
        at += HEADER_BYTES + size + CRC_BYTES;
    }
    if (threadIdx.x == 0)
        args.streams[blockIdx.x].input_bytes = joined;
}
