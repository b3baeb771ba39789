/* Dequantises and transforms the coefficients of progressive files into samples: in place, or
 * from where the CPU has staged them.
 * Thread: one unit, row by row through its plane; none outside those that are wanted. */
#include "gpu/jpeg/idct.cuh"
#include "gpu/jpeg/progressive/jobs.h"

KERNEL(RESTORE_THREADS, 4) jpeg_restore(progressive_args args)
{
    const plane_job *job = &args.planes[args.plane_of_block[blockIdx.x]];
    uint32_t unit = (blockIdx.x - job->first_block) * RESTORE_THREADS + threadIdx.x;
    uint32_t width = job->pitch / 16, row = unit / width, column = unit % width;
    if (unit >= job->unit_count || row < job->top || row > job->bottom || column < job->left ||
        column > job->right)
        return;
    const uint8_t natural[64] = ZIGZAG_ORDER;
    uint8_t *own = args.memory + job->samples + ((size_t)row * job->pitch + column) * 8;
    size_t ac = job->staged_ac, step = ac ? 1 : width;
    const uint2 *lines =
        ac ? (const uint2 *)(args.memory + ac) + (size_t)16 * unit : (const uint2 *)own;
    uint32_t values[64];
#pragma unroll
    for (int line = 0; line < 16; line++) {
        uint2 four = lines[line * step];
#pragma unroll
        for (int i = 0; i < 4; i++)
            values[natural[4 * line + i]] =
                (uint32_t)(int16_t)((i < 2 ? four.x : four.y) >> 16 * (i % 2)) *
                __ldg(&job->quant[4 * line + i]);
    }
    if (ac)
        values[0] =
            (uint32_t)((const int16_t *)(args.memory + job->staged_dc))[unit] * job->quant[0];
    transform_unit(values, own, job->pitch);
}
