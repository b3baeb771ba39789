/* Zeroes a wave's coefficients, since the block decoders write only those that are not 0.
 * Grid:   a block for each J2K_CLEAR_WORDS.
 * Trusts: its arguments. */
#include "gpu/device.cuh"
#include "gpu/jpeg_2000/jobs.h"

KERNEL(J2K_CLEAR_THREADS, 4) j2k_clear(j2k_clear_args args)
{
    size_t first = (size_t)blockIdx.x * J2K_CLEAR_WORDS;
    for (uint32_t i = 4 * threadIdx.x; i < J2K_CLEAR_WORDS && first + i < args.count;
         i += 4 * J2K_CLEAR_THREADS)
        *(uint4 *)(args.words + first + i) = make_uint4(0, 0, 0, 0);
}
