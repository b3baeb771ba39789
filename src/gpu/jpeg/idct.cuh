/* The inverse DCT, exact to libjpeg's accurate integer method (Loeffler, Ligtenberg and Moschytz),
 * whose constants have 13 fraction bits. Sums wrap, as they may on damaged data. */
#ifndef WPX_GPU_JPEG_IDCT_CUH
#define WPX_GPU_JPEG_IDCT_CUH

#include "gpu/device.cuh"

/* Transforms the eight values STRIDE apart, adds `bias` and drops SHIFT bits. */
template <size_t STRIDE, int SHIFT> DEVICE void transform_line(uint32_t *line, uint32_t bias)
{
    uint32_t in[8];
#pragma unroll
    for (size_t i = 0; i < 8; i++)
        in[i] = line[i * STRIDE];

    uint32_t sum = (in[0] + in[4]) * 8192 + bias, difference = (in[0] - in[4]) * 8192 + bias;
    uint32_t outer = in[2] * (4433 + 6270) + in[6] * 4433;
    uint32_t inner = in[2] * 4433 - in[6] * (15137 - 4433);
    uint32_t even[4] = {sum + outer, difference + inner, difference - inner, sum - outer};

    uint32_t sum_73 = in[7] + in[3], sum_51 = in[5] + in[1];
    uint32_t turn_73 = sum_51 * 9633 - sum_73 * (16069 - 9633);
    uint32_t turn_51 = sum_73 * 9633 + sum_51 * (9633 - 3196);
    uint32_t odd[4] = {turn_51 + in[1] * (12299 - 7373) - in[7] * 7373,
                       turn_73 + in[3] * (25172 - 20995) - in[5] * 20995,
                       turn_51 - in[5] * (20995 - 16819) - in[3] * 20995,
                       turn_73 - in[7] * (7373 - 2446) - in[1] * 7373};
#pragma unroll
    for (size_t i = 0; i < 4; i++) {
        line[i * STRIDE] = (uint32_t)((int)(even[i] + odd[i]) >> SHIFT);
        line[(7 - i) * STRIDE] = (uint32_t)((int)(even[i] - odd[i]) >> SHIFT);
    }
}

/* Turns 64 dequantised coefficients, given row by row, into eight rows of samples. */
DEVICE void transform_unit(uint32_t *values, uint8_t *samples, size_t pitch)
{
#pragma unroll
    for (size_t column = 0; column < 8; column++)
        transform_line<8, 11>(values + column, 1U << 10);
#pragma unroll
    for (size_t row = 0; row < 8; row++) {
        uint32_t *line = values + 8 * row;
        transform_line<1, 18>(line, (1U << 17) + (128U << 18));
        *(uint2 *)(samples + row * pitch) =
            make_uint2(pack_clamped((int)line[0], (int)line[1], (int)line[2], (int)line[3]),
                       pack_clamped((int)line[4], (int)line[5], (int)line[6], (int)line[7]));
    }
}

#endif
