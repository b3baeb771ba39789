#include "format/jpeg_2000/tile.h"

#include <math.h>

#include "base/error.h"
#include "format/jpeg_2000/limits.h"

#define PROGRESSIONS 5
#define HT_CAPABILITY 0x4000

enum { NOT_QUANTISED, STEPS_DERIVED, STEPS_LISTED };

wpx_status j2k_decline(const char *feature, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_UNSUPPORTED,
                "JPEG 2000 with %s is decoded on the CPU only, and the fallback is turned off",
                feature);
}

/* Applies the segments that hold for all components (A.6.1, A.6.4). */
static void apply_defaults(j2k_tile *tile, const j2k_headers *headers)
{
    reader segments = j2k_segments_of(headers), from;
    j2k_plane *end = tile->planes + tile->codestream->component_count;
    for (unsigned marker; (marker = j2k_next_segment(&segments, &from));) {
        for (j2k_plane *plane = tile->planes; marker == J2K_QCD && plane < end; plane++)
            plane->quantisation = from;
        if (marker != J2K_COD)
            continue;
        unsigned flags = read_u8(&from);
        tile->has_sop = flags & 2;
        tile->has_eph = flags & 4;
        tile->progression = read_u8(&from);
        tile->layers = read_u16(&from);
        tile->colour_transform = read_u8(&from);
        for (j2k_plane *plane = tile->planes; plane < end; plane++) {
            plane->style = from;
            plane->has_precincts = flags & 1;
        }
    }
}

/* Applies those for one component, which override the defaults of the same header. */
static wpx_status apply_exceptions(j2k_tile *tile, const j2k_headers *headers, wpx_error *error)
{
    reader segments = j2k_segments_of(headers), from;
    for (unsigned marker; (marker = j2k_next_segment(&segments, &from));) {
        if (marker != J2K_COC && marker != J2K_QCC && marker != J2K_RGN)
            continue;
        size_t component = j2k_read_component(tile->codestream, &from);
        if (component >= tile->codestream->component_count)
            return jpeg_2000_fail("a header names a component that it lacks", error);
        j2k_plane *plane = &tile->planes[component];
        if (marker == J2K_COC) {
            plane->has_precincts = read_u8(&from) & 1;
            plane->style = from;
        } else if (marker == J2K_QCC) {
            plane->quantisation = from;
        } else {
            plane->roi_shift = (uint8_t)read_u16(&from);
        }
    }
    return WPX_OK;
}

/* Sets the step and the bit-planes of a plane's `number`-th subband (E.1). The step lacks the
 * subband's gain, as in OpenJPEG, whose wavelet makes up for that. */
static bool quantise(const j2k_plane *plane, int bits, size_t number, j2k_subband *subband)
{
    reader from = plane->quantisation;
    unsigned style = read_u8(&from), kind = style & 31;
    if (!from.overrun && kind != STEPS_DERIVED)
        read_bytes(&from, number * (kind == NOT_QUANTISED ? 1 : 2));
    unsigned value = kind == NOT_QUANTISED ? (read_u8(&from) & 0xf8U) << 8 : read_u16(&from);
    int exponent = (int)(value >> 11);
    if (kind == STEPS_DERIVED && number > 0)
        exponent -= (int)min_size((number - 1) / 3, (size_t)exponent);
    subband->planes = exponent + (int)(style >> 5) - 1 + plane->roi_shift;
    subband->step = (float)ldexp(1 + (value & 2047) / 2048.0, bits - exponent);
    return !from.overrun && kind <= STEPS_LISTED;
}

/* A resolution's even columns and rows are low-pass, and the odd ones high-pass. */
static j2k_area area_in_subband(j2k_area area, unsigned orientation)
{
    size_t across = orientation & J2K_HL ? 0 : 1, down = orientation & J2K_LH ? 0 : 1;
    return (j2k_area){(uint32_t)((area.left + across) / 2), (uint32_t)((area.top + down) / 2),
                      (uint32_t)((area.right + across) / 2), (uint32_t)((area.bottom + down) / 2)};
}

static wpx_status divide_plane(j2k_plane *plane, j2k_component component, j2k_area tile,
                               file_arena *arena, wpx_error *error)
{
    reader from = plane->style;
    plane->levels = read_u8(&from);
    unsigned width = read_u8(&from) + 2U, height = read_u8(&from) + 2U;
    plane->switches = read_u8(&from);
    unsigned wavelet = read_u8(&from);
    plane->reversible = wavelet == 1;
    if (plane->levels > J2K_MOST_LEVELS || width + height > 12 || wavelet > 1)
        return jpeg_2000_fail("its coding style is not valid", error);
    plane->resolutions = file_arena_take(arena, plane->levels + 1U, sizeof *plane->resolutions);
    if (!plane->resolutions)
        return FAIL_MEMORY(error);
    j2k_area full = area_subsampled(tile, component.across, component.down);
    for (size_t number = 0, subbands = 0; number <= plane->levels; number++) {
        j2k_resolution *one = &plane->resolutions[number];
        unsigned sides = plane->has_precincts ? read_u8(&from) : 0xff, split = number > 0;
        one->extent = area_halved(full, plane->levels - (unsigned)number);
        one->precinct_width = sides & 15;
        one->precinct_height = (uint8_t)(sides >> 4);
        if (from.overrun || one->precinct_width < split || one->precinct_height < split)
            return jpeg_2000_fail("its coding style is not valid", error);
        one->block_width = (uint8_t)min_size(width, one->precinct_width - split);
        one->block_height = (uint8_t)min_size(height, one->precinct_height - split);
        one->subband_count = split ? 3 : 1;
        for (unsigned i = 0; i < one->subband_count; i++) {
            j2k_subband *subband = &one->subbands[i];
            subband->orientation = (uint8_t)(i + split);
            subband->extent = split ? area_in_subband(one->extent, i + 1) : one->extent;
            if (!quantise(plane, component.bits, subbands++, subband))
                return jpeg_2000_fail("its quantisation is not valid", error);
        }
    }
    return WPX_OK;
}

wpx_status j2k_open_tile(byte_source *stream, const j2k_codestream *codestream, size_t number,
                         file_arena *arena, j2k_tile *tile, wpx_error *error)
{
    uint32_t column = (uint32_t)(number % codestream->tiles_across);
    uint32_t row = (uint32_t)(number / codestream->tiles_across);
    *tile = (j2k_tile){
        .codestream = codestream,
        .extent = j2k_area_of_tiles(codestream, (j2k_area){column, row, column + 1, row + 1}),
        .planes = file_arena_take(arena, codestream->component_count, sizeof *tile->planes)};
    if (!tile->planes)
        return FAIL_MEMORY(error);
    TRY(j2k_read_tile(stream, codestream, number, arena, &tile->stored, error));
    if (tile->stored.cut_short)
        return jpeg_2000_fail("it ends too soon", error);
    TRY(j2k_check_limits(codestream, j2k_segments_of(&tile->stored.headers), error));
    const j2k_headers *both[] = {&codestream->main, &tile->stored.headers};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        if (both[i]->mixes_components)
            return j2k_decline("a component transform of Part 2", error);
        apply_defaults(tile, both[i]);
        TRY(apply_exceptions(tile, both[i], error));
    }
    if (tile->layers == 0 || tile->progression >= PROGRESSIONS)
        return jpeg_2000_fail("its coding style is not valid", error);
    for (size_t i = 0; i < codestream->component_count; i++)
        TRY(divide_plane(&tile->planes[i], codestream->components[i], tile->extent, arena, error));
    return WPX_OK;
}

static void want_coefficients(j2k_resolution *resolution, j2k_subband *subband, j2k_area area,
                              size_t *coefficients)
{
    unsigned across = resolution->block_width, down = resolution->block_height;
    subband->wanted = area_in_cells(subband->extent, area_cells(area, across, down), across, down);
    subband->place = *coefficients;
    *coefficients += area_samples(subband->wanted);
}

void j2k_want_samples(j2k_plane *plane, unsigned resolution, j2k_area samples, size_t *coefficients)
{
    /* Each lifting step of the wavelet reaches one sample further. */
    size_t reach = plane->reversible ? 2 : 4;
    j2k_resolution *one = &plane->resolutions[resolution];
    for (; one > plane->resolutions && area_samples(samples) > 0; one--) {
        one->wanted = samples;
        j2k_area read = area_widened(samples, reach, one->extent);
        for (j2k_subband *subband = one->subbands; subband < one->subbands + 3; subband++)
            want_coefficients(one, subband, area_in_subband(read, subband->orientation),
                              coefficients);
        samples = area_in_subband(read, J2K_LL);
    }
    if (area_samples(samples) > 0) {
        one->wanted = samples;
        want_coefficients(one, one->subbands, samples, coefficients);
    }
}

unsigned j2k_count_levels(const j2k_codestream *codestream)
{
    reader segments = j2k_segments_of(&codestream->main), from;
    size_t fewest = SIZE_MAX;
    for (unsigned marker; (marker = j2k_next_segment(&segments, &from));) {
        if (marker == J2K_COC)
            j2k_read_component(codestream, &from);
        read_bytes(&from, marker == J2K_COC ? 1 : 5);
        if (marker == J2K_COD || marker == J2K_COC)
            fewest = min_size(fewest, read_u8(&from));
    }
    return fewest <= J2K_MOST_LEVELS ? (unsigned)fewest : 0;
}

j2k_ht_use j2k_ht_use_of(const j2k_codestream *codestream)
{
    reader segments = j2k_segments_of(&codestream->main), from;
    bool is_ht = codestream->capabilities & HT_CAPABILITY, is_rare = false;
    for (unsigned marker; (marker = j2k_next_segment(&segments, &from));) {
        is_rare |= marker == J2K_RGN;
        if (marker != J2K_COD)
            continue;
        unsigned layers = read_number(&from, 4) & UINT16_MAX;
        read_bytes(&from, 4);
        unsigned switches = read_u8(&from);
        is_ht |= switches & J2K_HT;
        is_rare |= layers > 1 || switches & J2K_MIXED;
    }
    return !is_ht ? J2K_NO_HT : is_rare ? J2K_RARE_HT : J2K_PLAIN_HT;
}
