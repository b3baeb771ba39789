/* Writes a chunk's frame (RFC 8878, 3.1.1). A block copies up to a portion's size of one part. */
#include "gpu/zstd/encode/part.cuh"

namespace zstd_writing
{

constexpr uint32_t MAGIC_NUMBER = 0xfd2fb528, SINGLE_SEGMENT = 0x20;

DEVICE uint8_t *put_number(uint8_t *to, uint32_t value, uint32_t bytes)
{
    for (uint32_t i = 0; i < bytes; i++)
        *to++ = (uint8_t)(value >> 8 * i);
    return to;
}

/* A frame that fits the window does not state one. */
struct frame_header {
    uint32_t content;

    __device__ bool has_window() const
    {
        return content > 1U << FRAME_WINDOW_BITS;
    }
    __device__ uint32_t size_bytes() const
    {
        return content < 256 ? 1 : content < 65536 + 256 ? 2 : 4;
    }
    __device__ uint32_t bytes() const
    {
        return 5 + has_window() + size_bytes();
    }
    __device__ void put(uint8_t *to) const
    {
        to = put_number(to, MAGIC_NUMBER, 4);
        to = put_number(to, size_bytes() / 2 << 6 | (has_window() ? 0 : SINGLE_SEGMENT), 1);
        to = put_number(to, (FRAME_WINDOW_BITS - 10) << 3, has_window());
        put_number(to, size_bytes() == 2 ? content - 256 : content, size_bytes());
    }
};

DEVICE void join_portion(const compress_args &args, compress_job &job, uint32_t portion)
{
    uint32_t index = portion / PART_PORTIONS, first = portion % PART_PORTIONS * PORTION_BYTES;
    part own = part_of(args, job, index);
    part_form form = own.record->form;
    if (first >= form.stored_bytes)
        return;
    uint32_t earlier = 0;
    for (uint32_t i = lane_number(); i < index; i += WARP)
        earlier += PART_HEADER_BYTES + part_of(args, job, i).record->form.stored_bytes;
    frame_header header = {job.input_bytes};
    uint32_t start = header.bytes() + warp_sum(earlier) + PART_HEADER_BYTES;

    uint8_t *output = args.memory + job.output;
    const uint8_t *from = form.type == CODED ? (const uint8_t *)own.coded() : own.input;
    uint32_t end = min(first + PORTION_BYTES, form.stored_bytes);
#pragma unroll 8
    for (uint32_t i = first + threadIdx.x; i < end; i += PART_THREADS)
        output[start + i] = __ldg(from + i);
    if (first > 0 || threadIdx.x > 0)
        return;
    bool is_last = index + 1 == PARTS_OF(job.input_bytes);
    uint32_t size = form.type == CODED ? form.stored_bytes : own.bytes;
    put_number(output + start - PART_HEADER_BYTES, size << 3 | form.type << 1 | is_last,
               PART_HEADER_BYTES);
    if (index == 0)
        header.put(output);
    if (is_last)
        job.output_bytes = start + form.stored_bytes;
}

} // namespace zstd_writing

KERNEL(PART_THREADS, 8) zstd_join(compress_args args)
{
    compress_job &job = args.jobs[args.job_of_portion[blockIdx.x]];
    zstd_writing::join_portion(args, job, blockIdx.x - job.first_portion);
}
