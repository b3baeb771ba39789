#include "gpu/jpeg_2000/work.h"

#include "base/error.h"

/* Places among the coefficients and the samples have 32 bits. */
#define MOST_WORDS ((size_t)1 << 30)

typedef struct planner {
    const j2k_codestream *codestream;
    unsigned level;
    j2k_area box; /* on the level's grid */
    j2k_colours colours;
    j2k_work *work;
    wpx_error *error;
} planner;

static j2k_samples samples_at(size_t place, j2k_area area)
{
    return (j2k_samples){(uint32_t)place, area.left, area.top, area_width(area), area_height(area)};
}

static j2k_samples coefficients_of(const j2k_plane *plane, const j2k_subband *subband)
{
    j2k_samples samples = samples_at(subband->place, subband->wanted);
    samples.coded = true;
    samples.roi_shift = plane->roi_shift;
    samples.half_step = 0.5F * subband->step;
    return samples;
}

/* Adds the wavelets that lead up to a resolution, and gives its wanted samples. */
static wpx_status add_wavelets(planner *plan, const j2k_plane *plane, unsigned last,
                               j2k_samples *made)
{
    j2k_work *work = plan->work;
    *made = coefficients_of(plane, plane->resolutions->subbands);
    for (unsigned number = 1; number <= last; number++) {
        const j2k_resolution *resolution = &plane->resolutions[number];
        j2k_area wanted = resolution->wanted, edges = resolution->extent;
        j2k_wavelet_job job = {.subbands = {*made},
                               .made = samples_at(work->load.samples, wanted),
                               .left = edges.left,
                               .top = edges.top,
                               .right = edges.right,
                               .bottom = edges.bottom,
                               .later_levels = (uint8_t)(last - number),
                               .reversible = plane->reversible};
        *made = job.made;
        if (area_samples(wanted) == 0)
            continue;
        for (size_t i = 0; i < 3; i++)
            job.subbands[i + 1] = coefficients_of(plane, &resolution->subbands[i]);
        job.zones_across = (uint32_t)divide_up(wanted.right - (wanted.left & ~1U), WAVELET_WIDTH);
        job.zones = job.zones_across *
                    (uint32_t)divide_up(wanted.bottom - (wanted.top & ~1U), WAVELET_HEIGHT);
        TRY(byte_list_add(&work->wavelets, &work->arena, &job, sizeof job, plan->error));
        work->load.samples += area_samples(wanted);
        work->load.zones += job.zones;
    }
    return WPX_OK;
}

static wpx_status check_plane(const j2k_plane *plane, unsigned level, wpx_error *error)
{
    if (plane->levels < level)
        return jpeg_2000_fail("a tile has fewer levels than the image", error);
    if (plane->switches & J2K_MIXED)
        return j2k_decline("both HT and classic code-blocks", error);
    if (plane->roi_shift > J2K_MOST_PLANES ||
        (plane->roi_shift && plane->switches & (J2K_HT | J2K_BYPASS)))
        return j2k_decline("this kind of region of interest", error);
    return WPX_OK;
}

static wpx_status add_plane(planner *plan, j2k_plane *plane, j2k_component component,
                            j2k_area pixels)
{
    TRY(check_plane(plane, plan->level, plan->error));
    unsigned last = plane->levels - plan->level;
    j2k_area samples = j2k_samples_of_pixels(plan->codestream, component, pixels, plan->level);
    if (area_samples(samples) == 0 ||
        area_samples(area_overlap(samples, plane->resolutions[last].extent)) <
            area_samples(samples))
        return j2k_decline("tiles that split subsampled pixels", plan->error);
    j2k_want_samples(plane, last, samples, &plan->work->load.coefficients);
    j2k_area image = area_halved(plan->codestream->image, plan->level);
    j2k_plane_job job = {.left = samples.left,
                         .top = samples.top,
                         .across = component.across,
                         .down = component.down,
                         .skipped_across = (uint8_t)((pixels.left - image.left) % component.across),
                         .skipped_down = (uint8_t)((pixels.top - image.top) % component.down),
                         .bits = component.bits,
                         .is_signed = component.is_signed,
                         .reversible = plane->reversible};
    TRY(add_wavelets(plan, plane, last, &job.samples));
    if (max_size(plan->work->load.coefficients, plan->work->load.samples) > MOST_WORDS)
        return j2k_decline("over a billion samples in a chunk", plan->error);
    return byte_list_add(&plan->work->planes, &plan->work->arena, &job, sizeof job, plan->error);
}

/* The colour transform takes three components of one size and one kind of wavelet (Annex G). */
static bool suits_colour_transform(const j2k_tile *tile)
{
    const j2k_component *components = tile->codestream->components;
    bool suits = tile->codestream->component_count >= 3;
    for (size_t i = 1; suits && i < 3; i++)
        suits = components[i].across == components->across &&
                components[i].down == components->down &&
                tile->planes[i].reversible == tile->planes->reversible;
    return suits;
}

static wpx_status add_tile(planner *plan, byte_source *stream, size_t number, file_arena *arena)
{
    const j2k_codestream *codestream = plan->codestream;
    j2k_work *work = plan->work;
    j2k_tile tile;
    TRY(j2k_open_tile(stream, codestream, number, arena, &tile, plan->error));
    j2k_area pixels = area_overlap(area_halved(tile.extent, plan->level), plan->box);
    if (area_samples(pixels) == 0)
        return WPX_OK;
    bool transforms = tile.colour_transform && codestream->component_count >= 3;
    if (transforms && !suits_colour_transform(&tile))
        return j2k_decline("a colour transform of unlike components", plan->error);
    j2k_tile_job job = {.left = pixels.left - plan->box.left,
                        .top = pixels.top - plan->box.top,
                        .width = area_width(pixels),
                        .height = area_height(pixels),
                        .first_plane = (uint32_t)(work->planes.size / sizeof(j2k_plane_job)),
                        .plane_count = codestream->component_count,
                        .zones = (uint32_t)divide_up(area_samples(pixels), J2K_COLOUR_PIXELS),
                        .colour_transform = transforms,
                        .colours = plan->colours};
    if (area_samples(pixels) > MOST_WORDS)
        return j2k_decline("over a billion samples in a chunk", plan->error);
    for (size_t i = 0; i < codestream->component_count; i++)
        TRY(add_plane(plan, &tile.planes[i], codestream->components[i], pixels));
    work->load.zones += job.zones;
    TRY(byte_list_add(&work->tiles, &work->arena, &job, sizeof job, plan->error));
    return j2k_read_packets(stream, &tile, arena, &work->coded, plan->error);
}

static wpx_status add_tiles(planner *plan, byte_source *stream)
{
    j2k_area tiles = j2k_tiles_of_pixels(plan->codestream, plan->box, plan->level);
    for (size_t row = tiles.top; row < tiles.bottom; row++)
        for (size_t column = tiles.left; column < tiles.right; column++) {
            file_arena arena = {0};
            wpx_status status =
                add_tile(plan, stream, row * plan->codestream->tiles_across + column, &arena);
            file_arena_free(&arena);
            TRY(status);
        }
    return WPX_OK;
}

wpx_status j2k_plan_work(byte_source *stream, const j2k_stream *parsed, pixel_box box,
                         j2k_work *work, wpx_error *error)
{
    if (parsed->has_palette && !parsed->level)
        return j2k_decline("a palette in a strip or tile", error);
    j2k_codestream codestream;
    TRY(j2k_codestream_of(stream, parsed, &work->arena, &codestream, error));
    unsigned level = parsed->level ? parsed->level->number : 0;
    planner plan = {&codestream,     level, j2k_pixels_of_box(&codestream, box, level),
                    parsed->colours, work,  error};
    work->coded.arena = &work->arena;
    TRY(add_tiles(&plan, stream));
    j2k_load *load = &work->load;
    load->code_blocks = (uint32_t)(work->coded.blocks.size / sizeof(j2k_code_block));
    load->contributions = (uint32_t)(work->coded.contributions.size / sizeof(j2k_contribution));
    load->wavelets = (uint32_t)(work->wavelets.size / sizeof(j2k_wavelet_job));
    load->planes = (uint32_t)(work->planes.size / sizeof(j2k_plane_job));
    load->tiles = (uint32_t)(work->tiles.size / sizeof(j2k_tile_job));
    return WPX_OK;
}
