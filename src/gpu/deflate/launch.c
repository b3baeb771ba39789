/* The Deflate decoder's gpu_codec: it sizes the sheet and the sectors, and launches the kernels. */
#include "gpu/deflate/launch.h"

#include "base/error.h"
#include "base/sizes.h"
#include "gpu/chunks/codec.h"
#include "gpu/deflate/spread.h"

/* One more block on a multiprocessor is worth it while its sheet can still have so many steps. */
#define FEWEST_SHARING_STEPS 3

/* One block decodes this much of a chunk in about 3 ms. */
#define LONG_CHUNK MIB
/* A launch has about as many sectors as a large GPU runs blocks at once. */
#define SECTORS_WANTED 512
/* The sums of deflate_gather's blocks are each below 2^16, and must fit 32 bits together. */
#define MOST_SECTORS ((1U << 16) / SPAN_PARTS)

/* The kernels count bits from an aligned address, up to 15 bytes before the input. */
static size_t sectors_of(size_t input_bytes, size_t sector_bytes)
{
    return divide_up(input_bytes + 15, sector_bytes);
}

static size_t cells_offset(size_t input_bytes)
{
    size_t spans = sectors_of(input_bytes, SPREAD_SMALLEST_SECTOR);
    return round_up(sizeof(spread_record) + spans * sizeof(deflate_span), 16);
}

size_t deflate_spread_bytes(size_t input_bytes, size_t capacity)
{
    /* The stream's other buffers must still fit beside the cells. */
    bool fits = max_size(input_bytes, capacity) <= scratch_limit() / 8;
    if (input_bytes < (size_t)4 * SPREAD_SMALLEST_SECTOR || !fits)
        return 0;
    return cells_offset(input_bytes) + round_up(capacity * sizeof(uint16_t), 16);
}

static size_t scratch_bytes(size_t input_bytes, size_t capacity)
{
    return capacity >= LONG_CHUNK ? deflate_spread_bytes(input_bytes, capacity) : 0;
}

_Static_assert(LARGEST_GPU_CHUNK / SPREAD_LARGEST_SECTOR < MOST_SECTORS,
               "long streams have large sectors");

/* Completes `args`, in whose streams only `job` is set, and returns the number of sectors. */
static size_t cut_into_sectors(const chunk_job *jobs, spread_args *args)
{
    size_t input_bytes = 0, sectors = 0, most = 0;
    for (uint32_t i = 0; i < args->count; i++)
        input_bytes += jobs[args->streams[i].job].input_bytes;
    args->sector_bytes =
        (uint32_t)min_size(round_up(divide_up(input_bytes, SECTORS_WANTED), SPREAD_SMALLEST_SECTOR),
                           SPREAD_LARGEST_SECTOR);
    for (spread_stream *stream = args->streams; stream < args->streams + args->count; stream++) {
        size_t size = jobs[stream->job].input_bytes;
        stream->first_sector = (uint32_t)sectors;
        stream->sectors = (uint32_t)sectors_of(size, args->sector_bytes);
        stream->cells = (uint32_t)cells_offset(size);
        sectors += stream->sectors;
        most = max_size(most, stream->sectors);
    }
    /* The two chains of deflate_tails are shortest together if they are equally long. */
    for (args->group_sectors = 1; (size_t)args->group_sectors * args->group_sectors < most;)
        args->group_sectors++;
    args->groups = (uint32_t)divide_up(most, args->group_sectors);
    return sectors;
}

static wpx_status launch_spread(const workspace *space, const chunk_job *jobs, spread_args *args,
                                size_t decoder_shared_bytes, wpx_error *error)
{
    size_t sectors = cut_into_sectors(jobs, args), streams = args->count;
    const struct {
        kernel_id kernel;
        size_t blocks, threads, shared_bytes;
        bool across_groups;
    } steps[] = {{KERNEL_deflate_survey, sectors, DEFLATE_THREADS,
                  sizeof(deflate_shared) + sizeof(survey_shared)},
                 {KERNEL_deflate_chain, streams, 32},
                 {KERNEL_deflate_expand, sectors, DEFLATE_THREADS, decoder_shared_bytes},
                 {KERNEL_deflate_tails, streams * args->groups, TAIL_THREADS},
                 {KERNEL_deflate_tails, streams, TAIL_THREADS, .across_groups = true},
                 {KERNEL_deflate_gather, sectors * SPAN_PARTS, DEFLATE_THREADS,
                  sizeof(uint32_t[2][DEFLATE_THREADS / 32])}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        args->across_groups = steps[i].across_groups;
        TRY(gpu_launch(space->gpu, steps[i].kernel, steps[i].blocks, steps[i].threads,
                       steps[i].shared_bytes, space->stream, args, error));
    }
    return WPX_OK;
}

static wpx_status launch(const workspace *space, const chunk_args *args, const chunk_job *jobs,
                         wpx_error *error)
{
    size_t fixed = sizeof(deflate_shared) + DEFLATE_SPARE_CELLS * sizeof(uint16_t);
    size_t step_bytes = DEFLATE_STEP * sizeof(uint16_t);
    size_t room = traits_shared_room(&space->gpu->traits, fixed, FEWEST_SHARING_STEPS * step_bytes);
    size_t largest = min_size(room / step_bytes * DEFLATE_STEP, DEFLATE_LARGEST_SHEET);
    /* Small chunks take less shared memory, so that more of them run at once. */
    deflate_args job = {.chunks = *args, .sheet_cells = DEFLATE_STEP};
    for (uint32_t i = 0; i < args->count; i++)
        while (job.sheet_cells < min_size(jobs[i].capacity, largest))
            job.sheet_cells += DEFLATE_STEP;
    size_t shared_bytes = fixed + job.sheet_cells * sizeof(uint16_t);
    spread_args spread = {.deflate = job};
    for (uint32_t i = 0; i < args->count; i++) {
        if (jobs[i].scratch_bytes > 0)
            spread.streams[spread.count++].job = i;
        if (spread.count == SPREAD_STREAMS || (spread.count > 0 && i + 1 == args->count)) {
            TRY(launch_spread(space, jobs, &spread, shared_bytes, error));
            spread.count = 0;
        }
    }
    return gpu_launch(space->gpu, KERNEL_deflate_decode, args->count, DEFLATE_THREADS, shared_bytes,
                      space->stream, &job, error);
}

const gpu_codec gpu_deflate = {.scratch_bytes = scratch_bytes, .launch = launch};
