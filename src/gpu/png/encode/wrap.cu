/* Makes PNG files of zlib streams, one after another.
 * Block:  one IDAT chunk. The first also writes the file's start, and the last its end. An image
 *         has more blocks than chunks, and the others leave at once.
 * Thread: the CRC of 256 bytes of the chunk.
 * Trusts: the jobs.
 *
 * A CRC is the remainder of the message's polynomial, so it is linear: a slice that n bytes follow
 * adds its own remainder times x^(8 n). A polynomial's x^0 is the word's top bit. */
#include "gpu/deflate/encode.h"
#include "gpu/fetch/bytes.cuh"
#include "gpu/png/encode/jobs.h"

namespace png_writing
{

constexpr uint32_t CRC_POLYNOMIAL = 0xedb88320, CRC_X_TO_THE_8 = 0x00800000;
constexpr uint32_t IDAT_NAME = 0x49444154, IEND_NAME = 0x49454e44, IEND_CRC = 0xae426082;
constexpr uint32_t SLICE_BYTES = PNG_IDAT_BYTES / FETCH_THREADS;
static_assert(PNG_IDAT_BYTES >= 2 * PORTION_BYTES, "no stream has more chunks than portions");

DEVICE uint32_t times_x(uint32_t value)
{
    return value >> 1 ^ (value & 1 ? CRC_POLYNOMIAL : 0);
}

/* Takes in the lowest `bytes` bytes of a word, whose others are 0. */
DEVICE uint32_t crc_after(uint32_t crc, uint32_t word, uint32_t bytes)
{
    crc ^= word;
#pragma unroll 8
    for (uint32_t bit = 0; bit < 8 * bytes; bit++)
        crc = times_x(crc);
    return crc;
}

DEVICE uint32_t crc_product(uint32_t one, uint32_t other)
{
    uint32_t product = 0;
#pragma unroll 8
    for (int bit = 31; bit >= 0; bit--, other = times_x(other))
        product ^= one >> bit & 1 ? other : 0;
    return product;
}

/* Returns this thread's share of the CRC of an IDAT chunk, whose body is aligned to words. */
DEVICE uint32_t crc_share(const uint8_t *body, uint32_t size)
{
    uint32_t at = threadIdx.x * SLICE_BYTES, end = min(at + SLICE_BYTES, size);
    uint32_t crc = at == 0 ? crc_after(~0U, __byte_perm(IDAT_NAME, 0, 0x0123), 4) : 0;
    for (; at + 4 <= end; at += 4)
        crc = crc_after(crc, __ldg((const uint32_t *)(body + at)), 4);
    for (; at < end; at++)
        crc = crc_after(crc, __ldg(body + at), 1);
    for (uint32_t after = size - end, power = CRC_X_TO_THE_8; after > 0; after /= 2) {
        if (after & 1)
            crc = crc_product(crc, power);
        power = crc_product(power, power);
    }
    return crc;
}

DEVICE uint32_t join_by_xor(uint32_t earlier, uint32_t later)
{
    return earlier ^ later;
}

DEVICE void put_u32(uint8_t *to, uint32_t value)
{
    for (uint32_t i = 0; i < 4; i++)
        to[i] = (uint8_t)byte_of(value, 3 - i);
}

} // namespace png_writing

KERNEL(FETCH_THREADS, 4) png_wrap(png_encode_args args)
{
    using namespace png_writing;
    uint32_t image = args.streams.job_of_portion[blockIdx.x];
    const compress_job job = args.streams.jobs[image];
    size_t chunk = blockIdx.x - job.first_portion, first = chunk * PNG_IDAT_BYTES;
    if (first >= job.output_bytes)
        return;
    uint32_t left = job.output_bytes - (uint32_t)first, size = min(left, (uint32_t)PNG_IDAT_BYTES);
    const uint8_t *body = args.streams.memory + job.output + first;
    uint8_t *file = args.files + args.places[image].to;
    uint8_t *to =
        file + PNG_START_BYTES + args.preamble_size + first + chunk * PNG_CHUNK_FRAME_BYTES;
    if (chunk == 0) {
        fetch_bytes(file, args.images[image].start, PNG_START_BYTES, false);
        fetch_bytes(file + PNG_START_BYTES, args.preamble, args.preamble_size, false);
    }
    fetch_bytes(to + 8, body, size, false);
    scan_result crc = block_scan<join_by_xor, FETCH_THREADS / WARP>(crc_share(body, size),
                                                                    (uint32_t *)shared_memory());
    if (threadIdx.x > 0)
        return;
    put_u32(to, size);
    put_u32(to + 4, IDAT_NAME);
    to += 8 + size;
    put_u32(to, ~crc.total);
    if (size == left) {
        put_u32(to + 4, 0);
        put_u32(to + 8, IEND_NAME);
        put_u32(to + 12, IEND_CRC);
    }
}
