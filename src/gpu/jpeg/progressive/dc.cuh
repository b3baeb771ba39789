/* Decodes a group of units of a DC scan (G.1.2.1), one on each of the first `count` lanes. */
#ifndef WPX_GPU_JPEG_PROGRESSIVE_DC_CUH
#define WPX_GPU_JPEG_PROGRESSIVE_DC_CUH

#include "gpu/jpeg/progressive/stream.cuh"
#include "gpu/jpeg/progressive/units.cuh"

/* Decodes the units of a first DC scan. Lane i's `last` is the latest DC of the scan's component
 * i. */
DEVICE void decode_dc(scan_stream *stream, scan_unit own, uint32_t count, uint32_t components,
                      uint32_t shift, uint32_t *last)
{
    uint32_t difference = 0;
    for (uint32_t unit = 0; unit < count; unit++) {
        coded_symbol code = code_at<DC_LOOKUP_BITS>(stream->shared, stream->position,
                                                    __shfl_sync(WHOLE_WARP, own.component, unit));
        stream->position += code.length + code.size;
        stream->damage |= code.damage;
        difference = lane_number() == unit ? signed_value(code) : difference;
    }
    for (uint32_t i = 0; i < components; i++) {
        uint32_t value = __shfl_sync(WHOLE_WARP, *last, i) +
                         warp_scan<join_by_adding>(own.component == i ? difference : 0);
        if (own.component == i && lane_number() < count)
            *own.first = (int16_t)(value << shift);
        value = __shfl_sync(WHOLE_WARP, value, WARP - 1);
        *last = lane_number() == i ? value : *last;
    }
}

DEVICE void refine_dc(scan_stream *stream, scan_unit own, uint32_t count, uint32_t shift)
{
    if (lane_number() < count && bits_at(stream->shared, stream->position + lane_number()) >> 31)
        *own.first = (int16_t)(*own.first | 1 << shift);
    stream->position += count;
}

#endif
