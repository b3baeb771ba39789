/* Dequantises and transforms the coefficients of progressive files into planes of samples.
 * Thread: one unit, row by row through its plane; none outside those that are wanted. */
#include "gpu/jpeg/idct.cuh"
#include "gpu/jpeg/progressive/jobs.h"

KERNEL(RESTORE_THREADS, 4) jpeg_restore(progressive_wave wave)
{
    const plane_job *job = &wave.planes[wave.plane_of_block[blockIdx.x]];
    uint32_t unit = (blockIdx.x - job->first_block) * RESTORE_THREADS + threadIdx.x;
    uint32_t row = unit / (job->pitch / 8), column = unit % (job->pitch / 8);
    if (unit >= job->unit_count || row < job->top || row > job->bottom || column < job->left ||
        column > job->right)
        return;
    const uint8_t natural[64] = ZIGZAG_ORDER;
    const uint4 *vectors = (const uint4 *)(wave.memory + job->starts) + (size_t)8 * unit;
    uint32_t values[64];
#pragma unroll
    for (int group = 0; group < 8; group++) {
        uint4 vector = __ldg(vectors + group);
        const uint32_t pairs[4] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
        for (int i = 0; i < 8; i++)
            values[natural[8 * group + i]] = (uint32_t)(int16_t)(pairs[i / 2] >> 16 * (i % 2)) *
                                             __ldg(&job->quant[8 * group + i]);
    }
    transform_unit(values, wave.memory + job->samples + ((size_t)row * job->pitch + column) * 8,
                   job->pitch);
}
