#include "gpu/jpeg_2000/launch.h"

#include "base/error.h"
#include "gpu/arena.h"
#include "gpu/jpeg_2000/jobs.h"

/* Code-blocks are sorted into this many classes of length: four for each power of two. */
#define LENGTH_CLASSES 64

/* A block of the block decoders is one warp, with as many lanes as this much shared memory serves:
 * 8 for classic code-blocks of 64 x 64. A warp lasts as long as its slowest lane, so more warps of
 * fewer lanes are quicker for as long as the multiprocessors have idle cycles. */
#define WARP_SHARED_BYTES (20 * KIB)
#define MOST_LANES 32
#define WARPS_PER_MULTIPROCESSOR 8

/* HT code-blocks come after the classic ones, and long ones before short ones. */
static size_t class_of(const j2k_code_block *block)
{
    uint32_t bytes = (uint32_t)min_size(block->bytes, UINT16_MAX) | 4;
    unsigned power = 31 - (unsigned)__builtin_clz(bytes);
    size_t length = 4 * power + (bytes >> (power - 2) & 3);
    return (block->switches & J2K_HT ? 2 : 1) * (size_t)LENGTH_CLASSES - 1 - length;
}

static void order_code_blocks(const j2k_layout *layout, uint8_t *pinned, j2k_schedule *schedule)
{
    const j2k_code_block *blocks = (const j2k_code_block *)(pinned + layout->code_blocks);
    uint32_t starts[2 * LENGTH_CLASSES + 1] = {0};
    for (const j2k_code_block *one = blocks; one < blocks + layout->load.code_blocks; one++) {
        size_t class = class_of(one), coder = class / LENGTH_CLASSES;
        starts[class + 1]++;
        schedule->coders[coder].count++;
        schedule->coders[coder].lane_words =
            (uint32_t)max_size(schedule->coders[coder].lane_words, j2k_lane_words(one));
    }
    for (size_t i = 1; i < COUNT_OF(starts); i++)
        starts[i] += starts[i - 1];
    for (uint32_t i = 0; i < layout->load.code_blocks; i++)
        ((uint32_t *)(pinned + layout->order))[starts[class_of(&blocks[i])]++] = i;
}

/* The zones are numbered in the order of their launches. */
static void order_zones(const j2k_layout *layout, uint8_t *pinned, j2k_schedule *schedule)
{
    j2k_wavelet_job *wavelets = (j2k_wavelet_job *)(pinned + layout->wavelets);
    for (size_t i = 0; i < layout->load.wavelets; i++)
        schedule->zones[wavelets[i].later_levels] += wavelets[i].zones;
    uint32_t starts[J2K_MOST_LEVELS], next = 0;
    for (size_t i = J2K_MOST_LEVELS; i-- > 0; next += schedule->zones[i])
        starts[i] = next;
    for (size_t i = 0; i < layout->load.wavelets; i++) {
        j2k_wavelet_job *job = &wavelets[i];
        job->first_zone = starts[job->later_levels];
        starts[job->later_levels] += job->zones;
        map_blocks(pinned + layout->job_of_zone, job->first_zone, job->zones, i);
    }
    for (size_t i = 0; i < layout->load.tiles; i++) {
        j2k_tile_job *job = (j2k_tile_job *)(pinned + layout->tiles) + i;
        job->first_zone = next;
        next += job->zones;
        map_blocks(pinned + layout->job_of_zone, job->first_zone, job->zones, i);
    }
}

void j2k_schedule_wave(const j2k_layout *layout, uint8_t *pinned)
{
    j2k_schedule *schedule = memset(pinned + layout->schedule, 0, sizeof *schedule);
    order_code_blocks(layout, pinned, schedule);
    order_zones(layout, pinned, schedule);
}

static wpx_status launch_block_decoders(const workspace *space, const j2k_layout *layout,
                                        size_t damage, wpx_error *error)
{
    const j2k_schedule *schedule = (const j2k_schedule *)(space->pinned + layout->schedule);
    uint8_t *memory = (uint8_t *)space->device;
    j2k_block_args args = {.memory = memory,
                           .code_blocks = (const j2k_code_block *)(memory + layout->code_blocks),
                           .contributions =
                               (const j2k_contribution *)(memory + layout->contributions),
                           .order = (const uint32_t *)(memory + layout->order),
                           .coefficients = (uint32_t *)(memory + layout->coefficients),
                           .damage = (uint32_t *)(memory + damage)};
    j2k_clear_args clear = {args.coefficients, layout->load.coefficients};
    TRY(gpu_launch(space->gpu, KERNEL_j2k_clear, divide_up(clear.count, J2K_CLEAR_WORDS),
                   J2K_CLEAR_THREADS, 0, space->stream, &clear, error));
    for (size_t coder = 0; coder < COUNT_OF(schedule->coders); coder++) {
        args.order += args.count;
        args.count = schedule->coders[coder].count;
        if (args.count == 0)
            continue;
        size_t lane_bytes = schedule->coders[coder].lane_words * sizeof(uint32_t);
        size_t warps = WARPS_PER_MULTIPROCESSOR * space->gpu->traits.multiprocessors;
        size_t lanes = min_size(min_size(WARP_SHARED_BYTES / lane_bytes, MOST_LANES),
                                divide_up(args.count, warps));
        TRY(gpu_launch(space->gpu, coder ? KERNEL_j2k_ht : KERNEL_j2k_passes,
                       divide_up(args.count, lanes), (unsigned)lanes, lanes * lane_bytes,
                       space->stream, &args, error));
    }
    return WPX_OK;
}

wpx_status j2k_launch(const workspace *space, const j2k_layout *layout, size_t damage,
                      wpx_error *error)
{
    TRY(launch_block_decoders(space, layout, damage, error));
    const j2k_schedule *schedule = (const j2k_schedule *)(space->pinned + layout->schedule);
    uint8_t *memory = (uint8_t *)space->device;
    j2k_zone_args args = {.coefficients = (const uint32_t *)(memory + layout->coefficients),
                          .samples = (uint32_t *)(memory + layout->samples),
                          .wavelets = (const j2k_wavelet_job *)(memory + layout->wavelets),
                          .tiles = (const j2k_tile_job *)(memory + layout->tiles),
                          .planes = (const j2k_plane_job *)(memory + layout->planes),
                          .job_of_zone = (const uint32_t *)(memory + layout->job_of_zone)};
    for (size_t i = J2K_MOST_LEVELS; i-- > 0; args.first_zone += schedule->zones[i])
        if (schedule->zones[i] > 0)
            TRY(gpu_launch(space->gpu, KERNEL_j2k_wavelet, schedule->zones[i], WAVELET_THREADS,
                           (size_t)WAVELET_ROWS * WAVELET_PITCH * sizeof(uint32_t), space->stream,
                           &args, error));
    return gpu_launch(space->gpu, KERNEL_j2k_colour, layout->load.zones - args.first_zone,
                      J2K_COLOUR_THREADS, 0, space->stream, &args, error);
}
