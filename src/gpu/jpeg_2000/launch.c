#include "gpu/jpeg_2000/launch.h"

#include "base/error.h"
#include "gpu/arena.h"
#include "gpu/jpeg_2000/jobs.h"

/* Code-blocks are sorted into this many classes of cost: four for each power of two. */
#define COST_CLASSES 96

/* A block of the block decoders is one warp, with at most this much shared memory unless a single
 * code-block needs more: three lanes for classic code-blocks of 64 x 64. */
#define WARP_SHARED_WORDS (8 * KIB / sizeof(uint32_t))
#define MOST_LANES 32
/* Lanes take different paths, so each further one adds half to its warp's time. */
#define LANES_PER_DOUBLING 2
/* With more warps than this, a multiprocessor has no idle cycles. */
#define WARPS_PER_MULTIPROCESSOR 16

/* Estimates a code-block's decisions: those that its bytes hold, and those that skip zeros. */
static uint32_t cost_of(const j2k_code_block *block)
{
    size_t skipping = (size_t)block->width * block->height * block->passes / 12;
    return (uint32_t)min_size(10 * (size_t)block->bytes + skipping, (1U << COST_CLASSES / 4) - 1) |
           4;
}

static size_t coder_of(const j2k_code_block *block)
{
    return (block->switches & J2K_HT) != 0;
}

/* HT code-blocks come after the classic ones, and costly ones before cheap ones. */
static size_t class_of(const j2k_code_block *block)
{
    uint32_t cost = cost_of(block);
    unsigned power = 31 - (unsigned)__builtin_clz(cost);
    return (coder_of(block) + 1) * COST_CLASSES - 1 - (4 * power + (cost >> (power - 2) & 3));
}

/* Sorts the code-blocks. Returns the cost that a warp may have: the longest code-block sets the
 * wave's time, unless there is so much work that the multiprocessors do. */
static size_t order_code_blocks(const j2k_layout *layout, uint8_t *pinned)
{
    const j2k_code_block *blocks = (const j2k_code_block *)(pinned + layout->code_blocks);
    uint32_t starts[2 * COST_CLASSES + 1] = {0};
    size_t longest = 0, total = 0;
    for (const j2k_code_block *one = blocks; one < blocks + layout->load.code_blocks; one++) {
        starts[class_of(one) + 1]++;
        longest = max_size(longest, cost_of(one));
        total += cost_of(one);
    }
    for (size_t i = 1; i < COUNT_OF(starts); i++)
        starts[i] += starts[i - 1];
    for (uint32_t i = 0; i < layout->load.code_blocks; i++)
        ((uint32_t *)(pinned + layout->order))[starts[class_of(&blocks[i])]++] = i;
    return max_size(longest, total / WARPS_PER_MULTIPROCESSOR / layout->load.multiprocessors);
}

/* Deals the sorted code-blocks out to warps: a costly one alone, and cheap ones together. */
static void form_warps(const j2k_layout *layout, uint8_t *pinned, size_t most_cost,
                       j2k_schedule *schedule)
{
    const j2k_code_block *blocks = (const j2k_code_block *)(pinned + layout->code_blocks);
    const uint32_t *order = (const uint32_t *)(pinned + layout->order);
    j2k_warp_job *warps = (j2k_warp_job *)(pinned + layout->warps);
    for (uint32_t first = 0, lanes; first < layout->load.code_blocks; first += lanes) {
        const j2k_code_block *leader = &blocks[order[first]];
        size_t most =
            min_size(min_size(MOST_LANES, layout->load.code_blocks - first),
                     LANES_PER_DOUBLING * most_cost / cost_of(leader) + 1 - LANES_PER_DOUBLING);
        /* An odd pitch puts the same word of different lanes into different banks. */
        size_t words = j2k_lane_words(leader) | 1, coder = coder_of(leader);
        for (lanes = 1; lanes < most; lanes++) {
            const j2k_code_block *next = &blocks[order[first + lanes]];
            size_t wider = max_size(words, j2k_lane_words(next) | 1);
            if (coder_of(next) != coder || wider * (lanes + 1) > WARP_SHARED_WORDS)
                break;
            words = wider;
        }
        *warps++ = (j2k_warp_job){first, (uint16_t)lanes, (uint16_t)words};
        schedule->coders[coder].warps++;
        schedule->coders[coder].shared_words =
            (uint32_t)max_size(schedule->coders[coder].shared_words, words * lanes);
    }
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
    form_warps(layout, pinned, order_code_blocks(layout, pinned), schedule);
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
                           .warps = (const j2k_warp_job *)(memory + layout->warps),
                           .coefficients = (uint32_t *)(memory + layout->coefficients),
                           .damage = (uint32_t *)(memory + damage)};
    j2k_clear_args clear = {args.coefficients, layout->load.coefficients};
    TRY(gpu_launch(space->gpu, KERNEL_j2k_clear, divide_up(clear.count, J2K_CLEAR_WORDS),
                   J2K_CLEAR_THREADS, 0, space->stream, &clear, error));
    for (size_t coder = 0; coder < COUNT_OF(schedule->coders); coder++) {
        TRY(gpu_launch(space->gpu, coder ? KERNEL_j2k_ht : KERNEL_j2k_passes,
                       schedule->coders[coder].warps, MOST_LANES,
                       schedule->coders[coder].shared_words * sizeof(uint32_t), space->stream,
                       &args, error));
        args.warps += schedule->coders[coder].warps;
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
