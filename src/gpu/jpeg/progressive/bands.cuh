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

/* A bit for each coefficient of a unit. */
struct unit_marks {
    uint64_t nonzero, negative;
};

/* The highest bits of the four halves. */
DEVICE uint32_t highest_bits(uint32_t first, uint32_t second)
{
    return (__byte_perm(first, second, 0x7531) & 0x80808080) * 0x00204081 >> 28;
}

DEVICE uint32_t flag_nonzero(uint32_t halves)
{
    return ((halves & 0x7fff7fff) + 0x7fff7fff) | halves;
}

/* Within the band. Other scans may be writing the rest. */
DEVICE unit_marks mark_unit(const int16_t *unit, scan_band band)
{
    uint2 lines[16];
#pragma unroll
    for (uint32_t i = 0; i < 16; i++)
        lines[i] = *(const uint2 *)(unit + offset_of(band, 4 * i));
    unit_marks marks = {0, 0};
#pragma unroll
    for (uint32_t i = 0; i < 16; i++) {
        marks.nonzero |= (uint64_t)highest_bits(flag_nonzero(lines[i].x), flag_nonzero(lines[i].y))
                         << 4 * i;
        marks.negative |= (uint64_t)highest_bits(lines[i].x, lines[i].y) << 4 * i;
    }
    marks.nonzero &= UINT64_MAX >> (63 - band.last) & UINT64_MAX << band.first;
    return marks;
}

/* Fills in a unit's row of scan_shared.others. Each entry is written until its zero has come. */
DEVICE void count_others(uint8_t *others, scan_band band, uint64_t nonzero)
{
    uint32_t passed = 0;
    others++;
    for (uint32_t first = band.first; first <= band.last; first += 8) {
        uint32_t eight = (uint32_t)(nonzero >> first);
#pragma unroll
        for (uint32_t i = 0; i < 8; i++) {
            *others = (uint8_t)passed;
            if (eight >> i & 1)
                passed++;
            else
                others++;
        }
    }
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

/* An addition to the word that holds a coefficient needs no load. It never reaches the other half,
 * since it moves away from zero. */
DEVICE void correct_unit(int16_t *unit, scan_band band, unit_marks marks, uint64_t corrections)
{
#pragma unroll
    for (uint32_t first = 0; first < 64; first += 32) {
        uint32_t left = (uint32_t)(marks.nonzero >> first), bits = (uint32_t)(corrections >> 32);
        uint32_t negative = (uint32_t)(marks.negative >> first);
        corrections <<= __popc(left);
        for (; left != 0 && bits != 0; left &= left - 1, bits <<= 1) {
            uint32_t place = (uint32_t)__ffs((int)left) - 1,
                     step = 1U << (band.shift + place % 2 * 16);
            if (bits >> 31)
                atomicAdd((uint32_t *)(unit + offset_of(band, first + place / 2 * 2)),
                          negative >> place & 1 ? 0 - step : step);
        }
    }
}

/* G.1.2.3 */
DEVICE uint32_t refine_bands(scan_stream *stream, band_walk *walk, scan_band band, int16_t *unit,
                             uint32_t count)
{
    unit_marks marks = mark_unit(unit, band);
    uint64_t others = marks.nonzero;
    count_others(stream->shared->others[lane_number()], band, others);
    __syncwarp(); /* the others */
    uint32_t own = __popc((uint32_t)others) + __popc((uint32_t)(others >> 32));
    uint32_t zeros = band.last + 1 - band.first - own;
    unit_outline outline = {own, warp_scan<join_by_adding>(own) - own,
                            zeros - !(others >> band.last)};
    unit_start start;
    count = walk_group<true>(stream, walk, outline, count, &start);
    if (lane_number() < count)
        correct_unit(unit, band, marks,
                     read_refinements(stream, band, unit, start, zeros, outline.open));
    return count;
}

#endif
