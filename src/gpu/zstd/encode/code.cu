/* Gives a part its smallest form: one repeated byte, coded, or raw. A block starts for each
 * portion, and stays if that portion is the first of a part. */
#include "gpu/zstd/encode/literals.cuh"
#include "gpu/zstd/encode/sequences.cuh"

namespace zstd_writing
{

struct part_memory {
    union {
        literal_memory literals;
        sequence_memory sequences;
    };
    uint32_t totals[PART_WARPS];
};
static_assert(sizeof(part_memory) <= PART_SHARED_BYTES, "the launch gives enough shared memory");

DEVICE bool is_one_byte(const part &own)
{
    uint32_t wanted = own.input[0] * 0x01010101U, changes = 0;
    for (uint32_t i = threadIdx.x; i < own.bytes / 4; i += PART_THREADS)
        changes |= __ldg((const uint32_t *)own.input + i) ^ wanted;
    if (threadIdx.x < own.bytes % 4)
        changes |= own.input[own.bytes - 1 - threadIdx.x] ^ own.input[0];
    return !__syncthreads_or(changes != 0);
}

DEVICE part_form code_part(part_memory &shared, const part &own)
{
    stretch mine;
    part_counts counts = list_sequences(own, mine, shared.totals);
    /* A run leaves few tokens, so most parts need no look. */
    if (counts.literals + counts.sequences <= WARP && is_one_byte(own))
        return {ONE_BYTE, 1};

    uint32_t room = min(counts.literals + MOST_SEQUENCE_BYTES * counts.sequences, own.bytes);
    for (uint32_t i = threadIdx.x; i < (room + PART_SLACK) / 4; i += PART_THREADS)
        own.coded()[i] = 0;
    __syncthreads();
    uint32_t end = put_literals(shared.literals, own, mine, counts.literals, shared.totals);
    __syncthreads();
    end = put_sequences(shared.sequences, own, counts.sequences, end, shared.totals);
    return end < own.bytes ? part_form{CODED, end} : part_form{RAW, own.bytes};
}

} // namespace zstd_writing

KERNEL(PART_THREADS, 4) zstd_code(compress_args args)
{
    using namespace zstd_writing;
    const compress_job &job = args.jobs[args.job_of_portion[blockIdx.x]];
    uint32_t portion = blockIdx.x - job.first_portion;
    if (portion % PART_PORTIONS != 0)
        return;
    part own = part_of(args, job, portion / PART_PORTIONS);
    part_form form = code_part(*(part_memory *)shared_memory(), own);
    if (threadIdx.x == 0)
        own.record->form = form;
}
