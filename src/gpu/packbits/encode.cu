/* Compresses chunks with PackBits, in two kernels with a warp for each portion and a thread for
 * each span: packbits_measure finds where each span's output goes, and packbits_encode writes it.
 * Trusts: the jobs. */
#include "gpu/device.cuh"
#include "gpu/encode/jobs.h"
#include "gpu/packbits/encode.h"

namespace packbits_encoder
{

static_assert(PACKBITS_PORTION_SPANS == WARP);

struct packer {
    uint8_t *to;
    uint32_t size;
    uint32_t literals;      /* the last bytes of the output, whose header is still to be filled */
    uint32_t byte, repeats; /* read, but not yet in the output */
};

template <bool WRITE> DEVICE void close_literals(packer *out)
{
    if (WRITE && out->literals > 0)
        out->to[out->size - out->literals - 1] = (uint8_t)(out->literals - 1);
    out->literals = 0;
}

/* Moves the pending repeats to the output, as a run or as literals. Two equal bytes are a run only
 * where they interrupt no literals. */
template <bool WRITE> DEVICE void put_repeats(packer *out)
{
    bool is_run =
        out->repeats > 2 ||
        (out->repeats == 2 && (out->literals == 0 || out->literals > PACKBITS_LONGEST_RUN - 2));
    if (is_run || out->literals == PACKBITS_LONGEST_RUN)
        close_literals<WRITE>(out);
    if (WRITE && is_run)
        out->to[out->size] = (uint8_t)(257 - out->repeats);
    uint32_t count = is_run ? 1 : out->repeats;
    out->size += count + (out->literals == 0);
    out->literals += is_run ? 0 : count;
    if (WRITE)
        out->to[out->size - 1] = (uint8_t)out->byte;
    if (WRITE && count == 2)
        out->to[out->size - 2] = (uint8_t)out->byte;
    out->repeats = 0;
}

/* Packs this thread's span, and returns its bytes of output. Without WRITE, it only counts them. */
template <bool WRITE>
DEVICE uint32_t pack_span(const uint8_t *input, const compress_job &job, uint8_t *to)
{
    uint32_t span = (blockIdx.x - job.first_portion) * WARP + threadIdx.x, row = job.row_bytes;
    if (span >= PACKBITS_SPANS(job.input_bytes, row))
        return 0;
    uint32_t rows_bytes = PACKBITS_SPAN_ROWS(row) * row;
    uint32_t first = span / PACKBITS_ROW_SPANS(row) * rows_bytes;
    uint32_t start = first + span % PACKBITS_ROW_SPANS(row) * PACKBITS_SPAN;
    uint32_t end = min(min(start + PACKBITS_SPAN, first + rows_bytes), job.input_bytes);
    packer out = {to, 0, 0, 0, 0};
    uint32_t row_end = min(first + row, end);
    const uint32_t *words = (const uint32_t *)input + start / 4;
    uint32_t word = __ldg(words), next = __ldg(words + 1);
    for (uint32_t at = start; at < end;) {
        uint32_t byte = byte_of(word, at % 4);
        if (out.repeats > 0 && (byte != out.byte || out.repeats == PACKBITS_LONGEST_RUN))
            put_repeats<WRITE>(&out);
        out.byte = byte;
        out.repeats++;
        if (++at % 4 == 0) {
            word = next;
            next = __ldg(++words + 1);
        }
        if (at == row_end) {
            put_repeats<WRITE>(&out);
            close_literals<WRITE>(&out);
            row_end += row;
        }
    }
    return out.size;
}

DEVICE uint32_t add(uint32_t first, uint32_t second)
{
    return first + second;
}

} // namespace packbits_encoder

KERNEL(WARP, 16) packbits_measure(compress_args args)
{
    compress_job job = args.jobs[args.job_of_portion[blockIdx.x]];
    packbits_tally *tallies = (packbits_tally *)(args.memory + job.scratch);
    uint32_t size = packbits_encoder::pack_span<false>(args.memory + job.input, job, nullptr);
    tallies[blockIdx.x - job.first_portion].ends[threadIdx.x] =
        warp_scan<packbits_encoder::add>(size);
}

KERNEL(WARP, 16) packbits_encode(compress_args args)
{
    compress_job *job = &args.jobs[args.job_of_portion[blockIdx.x]];
    const packbits_tally *tallies = (const packbits_tally *)(args.memory + job->scratch);
    uint32_t portion = blockIdx.x - job->first_portion, start = 0;
    for (uint32_t i = threadIdx.x; i < portion; i += WARP)
        start += tallies[i].ends[WARP - 1];
    start = warp_sum(start) + (threadIdx.x > 0 ? tallies[portion].ends[threadIdx.x - 1] : 0);
    uint32_t size = packbits_encoder::pack_span<true>(args.memory + job->input, *job,
                                                      args.memory + job->output + start);
    if (portion * WARP + threadIdx.x + 1 == PACKBITS_SPANS(job->input_bytes, job->row_bytes))
        job->output_bytes = start + size;
}
