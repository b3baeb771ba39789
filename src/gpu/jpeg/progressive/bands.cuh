/* Decodes a group of units of an AC scan, one on each of the first `count` lanes. A band is the
 * range of coefficients that the scan holds. In a refining scan, "others" are the band's
 * coefficients that earlier scans have made nonzero. */
#ifndef WPX_GPU_JPEG_PROGRESSIVE_BANDS_CUH
#define WPX_GPU_JPEG_PROGRESSIVE_BANDS_CUH

#include "gpu/jpeg/progressive/units.cuh"
#include "gpu/jpeg/progressive/walk.cuh"

/* Decodes up to `count` units of a band's first scan (G.1.2.2), and returns how many. */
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

/* A unit's 64 coefficients, four to a line. Other scans may be writing those outside the band. */
struct unit_lines {
    uint2 lines[16];
};

/* Loads a unit's coefficients. The whole warp calls this. */
DEVICE unit_lines load_unit(const int16_t *unit, scan_band band)
{
    unit_lines all;
#pragma unroll
    for (uint32_t i = 0; i < 16; i++, unit += band.line)
        all.lines[i] = *(const uint2 *)unit;
    __syncwarp(); /* without this, the compiler puts each load off until its use */
    return all;
}

/* Returns the highest bit of each of the four 16-bit halves, as four bits. */
DEVICE uint32_t highest_bits(uint32_t first, uint32_t second)
{
    return (__byte_perm(first, second, 0x7531) & 0x80808080) * 0x00204081 >> 28;
}

DEVICE uint32_t flag_nonzero(uint32_t halves)
{
    return ((halves & 0x7fff7fff) + 0x7fff7fff) | halves;
}

/* Returns a bit for each of the band's coefficients that is not zero. */
DEVICE uint64_t mark_nonzero(const unit_lines &all, scan_band band)
{
    uint64_t marks = 0;
#pragma unroll
    for (uint32_t i = 0; i < 16; i++)
        marks |= (uint64_t)highest_bits(flag_nonzero(all.lines[i].x), flag_nonzero(all.lines[i].y))
                 << 4 * i;
    return marks & UINT64_MAX >> (63 - band.last) & UINT64_MAX << band.first;
}

/* Fills in a unit's row of scan_shared.others. Entry n is overwritten until the n-th zero comes. */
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

/* Stores a unit's new coefficients, and returns the others' correction bits, the first highest. */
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

/* Applies a correction bit to each coefficient in `others`. The whole warp calls this. */
DEVICE void correct_unit(int16_t *unit, scan_band band, uint64_t others, uint64_t corrections)
{
    unit_lines all = load_unit(unit, band);
#pragma unroll
    for (uint32_t first = 0; first < 64; first += 16, unit += offset_of(band, 16)) {
        uint32_t marks = (uint32_t)(others >> first) & 0xffff, bits = (uint32_t)(corrections >> 32);
        if (!__ballot_sync(WHOLE_WARP, marks != 0))
            continue;
        corrections <<= __popc(marks);
#pragma unroll
        for (uint32_t i = 0; i < 16; i++) {
            uint2 line = all.lines[(first + i) / 4];
            int value = (int16_t)((i % 4 < 2 ? line.x : line.y) >> 16 * (i % 2));
            if (marks >> i & 1 && bits >> 31)
                unit[offset_of(band, i)] = (int16_t)(value + (value >> 31 | 1) * (1 << band.shift));
            bits = marks >> i & 1 ? bits << 1 : bits;
        }
    }
}

/* Decodes up to `count` units of a refining scan (G.1.2.3), and returns how many. */
DEVICE uint32_t refine_bands(scan_stream *stream, band_walk *walk, scan_band band, int16_t *unit,
                             uint32_t count)
{
    uint64_t others = mark_nonzero(load_unit(unit, band), band);
    count_others(stream->shared->others[lane_number()], band, others);
    __syncwarp(); /* waits for all rows of `others` */
    uint32_t own = __popc((uint32_t)others) + __popc((uint32_t)(others >> 32));
    uint32_t zeros = band.last + 1 - band.first - own;
    unit_outline outline = {own, warp_scan<join_by_adding>(own) - own,
                            zeros - !(others >> band.last)};
    unit_start start;
    count = walk_group<true>(stream, walk, outline, count, &start);
    uint64_t corrections = read_refinements(stream, band, unit, start, zeros, outline.open);
    __syncwarp(); /* the lanes meet again */
    correct_unit(unit, band, lane_number() < count ? others : 0, corrections);
    return count;
}

#endif
