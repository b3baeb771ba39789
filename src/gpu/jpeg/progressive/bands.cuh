/* A group of units of an AC scan, one for each of the first `count` lanes. Each function tells how
 * many of them it has decoded. */
#ifndef WPX_GPU_JPEG_PROGRESSIVE_BANDS_CUH
#define WPX_GPU_JPEG_PROGRESSIVE_BANDS_CUH

#include "gpu/jpeg/progressive/units.cuh"
#include "gpu/jpeg/progressive/walk.cuh"

/* G.1.2.2 */
DEVICE uint32_t decode_bands(scan_stream *stream, band_walk *walk, scan_band band, int16_t *unit,
                             uint32_t count)
{
    unit_start start;
    count = walk_group<false>(stream, walk, {0, 0, band.last - band.first}, count, &start);
    for (uint32_t place = band.first; start.has_symbols && place <= band.last; place++) {
        coded_symbol code = code_at<AC_LOOKUP_BITS>(stream->shared, start.position, 0);
        stream->damage |= code.damage;
        if (ends_band(code))
            break;
        start.position += code.length + code.size;
        place += code.run;
        if (code.size && place > band.last)
            stream->damage |= DAMAGE_CODE;
        else if (code.size)
            unit[offset_of(band, place)] = (int16_t)(signed_value(code) << band.shift);
    }
    return count;
}

/* Half of a unit's coefficients. */
struct unit_half {
    uint2 lines[8];
};

/* The lines that hold a `wanted` one. Other scans may be writing their neighbours. */
DEVICE unit_half load_half(const int16_t *first, scan_band band, uint32_t wanted)
{
    unit_half half;
#pragma unroll
    for (uint32_t i = 0; i < 8; i++)
        half.lines[i] = wanted >> 4 * i & 15 ? *(const uint2 *)(first + (size_t)i * band.line)
                                             : make_uint2(0, 0);
    return half;
}

DEVICE int coefficient_of(const unit_half &half, uint32_t place)
{
    uint2 line = half.lines[place / 4];
    return (int16_t)((place % 4 < 2 ? line.x : line.y) >> 16 * (place % 2));
}

/* Gives a bit for each of the `wanted` coefficients that is not zero, and fills in `others`. */
DEVICE uint64_t survey_unit(const int16_t *unit, scan_band band, uint64_t wanted, uint8_t *others)
{
    uint64_t all = 0;
    uint32_t passed = 0;
#pragma unroll 1
    for (uint32_t first = band.first & 32; first <= band.last; first += 32) {
        uint32_t inside = (uint32_t)(wanted >> first), found = 0;
        unit_half half = load_half(unit + offset_of(band, first), band, inside);
#pragma unroll
        for (uint32_t i = 0; i < 32; i++) {
            if (inside >> i & 1 && coefficient_of(half, i) == 0) {
                *++others = (uint8_t)passed;
            } else if (inside >> i & 1) {
                found |= 1U << i;
                passed++;
            }
        }
        all |= (uint64_t)found << first;
    }
    return all;
}

/* Replaces all but the `kept` highest bits by those from `position` on. */
DEVICE uint64_t append_bits(uint64_t bits, uint32_t kept, const scan_shared *shared,
                            uint32_t position)
{
    uint64_t more = (uint64_t)bits_at(shared, position) << 32 | bits_at(shared, position + 32);
    return (bits & ~(UINT64_MAX >> kept)) | more >> kept;
}

/* Stores the unit's new coefficients, and gives the others' corrections, the first highest. */
DEVICE uint64_t read_refinements(scan_stream *stream, scan_band band, int16_t *unit,
                                 unit_start start, uint32_t zeros, uint32_t open)
{
    const scan_shared *shared = stream->shared;
    uint64_t corrections = 0;
    uint32_t position = start.position, taken = 0;
    for (uint32_t passed = 0; start.has_symbols && passed <= open;) {
        coded_symbol code = code_at<AC_LOOKUP_BITS>(shared, position, 0);
        stream->damage |= code.damage;
        position += code.length + (ends_band(code) ? code.run : code.size);
        if (ends_band(code))
            break;
        passed += code.run + 1;
        if (code.size > 1 || passed > zeros) {
            stream->damage |= DAMAGE_CODE;
            break;
        }
        uint32_t others = shared->others[lane_number()][passed];
        corrections = append_bits(corrections, taken, shared, position);
        position += others - taken;
        taken = others;
        if (code.size)
            unit[offset_of(band, band.first + passed - 1 + others)] =
                (int16_t)(signed_value(code) << band.shift);
    }
    return append_bits(corrections, taken, shared, position);
}

DEVICE void correct_unit(int16_t *unit, scan_band band, uint64_t others, uint64_t corrections)
{
    int step = 1 << band.shift;
#pragma unroll 1
    for (; others != 0; others >>= 32, unit += offset_of(band, 32)) {
        uint32_t wanted = (uint32_t)others, bits = (uint32_t)(corrections >> 32);
        corrections <<= __popc(wanted);
        unit_half half = load_half(unit, band, wanted);
#pragma unroll
        for (uint32_t i = 0; i < 32; i++) {
            int value = coefficient_of(half, i);
            if (wanted >> i & 1 && bits >> 31 && !(value & step))
                unit[offset_of(band, i)] = (int16_t)(value + (value > 0 ? step : -step));
            bits <<= wanted >> i & 1;
        }
    }
}

/* G.1.2.3 */
DEVICE uint32_t refine_bands(scan_stream *stream, band_walk *walk, scan_band band, int16_t *unit,
                             uint32_t count)
{
    uint64_t wanted = UINT64_MAX >> (63 - band.last) & UINT64_MAX << band.first;
    uint64_t others = survey_unit(unit, band, lane_number() < count ? wanted : 0,
                                  stream->shared->others[lane_number()]);
    __syncwarp(); /* the others */
    uint32_t own = __popc((uint32_t)others) + __popc((uint32_t)(others >> 32));
    uint32_t zeros = band.last + 1 - band.first - own;
    unit_outline outline = {own, warp_scan<join_by_adding>(own) - own,
                            zeros - !(others >> band.last)};
    unit_start start;
    count = walk_group<true>(stream, walk, outline, count, &start);
    if (lane_number() < count)
        correct_unit(unit, band, others,
                     read_refinements(stream, band, unit, start, zeros, outline.open));
    return count;
}

#endif
