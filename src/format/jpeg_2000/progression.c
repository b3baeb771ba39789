#include "format/jpeg_2000/progression.h"

#include <stdlib.h>

#include "base/error.h"

/* Each change goes through all precincts of all layers. OpenJPEG has this limit too. */
#define MOST_CHANGES 32

/* The letters name the loops from the outermost on: layer, resolution, component and position. */
enum { LRCP, RLCP, RPCL, PCRL, CPRL };

/* The packets that one progression goes through (A.6.6). */
typedef struct progression {
    size_t order, layer_end;
    size_t first_resolution, resolution_end, first_component, component_end;
} progression;

typedef struct visit {
    const j2k_tile *tile;
    j2k_precinct *precincts;
    size_t count;
    size_t wanted; /* the wanted packets that have not been read */
    bool ended;
    j2k_packet_reader *read;
    void *context;
} visit;

j2k_area j2k_precinct_area(const j2k_resolution *resolution, const j2k_subband *subband,
                           const j2k_precinct *precinct)
{
    unsigned split = subband->orientation != J2K_LL;
    j2k_area cell = {precinct->column, precinct->row, precinct->column + 1, precinct->row + 1};
    return area_in_cells(subband->extent, cell, resolution->precinct_width - split,
                         resolution->precinct_height - split);
}

static bool is_wanted(const j2k_resolution *resolution, const j2k_precinct *precinct)
{
    for (size_t i = 0; i < resolution->subband_count; i++) {
        const j2k_subband *subband = &resolution->subbands[i];
        if (area_samples(
                area_overlap(subband->wanted, j2k_precinct_area(resolution, subband, precinct))))
            return true;
    }
    return false;
}

/* Counts a resolution's precincts and, once there is room, lists them. */
static void add_precincts(visit *all, size_t component, size_t number)
{
    const j2k_resolution *resolution = &all->tile->planes[component].resolutions[number];
    j2k_area cells =
        area_cells(resolution->extent, resolution->precinct_width, resolution->precinct_height);
    for (size_t i = 0; all->precincts && i < area_samples(cells); i++) {
        j2k_precinct *precinct = &all->precincts[all->count + i];
        *precinct = (j2k_precinct){.column = cells.left + (uint32_t)(i % area_width(cells)),
                                   .row = cells.top + (uint32_t)(i / area_width(cells)),
                                   .component = (uint16_t)component,
                                   .resolution = (uint8_t)number};
        precinct->wanted = is_wanted(resolution, precinct);
        all->wanted += precinct->wanted ? all->tile->layers : 0;
    }
    all->count += area_samples(cells);
}

static void add_all_precincts(visit *all)
{
    all->count = 0;
    for (size_t component = 0; component < all->tile->codestream->component_count; component++)
        for (size_t number = 0; number <= all->tile->planes[component].levels; number++)
            add_precincts(all, component, number);
}

/* Returns the row and the column of the image's grid at which a precinct starts within its tile. */
static uint64_t position_of(const j2k_tile *tile, const j2k_precinct *precinct)
{
    const j2k_plane *plane = &tile->planes[precinct->component];
    const j2k_resolution *resolution = &plane->resolutions[precinct->resolution];
    j2k_component component = tile->codestream->components[precinct->component];
    unsigned halvings = plane->levels - precinct->resolution;
    uint64_t x = ((uint64_t)precinct->column * component.across)
                 << (resolution->precinct_width + halvings);
    uint64_t y = ((uint64_t)precinct->row * component.down)
                 << (resolution->precinct_height + halvings);
    return max_size(y, tile->extent.top) << 32 | max_size(x, tile->extent.left);
}

static int compare_keys(const void *first, const void *second)
{
    const uint64_t *a = ((const j2k_precinct *)first)->keys,
                   *b = ((const j2k_precinct *)second)->keys;
    int i = a[0] != b[0] ? 0 : a[1] != b[1] ? 1 : 2;
    return (a[i] > b[i]) - (a[i] < b[i]);
}

static void sort_precincts(visit *all, size_t order)
{
    for (j2k_precinct *one = all->precincts; one < all->precincts + all->count; one++) {
        uint64_t r = one->resolution, c = one->component, p = position_of(all->tile, one);
        const uint64_t keys[][3] = {[LRCP] = {r, c, p},
                                    [RLCP] = {r, c, p},
                                    [RPCL] = {r, p, c},
                                    [PCRL] = {p, c, r},
                                    [CPRL] = {c, p, r}};
        memcpy(one->keys, keys[order], sizeof one->keys);
    }
    qsort(all->precincts, all->count, sizeof *all->precincts, compare_keys);
}

/* Reads one layer of the precincts from `first` to `end`, unless an earlier progression has. */
static wpx_status read_layer(visit *all, const progression *now, size_t first, size_t end,
                             size_t layer)
{
    for (j2k_precinct *one = all->precincts + first; one < all->precincts + end && !all->ended;
         one++) {
        if (one->next_layer != layer || one->resolution < now->first_resolution ||
            one->resolution >= now->resolution_end || one->component < now->first_component ||
            one->component >= now->component_end)
            continue;
        TRY(all->read(all->context, one, &all->ended));
        one->next_layer++;
        all->wanted -= one->wanted;
        all->ended |= all->wanted == 0;
    }
    return WPX_OK;
}

static wpx_status follow(visit *all, const progression *now)
{
    sort_precincts(all, now->order);
    size_t layers = min_size(now->layer_end, all->tile->layers);
    /* The loop over the layers encloses all precincts, those of a resolution, or one. */
    for (size_t first = 0, end; first < all->count && !all->ended; first = end) {
        end = now->order == LRCP ? all->count : first + 1;
        while (now->order == RLCP && end < all->count &&
               all->precincts[end].resolution == all->precincts[first].resolution)
            end++;
        for (size_t layer = 0; layer < layers && !all->ended; layer++)
            TRY(read_layer(all, now, first, end, layer));
    }
    return WPX_OK;
}

/* Follows the progressions in a header's POC segments, and counts them. */
static wpx_status follow_changes(visit *all, const j2k_headers *headers, size_t *count,
                                 wpx_error *error)
{
    const j2k_codestream *codestream = all->tile->codestream;
    reader segments = j2k_segments_of(headers), from;
    for (unsigned marker; (marker = j2k_next_segment(&segments, &from));) {
        while (marker == J2K_POC && from.left > 0) {
            progression now = {.first_resolution = read_u8(&from)};
            now.first_component = j2k_read_component(codestream, &from);
            now.layer_end = read_u16(&from);
            now.resolution_end = read_u8(&from);
            size_t end = j2k_read_component(codestream, &from);
            now.component_end = end ? end : SIZE_MAX;
            now.order = read_u8(&from);
            if (from.overrun || now.order > CPRL || ++*count > MOST_CHANGES)
                return jpeg_2000_fail("its changes of progression are not valid", error);
            TRY(follow(all, &now));
        }
    }
    return WPX_OK;
}

wpx_status j2k_visit_packets(const j2k_tile *tile, file_arena *arena, j2k_packet_reader *read,
                             void *context, wpx_error *error)
{
    visit all = {.tile = tile, .read = read, .context = context};
    add_all_precincts(&all);
    all.precincts = file_arena_take(arena, all.count, sizeof *all.precincts);
    if (!all.precincts)
        return FAIL_MEMORY(error);
    add_all_precincts(&all);
    size_t changes = 0;
    TRY(follow_changes(&all, &tile->stored.headers, &changes, error));
    if (changes == 0)
        TRY(follow_changes(&all, &tile->codestream->main, &changes, error));
    progression whole = {tile->progression, tile->layers, 0, SIZE_MAX, 0, SIZE_MAX};
    return changes == 0 ? follow(&all, &whole) : WPX_OK;
}
