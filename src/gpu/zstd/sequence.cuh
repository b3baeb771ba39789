/* A decoded sequence as it lies in the pool, and the repeat offsets (RFC 8878, 3.1.1.5). */
#ifndef WPX_GPU_ZSTD_SEQUENCE_CUH
#define WPX_GPU_ZSTD_SEQUENCE_CUH

#include "gpu/zstd/chunk.cuh"

namespace zstd
{

/* Parts are decoded side by side, so the repeat offsets at a part's start are not known yet. An
 * offset of INHERITED or more stands for one of those, less a number: inherited(1) - 2 is the
 * second one less 2. A sequence takes off at most 1, and a part has under 2^16 sequences. */
constexpr uint32_t INHERITED = (1U << 28) - (4U << 16);

DEVICE uint32_t inherited(uint32_t index)
{
    return INHERITED + (index << 16) + 0xffff;
}

struct recent_offsets {
    uint32_t first, second, third;
};

DEVICE uint32_t resolve(uint32_t offset, const recent_offsets &before)
{
    uint32_t base = offset <= inherited(0)   ? before.first
                    : offset <= inherited(1) ? before.second
                                             : before.third;
    return offset < INHERITED ? offset : base - (~offset & 0xffff);
}

DEVICE recent_offsets resolve(const recent_offsets &later, const recent_offsets &before)
{
    return {resolve(later.first, before), resolve(later.second, before),
            resolve(later.third, before)};
}

/* A sequence, as where its output and its literals end, counted from the part's start. In the pool,
 * each end takes 18 bits, and the offset 28. */
struct sequence {
    uint32_t output_end, literals_end, offset;
};

DEVICE uint2 pack(const sequence &value)
{
    return make_uint2(value.output_end | value.offset << 18,
                      value.literals_end | value.offset >> 14 << 18);
}

DEVICE sequence unpack(uint2 packed)
{
    return {low_bits(packed.x, 18), low_bits(packed.y, 18), packed.x >> 18 | packed.y >> 18 << 14};
}

} // namespace zstd

#endif
