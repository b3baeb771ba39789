/* The Zstandard decoder's gpu_codec: its scratch size and its launches. */
#include "base/error.h"
#include "base/sizes.h"
#include "gpu/chunks/codec.h"
#include "gpu/zstd/jobs.h"

static size_t scratch_bytes(size_t input_bytes, size_t capacity)
{
    (void)input_bytes;
    size_t read_past_pool = 8;
    return sizeof(zstd_list) + round_up(ZSTD_MOST_PARTS(capacity) * sizeof(zstd_part), 8) +
           ZSTD_POOL_BYTES(capacity) + read_past_pool;
}

/* Returns how many decoders share each chunk's parts: enough for the largest chunk, unless most
 * would then find nothing to do. Encoders split some parts, so a large chunk gets two shares for
 * each part of full size. */
static size_t count_shares(const chunk_job *jobs, size_t count)
{
    size_t most = 1, sum = 0;
    for (size_t i = 0; i < count; i++) {
        size_t wanted = divide_up(jobs[i].capacity, ZSTD_LARGEST_PART / 2);
        most = max_size(most, wanted);
        sum += wanted;
    }
    return min_size(most, 8 * divide_up(sum, count));
}

static wpx_status launch(const workspace *space, const chunk_args *chunks, const chunk_job *jobs,
                         wpx_error *error)
{
    size_t count = chunks->count;
    if (count == 0)
        return WPX_OK;
    size_t shares = count_shares(jobs, count);
    zstd_args args = {.chunks = *chunks,
                      .shares = (uint32_t)shares,
                      .sequence_blocks = (uint32_t)divide_up(count * shares, ZSTD_ENTROPY_WARPS)};
    TRY(gpu_launch(space->gpu, KERNEL_zstd_survey, divide_up(count, ZSTD_SURVEY_THREADS),
                   ZSTD_SURVEY_THREADS, 0, space->stream, &args, error));
    TRY(gpu_launch(space->gpu, KERNEL_zstd_entropy, args.sequence_blocks + count * shares,
                   ZSTD_ENTROPY_WARPS * 32, ZSTD_ENTROPY_SHARED_BYTES, space->stream, &args,
                   error));
    return gpu_launch(space->gpu, KERNEL_zstd_execute, count, ZSTD_EXECUTE_THREADS,
                      ZSTD_EXECUTE_SHARED_BYTES, space->stream, &args, error);
}

const gpu_codec gpu_zstd = {scratch_bytes, launch};
